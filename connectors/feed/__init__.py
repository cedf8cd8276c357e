"""Takes trades and quotes from an exchange, through ccxt, to a topic or to files."""
