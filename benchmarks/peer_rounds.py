"""The other end of `peers.Peer`, which runs in the peer's environment."""

import json
import logging
import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd


def serve(*functions: Callable[[dict], tuple[int, ...]]) -> None:
    """Loads the jobs outside the timing, and for each line of input runs the named function on them."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    [label] = [function for function in functions if function.__name__ == sys.argv[1]]
    jobs = [dict(np.load(path)) for path in sys.argv[2:]]
    for job in jobs:
        job["index"] = pd.DatetimeIndex(job["ts"].view("datetime64[ns]"))
    for _ in sys.stdin:
        print("counts", json.dumps(np.sum([label(job) for job in jobs], axis=0).tolist()), flush=True)
