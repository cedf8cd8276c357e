"""Candles: how long each lasts, and closes as pandas holds them."""
