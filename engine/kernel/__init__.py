"""The compiled loop over ticks, its memory, and how rows get in and out."""
