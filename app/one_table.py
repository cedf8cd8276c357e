"""`ft.bars` and `ft.label`: replays that give one table."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.analysis.diagnosis import EVENT_ADVICE
from firsttouch.api import refuse_unknown
from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.replay.config_choice import Implied, with_implied
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.replay.rows import NewRows
from firsttouch.connectors.replay.run import Replay
from firsttouch.connectors.sources import ReadOptions
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.errors import InputError
from firsttouch.engine.tables import TIME, to_frame
from firsttouch.formatting import plural

if TYPE_CHECKING:
    import pandas as pd

_UTC = "datetime64[ns, UTC]"


class UnlabelledEvents(UserWarning):
    """Some of the events that `ft.label` was given have no row in its result."""


def bars(
    ticks: Any,
    config: ConfigSource = None,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    jobs: int = 1,
    max_rejected_share: float = MAX_REJECTED_SHARE,
    **read_options: Any,
) -> "pd.DataFrame":
    """The bars of `ft.replay`, and none of its other work. Candles need no `from_bars`.

    >>> from firsttouch.replay_data import SAMPLE
    >>> int(bars(SAMPLE, {"bars": {"kind": "tick", "threshold": 500}}).ticks.max())
    500
    """
    refuse_unknown(read_options, bars.__kwdefaults__ or ())
    # With given events and none to come, nothing is labelled.
    unlabelled: Implied = {"events": {"kind": "given"}, "meta": {"model": "none"}, "features": {"use": []}}
    request = ReplayRequest(
        ticks=ticks,
        quotes=quotes,
        adjustments=adjustments,
        finds_candles=True,
        options=ReadOptions.of(**read_options),
        config=with_implied(load_config(config), unlabelled),
        jobs=jobs,
        max_rejected_share=max_rejected_share,
    )
    return to_frame(_one_table("bars", request)[0])


def label(
    prices: Any,
    events: Any,
    config: ConfigSource = None,
    *,
    quotes: Any = None,
    adjustments: Any = None,
    primary: Callable[..., Any] | None = None,
    features: Mapping[str, Callable[..., Any]] | None = None,
    jobs: int = 1,
    max_rejected_share: float = MAX_REJECTED_SHARE,
    **read_options: Any,
) -> "pd.DataFrame":
    """The labels of your own events, in order of their time. It warns of those that get none.

    `prices` is whatever ft.replay takes, or a Series of closes, and candles need no `from_bars`. `events` is
    a table, a file, a DatetimeIndex, a Series or a list of times. Unless the config says otherwise, an event
    with no side is long, and there is no meta-model and no built-in feature.

    >>> import pandas as pd
    >>> closes = pd.Series([100, 101, 103, 99, 98.0], pd.date_range("2024-01-01", periods=5))
    >>> label(closes, closes.index[[0, 2]], {"barriers": {"target": 0.02}}).barrier.tolist()
    ['profit_take', 'stop_loss']
    """
    refuse_unknown(read_options, label.__kwdefaults__ or ())
    if events is None:
        raise InputError("events: expected the times to label; ft.replay finds its own")
    if isinstance(events, Config) or (isinstance(events, Mapping) and events.keys() & {"barriers", "bars"}):
        raise InputError("events: this is a config; the order is ft.label(prices, events, config)")
    given = load_config(config)
    plain: Implied = {"meta": {"model": "none"}}
    if primary is None:
        plain["primary"] = {"kind": "long"}
    has_model = "model" in given.meta.model_fields_set and given.meta.model != "none"
    if not has_model and (given.primary.kind != "online" or primary is not None):
        plain["features"] = {"use": []}
    request = ReplayRequest(
        ticks=prices,
        quotes=quotes,
        adjustments=adjustments,
        events=events,
        finds_candles=True,
        options=ReadOptions.of(**read_options),
        config=with_implied(given, plain),
        extensions=Extensions(primary=primary, features=features),
        jobs=jobs,
        max_rejected_share=max_rejected_share,
    )
    labels, counts = _one_table("labels", request)
    if message := _unlabelled(counts):
        warnings.warn(message, UnlabelledEvents, stacklevel=2)
    order = _in_order_of_events(labels)
    return to_frame(labels) if order is None else _reordered_frame(labels, order)


def _one_table(name: str, request: ReplayRequest) -> tuple[pa.Table, dict[str, Any]]:
    """The table, and the counts of run.json. Nobody reads a summary here, so its warnings are Python's."""
    parts: list[pa.Table] = []

    def keep(rows: NewRows) -> None:
        if rows.count(name):
            parts.append(rows.table(name))

    replay = Replay(replace(request, tables=[name]), on_rows=keep)
    replay.run()
    for warning in replay.warnings:
        warnings.warn(warning, stacklevel=3)
    return pa.concat_tables(parts) if parts else replay.schemas[name].empty_table(), replay.counts


