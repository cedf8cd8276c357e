"""The arguments of a replay."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firsttouch.connectors.config_file import ConfigSource
from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE
from firsttouch.connectors.sources import ReadOptions
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.tables import STREAMED_TABLES


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    """What to replay and where to keep it: the arguments of `ft.replay` and `firsttouch replay`."""

    ticks: Any
    quotes: Any = None
    adjustments: Any = None
    events: Any = None
    finds_candles: bool = False
    """Candles need no `from_bars`."""
    options: ReadOptions = field(default_factory=ReadOptions)
    forget: Sequence[str] = ()
    """Reader options that the state should no longer remember."""
    config: ConfigSource = None
    """With a state, None means the config that is stored in it."""
    assignments: Sequence[str] = ()
    extensions: Extensions = field(default_factory=Extensions)
    out: Path | None = None
    out_format: str | None = None
    state: Path | None = None
    overwrite: bool = False
    jobs: int = 1
    scheduler: Any = None
    """A Dask scheduler's address, or a Client."""
    max_rejected_share: float = MAX_REJECTED_SHARE
    tables: Sequence[str] = STREAMED_TABLES
    """Those that the caller needs. With fewer, there can be no `out` or `state`."""
