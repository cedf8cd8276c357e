"""Talks to brokers: connections, logins, and reading and sending one partition's messages."""
