"""Drops trades that were sent twice, by their ids."""
