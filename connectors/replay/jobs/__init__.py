"""Runs a replay in several processes, on this machine or on a Dask cluster.

`shares` divides the files by symbol, if there is enough `work`. A `job` replays one share and leaves
its rows in a `spill`, and `replay` merges the jobs' rows and states. `workers` runs any such tasks, a sweep's
too, in `local` processes or on a `cluster`.
"""
