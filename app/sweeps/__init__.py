"""Runs many settings over one reading of the ticks, and says how much of the best is luck."""
