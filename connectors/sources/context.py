"""What every reader is handed."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine.config.config import Config

BatchFilter = Callable[[Iterator[SourceBatch]], Iterator[SourceBatch]]


@dataclass(frozen=True)
class ReadContext:
    """What a reader needs besides the rows: the user's options, and facts about where the rows come from."""

    options: ReadOptions
    config: Config | None = None
    notes: Notes = field(default_factory=Notes)
    progress: Counter[str] = field(default_factory=Counter)
    """Its "read" is the weight of input that has been read, over all files."""
    path: str = ""
    """The file's absolute path, with forward slashes. It may give the symbol and the day."""
    is_only_file: bool = True
    is_beside_others: bool = False
    """Other files were found with it, so it may be passed over if it holds no ticks."""
    infers: bool = True
    """Whether conventions, such as the decimal mark, are inferred from the first rows.

    Not for live messages, which must read the same however they fall into batches.
    """
    exact_ts: bool = False
    """A whole number in a column called ts is nanoseconds, whatever it looks like."""
    raw_prices: bool = False
    """Prices have the vendor's scale in them, however small they are."""
    memory: ReaderMemory = field(default_factory=ReaderMemory)
    batch_filter: BatchFilter = iter
    """Sees each file's batches in the file's own order, before any sorting, merging or dropping of ids."""
    zones: dict[str, str] = field(default_factory=dict)
    """By symbol, the zone in which its candles' days are counted. The readers fill it in."""
    keeps_state: bool = False
    bars_as_trades: bool = False
    """A state from before there were candle rows goes on with each close as a trade."""

    def __post_init__(self) -> None:
        if self.config is not None and (own := tuple(own_columns(self.config))) != self.options.own_columns:
            object.__setattr__(self, "options", replace(self.options, own_columns=own))
