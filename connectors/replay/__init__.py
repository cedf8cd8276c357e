"""Replays files: runs the engine over them, in one process or several."""
