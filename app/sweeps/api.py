"""`ft.sweep`."""

import os
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow.parquet as pq

from firsttouch.api import refuse_unknown
from firsttouch.connectors.config_file import ConfigSource
from firsttouch.connectors.fitted.loading import as_meta_model
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.sources import ReadOptions
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.tables import to_frame
from firsttouch.sweeps import output
from firsttouch.sweeps.run import Sweep, SweepRequest, labels_name
from firsttouch.sweeps.verdict import verdict


def sweep(
    ticks: Any,
    grid: Mapping[str, Iterable[Any]],
    config: ConfigSource = None,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    events: Any = None,
    model: Any = None,
    primary: Callable[..., Any] | None = None,
    features: Mapping[str, Callable[..., Any]] | None = None,
    curve: Literal["primary", "model"] | None = None,
    period: str | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_labels: bool | MutableMapping[int, pd.DataFrame] = False,
    jobs: int = 1,
    scheduler: Any = None,
    max_rejected_share: float = MAX_REJECTED_SHARE,
    **read_options: Any,
) -> pd.DataFrame:
    """Runs every combination of the grid's values over one reading of the ticks, and gives a row for each.

    `sharpe` is of the primary's equity, or of the model's if a `meta` or `features` key is swept; `curve`
    overrides that. `deflated_sharpe` is the chance that it is truly above what the best of these tries gets
    by luck. The frame's `attrs` hold `verdict`, `pbo`, `best`, `best_config`, `warnings` and `notes`.

    `out` is a folder for the table, the page and the best config. `keep_labels=True` also writes each row's
    labels there, and a dict is filled with them instead. The other arguments are as for ft.replay.

    >>> from firsttouch.replay_data import SAMPLE
    >>> table = sweep(SAMPLE, {"barriers.profit_take": [1, 2], "barriers.horizon": ["20 bars", "1h"]})
    >>> len(table), list(table)[1:6]
    (4, ['barriers.horizon', 'labels', 'net_ret', 'sharpe', 'deflated_sharpe'])
    """
    refuse_unknown(read_options, sweep.__kwdefaults__ or ())
    if not isinstance(keep_labels, bool | MutableMapping) or (keep_labels is True and out is None):
        raise ConfigError("keep_labels: give True with out=, to write them, or a dict to fill with them")
    folder = None if out is None else Path(out).expanduser()
    replay = ReplayRequest(
        ticks=ticks,
        quotes=quotes,
        adjustments=adjustments,
        events=events,
        options=ReadOptions.of(**read_options),
        config=config,
        extensions=Extensions(model=as_meta_model(model), primary=primary, features=features),
        out=folder,
        jobs=jobs,
        scheduler=scheduler,
        max_rejected_share=max_rejected_share,
    )
    planned = Sweep(
        SweepRequest(
            replay=replay, grid=grid, curve=curve, period=period, keep_labels=keep_labels is not False
        )
    )
    with output.work_folder(folder) as work:
        scores = planned.run(work)
        if isinstance(keep_labels, MutableMapping):
            for row in range(len(scores.outcomes)):
                keep_labels[row] = to_frame(pq.ParquetFile(work / labels_name(row)).read())
        if folder:
            output.write(scores, folder, work if keep_labels is True else None)
    table, best = scores.table(), scores.best
    table.attrs = {
        "verdict": str(verdict(scores)),
        "pbo": scores.pbo,
        "best": best,
        "best_config": None if best is None else scores.combinations[best].config.given(),
        "warnings": scores.warnings,
        "notes": scores.notes,
    }
    return table