def _unlabelled(counts: Mapping[str, Any]) -> str:
    missing = {**counts["rejected_events"], "still open": counts["open"]}
    if not (total := sum(missing.values())):
        return ""
    commonest = sorted((reason for reason in missing if missing[reason]), key=lambda reason: -missing[reason])
    reasons = ", ".join(f"{missing[reason]:,} {reason}" for reason in commonest)
    advice = f" For {commonest[0]}, {EVENT_ADVICE[commonest[0]]}." if commonest[0] in EVENT_ADVICE else ""
    if outside := counts["outside_session"]:
        advice += f" The session left out {plural(outside, 'row')} of prices."
    return (
        f"{total:,} of {plural(total + counts['labels'], 'event')} got no label: {reasons}.{advice} "
        "They are in the `rejects` and `open` of ft.replay(prices, config, events=events), "
        'with from_bars=True for candles and primary.kind = "long".'
    )


def _reordered_frame(table: pa.Table, order: NDArray[np.intp]) -> "pd.DataFrame":
    """As `to_frame(table.take(order))`, but each number is copied once, and not three times."""
    import pandas as pd

    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    others = [
        name for name in table.column_names if pa.types.is_string(table[name].type) or table[name].null_count
    ]
    columns: dict[Any, Any] = dict(to_frame(table.select(others).take(order)).items())
    for name in set(table.column_names) - set(others):
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in table[name].chunks]
        values, start = np.empty(len(order), chunks[0].dtype), 0
        for chunk in chunks:
            values[places[start : start + len(chunk)]] = chunk
            start += len(chunk)
        columns[name] = (
            pd.DatetimeIndex(values.view(np.int64), dtype=_UTC, copy=False)
            if table[name].type == TIME
            else values
        )
    return pd.DataFrame({name: columns[name] for name in table.column_names}, copy=False)


def _in_order_of_events(labels: pa.Table) -> NDArray[np.intp] | None:
    """By time, then symbol, then as they were given. None if they are so already."""
    times = labels["event_ts"].cast(pa.int64()).to_numpy()
    if (times[1:] > times[:-1]).all():
        return None
    order = np.argsort(times, kind="stable")
    if (np.diff(times[order]) > 0).all():
        return order
    symbols = labels["symbol"].dictionary_encode().combine_chunks()
    ranks = pc.rank(symbols.dictionary).to_numpy()[symbols.indices.to_numpy()]
    order = np.lexsort((ranks, times))
    is_tied = (np.diff(times[order]) == 0) & (np.diff(ranks[order]) == 0)
    if len(tied := np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))):
        # Their ids end in nothing, .1, .2 and so on.
        rows = order[tied]
        ids = labels["id"].take(rows)
        keys = pc.rank(ids).to_numpy(), pc.binary_length(ids).to_numpy(), ranks[rows], times[rows]
        order[tied] = rows[np.lexsort(keys)]
    return order
