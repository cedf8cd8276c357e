"""The release's number. It is in the lowest layer so that all layers can import it."""

__version__ = "0.1.0"
