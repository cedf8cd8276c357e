"""`firsttouch run`: takes partitions over, streams them and commits their rows."""
