"""Drops trades that were sent twice, by their ids, and the rows that two files share."""
