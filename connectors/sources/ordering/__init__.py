"""Time order: checks it within a file, sorts on request, and merges several files."""
