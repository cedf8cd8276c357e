"""Sends ticks to a topic exactly once, for `publish` and `feed`."""
