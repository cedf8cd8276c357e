"""What runs compiled. Each operator is a record type and the functions that step it."""
