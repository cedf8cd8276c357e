"""A worker's metrics, health and alarms."""
