"""Splits, dividends and rolls: reads those that are stated, finds those that prices show, and places both."""
