"""The user's own events: reads them, puts them among the prices, and remembers them in a state."""
