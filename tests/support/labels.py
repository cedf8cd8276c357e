"""Made-up labels with a known amount of skill and overlap, in the form that the report's statistics take."""

import numpy as np
import pandas as pd

from firsttouch.engine.operators.orders import AT_QUOTES


def made_up(seed, count=600, *, symbols=1, horizon=1, edge=0.0, drift=0.0, memory=1):
    """At each step, every symbol bets on the same walk's next `horizon` moves, with the same size.

    Sizes wander over `memory` steps. `edge` tilts the moves towards the sizes, and `drift` pays every bet.
    """
    random = np.random.default_rng(seed)
    mood = np.convolve(random.normal(size=count + memory - 1), np.ones(memory) / memory**0.5, "valid")
    moves = random.normal(size=count + horizon - 1)
    ret = 0.001 * (np.convolve(moves, np.ones(horizon) / horizon**0.5, "valid") + edge * mood + drift)
    score = 1 / (1 + np.exp(-mood))
    one = pd.DataFrame(
        {"entry_ts": np.arange(count), "score": score, "bet_size": score, "ret": ret, "net_ret": ret}
    ).assign(side=1, target=0.001, entry_fill=1.0, exit_fill=1 + ret, fill_kind=AT_QUOTES)
    one = one.assign(
        entry_seq=one.entry_ts, resolved_ts=one.entry_ts + horizon, meta_label=(ret > 0) * 1, trusted=True
    )
    every = pd.concat([one.assign(symbol=code) for code in range(symbols)]).sort_values("resolved_ts")
    return np.asarray(every.to_records(index=False))
