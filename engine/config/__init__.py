"""Settings and their checks, overrides for some symbols, durations, and the user's own code."""
