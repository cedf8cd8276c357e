"""`ft.Engine`: the engine, taking configs and ticks in the forms that users have."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np

from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.fitted.loading import as_meta_model, with_model_files
from firsttouch.connectors.sources import table_to_batch
from firsttouch.connectors.sources.cells.epochs import plainly_not_nanoseconds
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine import engine
from firsttouch.engine.config.extensions import Extensions, OwnFeature, OwnPrimary
from firsttouch.engine.errors import InputError
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import Candle, GivenEvent, Row, Tick, TickBatch  # noqa: F401 (the example's)


class Engine(engine.Engine):
    """Takes ticks as they come, and returns the bars, signals and labels that they complete.

    >>> engine = Engine({"bars": {"kind": "tick", "threshold": 2}})
    >>> engine.process(Tick(0, "A", 100.0, 1.0))
    Step(bars=0, signals=0, labels=0, rejects=0, positions=0)
    >>> engine = Engine.restore(engine.snapshot())
    >>> engine.process(Tick(1, "A", 101.0, 1.0)).bars[["open", "close"]].values.tolist()
    [[100.0, 101.0]]

    The methods are those of López de Prado, Advances in Financial Machine Learning, chapters 2 to 5.
    """

    def __init__(
        self,
        config: ConfigSource = None,
        *,
        model: Any = None,
        primary: OwnPrimary | None = None,
        features: Mapping[str, OwnFeature] | None = None,
        allow_pickle: bool = False,
    ) -> None:
        extensions = Extensions(as_meta_model(model), primary, features, allow_pickle)
        super().__init__(*with_model_files(load_config(config), extensions))

    def process(self, ticks: Any) -> Step:
        """One row, such as a `Tick`, a `Candle` or a `GivenEvent`, or a table of rows, such as a frame."""
        if isinstance(ticks, Row):
            if isinstance(ticks, Candle | GivenEvent) and not (ticks.end is None or type(ticks.end) is int):
                ticks = ticks._replace(end=_nanoseconds(ticks.end))
            return super().process(
                ticks if type(ticks.ts) is int else ticks._replace(ts=_nanoseconds(ticks.ts))
            )
        batch = ticks if isinstance(ticks, TickBatch) else table_to_batch(ticks, self._own_columns)
        # A replay would learn the unit from these first rows. Here that would make rows depend on the split.
        if not self._memory.indexes and len(batch) > 1 and plainly_not_nanoseconds(batch.ts):
            raise InputError(
                f"ts starts at {batch.ts[0]}, which as nanoseconds is in 1970 and looks like a coarser unit. "
                'Give datetimes, as pd.to_datetime(ts, unit="ms", utc=True) makes them, or nanoseconds'
            )
        return super().process(batch)

    @cached_property
    def _own_columns(self) -> tuple[str, ...]:
        return tuple(own_columns(self.config))

    @classmethod
    def restore(  # type: ignore[override]
        cls,
        data: bytes,
        config: ConfigSource = None,
        *,
        model: Any = None,
        primary: OwnPrimary | None = None,
        features: Mapping[str, OwnFeature] | None = None,
        allow_pickle: bool = False,
    ) -> Self:
        """Goes on from a snapshot. A config, if given, must fit the snapshot's."""
        extensions = Extensions(as_meta_model(model), primary, features, allow_pickle)
        if config is None:
            return super().restore(data, None, extensions)
        loaded = with_model_files(load_config(config), extensions, lambda: cls.stored_config(data))
        return super().restore(data, *loaded)


def _nanoseconds(ts: object) -> int:
    if isinstance(ts, int | np.integer):
        return int(ts)
    if not isinstance(ts, datetime | np.datetime64):
        raise InputError(f"a tick's ts is whole nanoseconds since 1970 UTC or a datetime, not {ts!r:.60}")
    import pandas as pd

    try:
        return pd.Timestamp(ts).value
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot read a tick's ts of {ts}: {error}") from None
