"""`ft.replay` and its result."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from firsttouch.connectors.config_file import ConfigSource
from firsttouch.connectors.fitted.loading import as_meta_model
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.replay.rows import NewRows, joined
from firsttouch.connectors.replay.run import Replay
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.storage.formats import with_nulls
from firsttouch.engine.config.config import Config, sections_with
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.errors import ConfigError, nearest
from firsttouch.engine.tables import TABLES, to_frame
from firsttouch.results import curves
from firsttouch.summary import summarise
from firsttouch.summary.notebook import summary_html

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class Result:
    """What a replay gave. Each frame is built on first use.

    With `state`, the frames hold the rows that this run added, and the counts run from the state's start.
    """

    def __init__(self, replay: Replay, rows: list[NewRows]) -> None:
        self._replay = replay
        self._rows = rows

    @cached_property
    def bars(self) -> "pd.DataFrame":
        return to_frame(self._table("bars"))

    @cached_property
    def signals(self) -> "pd.DataFrame":
        return to_frame(self._table("signals"))

    @cached_property
    def labels(self) -> "pd.DataFrame":
        return to_frame(self._table("labels"))

    @cached_property
    def open(self) -> "pd.DataFrame":
        """Signals that no barrier had resolved when the ticks ended."""
        return to_frame(self._table("open"))

    @cached_property
    def rejects(self) -> "pd.DataFrame":
        return to_frame(self._table("rejects"))

    @cached_property
    def positions(self) -> "pd.DataFrame":
        """A row for each change of a symbol's position."""
        return to_frame(self._table("positions"))

    def table(self, name: str) -> pa.Table:
        """One of the tables as an Arrow table, for polars or DuckDB. Unknown values are null."""
        return with_nulls(self._table(name))

    def _table(self, name: str) -> pa.Table:
        if name not in TABLES:
            raise ConfigError(f"there is no table {name!r}; the nearest is {nearest(name, TABLES)!r}")
        if name == "open":
            return self._replay.open_signals()
        parts = joined(self._rows, name)
        return pa.concat_tables(parts) if parts else self._replay.schemas[name].empty_table()

    @property
    def pending(self) -> int:
        """Ticks that the screen still holds."""
        return int(self.counts["pending"])

    @property
    def config(self) -> Config:
        return self._replay.config

    @property
    def run(self) -> dict[str, Any]:
        """Plain data, as in run.json."""
        return self._replay.run_json

    @property
    def counts(self) -> dict[str, Any]:
        return dict(self.run["counts"])

    @property
    def evaluation(self) -> dict[str, Any]:
        return dict(self.run["evaluation"])

    def equity(self, *, symbols: str | Iterable[str] | None = None) -> "pd.DataFrame":
        """The profit so far at each bar close, for the primary alone and with the model: see ft.equity."""
        return curves.equity(self, symbols=symbols)

    def equity_stats(
        self, *, symbols: str | Iterable[str] | None = None, period: str | None = None
    ) -> "pd.DataFrame":
        """Return, Sharpe ratios, largest drawdown and turnover of both curves: see ft.equity_stats."""
        return curves.equity_stats(self, symbols=symbols, period=period)

    def summary(self) -> str:
        """The text that `firsttouch replay` closes with."""
        return summarise(self.run, self.config, self)

    def plot(self, symbol: str | None = None, *, start: Any = None, end: Any = None) -> "Figure":
        """A plotly figure of one symbol's price, with its signals and their ends. By default, the first's."""
        from firsttouch.results.plotting import plot

        return plot(self, symbol, start, end)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary_html(self.run, self.summary())


def replay(
    ticks: Any,
    config: ConfigSource = None,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    events: Any = None,
    model: Any = None,
    primary: Callable[..., Any] | None = None,
    features: Mapping[str, Callable[..., Any]] | None = None,
    allow_pickle: bool = False,
    jobs: int = 1,
    scheduler: Any = None,
    out: str | os.PathLike[str] | None = None,
    out_format: str | None = None,
    state: str | os.PathLike[str] | None = None,
    forget: str | Iterable[str] = (),
    overwrite: bool = False,
    max_rejected_share: float = MAX_REJECTED_SHARE,
    **read_options: Any,
) -> Result:
    """Runs ticks through the engine.

    `ticks` is a file, folder or glob, a list of those, or a table in memory, and so are `quotes`,
    `adjustments` and `events`. `config` is a dict, a TOML path or an ft.Config. `model`, `primary` and
    `features` are your own, as for ft.Engine. `scheduler` is a Dask scheduler's address, or a Client. The
    other keywords are the flags of `firsttouch replay`, those that say how ticks are written (`source`, `tz`,
    ...) included.

    >>> from firsttouch.replay_data import SAMPLE
    >>> result = replay(SAMPLE, {"barriers": {"horizon": "30min"}})
    >>> sorted(result.labels.barrier.unique())
    ['profit_take', 'stop_loss', 'vertical']
    """
    refuse_unknown(read_options, replay.__kwdefaults__ or ())
    request = ReplayRequest(
        ticks=ticks,
        quotes=quotes,
        adjustments=adjustments,
        events=events,
        options=ReadOptions.of(**read_options),
        forget=[forget] if isinstance(forget, str) else list(forget),
        config=config,
        extensions=Extensions(
            model=as_meta_model(model), primary=primary, features=features, allow_pickle=allow_pickle
        ),
        out=None if out is None else Path(out).expanduser(),
        out_format=out_format,
        state=None if state is None else Path(state).expanduser(),
        overwrite=overwrite,
        jobs=jobs,
        scheduler=scheduler,
        max_rejected_share=max_rejected_share,
    )
    rows: list[NewRows] = []
    finished = Replay(request, on_rows=rows.append)
    finished.run()
    return Result(finished, rows)


def refuse_unknown(keywords: Mapping[str, Any], others: Iterable[str]) -> None:
    """Of keywords that should be the reader's options. `others` are those that the function has itself."""
    known = [*others, *ReadOptions.__dataclass_fields__]
    for name in keywords:
        if name in Config.model_fields:
            raise ConfigError(f"{name}: is a section of the config; pass config={{{name!r}: ...}}")
        if name not in known and (sections := sections_with(name)):
            keys = " or ".join(f"{section}.{name}" for section in sections)
            example = f"config={{{sections[0]!r}: {{{name!r}: ...}}}}"
            raise ConfigError(f"{name}: is {keys} in the config; pass {example}")
        if name not in known:
            raise ConfigError(f"{name}: unknown option; the nearest is {nearest(name, known)}")
