"""One partition's messages in, encoded rows out, with no I/O."""
