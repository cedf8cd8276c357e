"""What is kept on disk: the output folder and the state file. Replay, export and warm starts share it."""
