"""Three ways to label the same signals, and two paths on which a barrier can be touched."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from firsttouch.analysis.arrays import LABEL_COLUMNS, TableArray, by_symbol, table_array
from firsttouch.analysis.model_scores import CONVINCING_T, ModelScores
from firsttouch.compare.trials import TicksInMemory, TrialRows
from firsttouch.engine.config.config import Config
from firsttouch.engine.operators.barriers import BREAK
from firsttouch.sweeps.trial import NO_MODEL, ConfigChanges, varied

FIXED, VOLATILITY, TRIPLE = "fixed threshold", "volatility threshold", "triple barrier"

_AT_THE_HORIZON = {"profit_take": 0.0, "stop_loss": 0.0, "vertical_label": "band", "target": "volatility"}
_SIGNAL = ["symbol", "signal_ts", "side"]


@dataclass(frozen=True)
class LabelledTrial:
    """A config that was tried, and the labels that it gave."""

    config: Config
    labels: TableArray


def compare_labelling(ticks: TicksInMemory, config: Config) -> dict[str, LabelledTrial]:
    """The labels of each method.

    The fixed threshold is each symbol's median volatility, so the two thresholds are of like size.
    """
    by_volatility = _labelled(ticks, varied(config, {"barriers": _AT_THE_HORIZON}))
    medians: dict[str, ConfigChanges] = {
        symbol: {"barriers": {"target": float(f"{np.median(labels['target']):.3g}")}}
        for symbol, labels in zip(
            ticks.symbols, by_symbol(by_volatility.labels, len(ticks.symbols)), strict=True
        )
        if len(labels)
    }
    return {
        FIXED: _labelled(ticks, varied(by_volatility.config, {}, medians)),
        VOLATILITY: by_volatility,
        TRIPLE: _labelled(ticks, with_barriers(config)),
    }


def with_barriers(config: Config) -> Config:
    """The config's own barriers, or 1 and 1 if it turns both off."""
    if config.barriers.profit_take or config.barriers.stop_loss:
        return config
    return varied(config, {"barriers": {"profit_take": 1.0, "stop_loss": 1.0, "vertical_label": "sign"}})


def best_labelling(found: dict[str, LabelledTrial]) -> str:
    """The triple barrier, unless only another method let the model foresee returns and make money.

    Foresight alone is not enough, since a model can foresee which bets the spread will sink.
    """
    foresight = {}
    for name, labelled in found.items():
        scores = ModelScores.of(labelled.labels)
        qualifies = scores and scores.foresight.judged and scores.verdict.made_money
        foresight[name] = scores.foresight.t if scores and qualifies else -math.inf
    best = max(foresight, key=foresight.__getitem__)
    return best if foresight[best] > CONVINCING_T >= foresight[TRIPLE] else TRIPLE


def compare_paths(ticks: TicksInMemory, config: Config) -> pd.DataFrame:
    """For each signal that resolved on both paths: its symbol, and its barrier and label on each."""
    on_ticks, on_closes = (
        _outcomes(ticks.run(varied(config, {"barriers": {"path": path}, **NO_MODEL})))
        for path in ("ticks", "closes")
    )
    return on_ticks.merge(on_closes, on=[*_SIGNAL, "occurrence"], suffixes=("_ticks", "_closes"))


def _outcomes(run: TrialRows) -> pd.DataFrame:
    """A time bar's signal has another entry tick on each path, so signals are matched by when they fired."""
    unresolved = table_array(run.engine.open_signals().select([*_SIGNAL, "entry_seq"]), run.symbols)
    signals = pd.concat(map(pd.DataFrame, (run.rows("labels", LABEL_COLUMNS), unresolved))).sort_values(
        "entry_seq"
    )
    signals["occurrence"] = signals.groupby(_SIGNAL).cumcount().to_numpy()
    signals = signals[signals["barrier"] != BREAK]
    return signals[[*_SIGNAL, "occurrence", "barrier", "label"]].dropna().astype(np.int64)


def _labelled(ticks: TicksInMemory, config: Config) -> LabelledTrial:
    return LabelledTrial(config, ticks.run(config).labels())
