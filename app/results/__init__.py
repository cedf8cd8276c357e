"""What is read back from a finished run: its tables, its equity curves and its plot."""
