"""An engine's state as plain data, and the migrations that open older versions."""
