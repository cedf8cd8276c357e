"""Turns the cells of a table into ticks, as its layout says. Files, tables and messages all pass here."""
