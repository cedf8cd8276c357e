"""What every reader is handed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.engine.config.config import Config

BatchFilter = Callable[[Iterator[SourceBatch]], Iterator[SourceBatch]]


@dataclass(frozen=True)
class ReadContext:
    """What a reader knows besides the rows."""

    options: ReadOptions
    config: Config | None = None
    notes: Notes = field(default_factory=Notes)
    path: str = ""
    """Absolute and with forward slashes, for the symbol and day that it may give."""
    is_only_file: bool = True
    infers: bool = True
    """The first rows may settle what is in doubt. Not so for live messages, which come in any batches."""
    exact_ts: bool = False
    """A whole number in a column called ts is nanoseconds, whatever it looks like."""
    batch_filter: BatchFilter = iter
    """Gets each input's batches as they are in the file: before sorting, merging and the duplicate filter."""
