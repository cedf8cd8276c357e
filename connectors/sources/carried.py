"""The readers' part of a replay's state."""

from dataclasses import dataclass, field

from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.candles.ends import CandleEnds
from firsttouch.connectors.sources.context import BatchFilter
from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes


@dataclass(frozen=True)
class Carried:
    """What the readers take over from a state's earlier runs, and add to for the next."""

    trade_ids: TradeIds = field(default_factory=TradeIds)
    memory: ReaderMemory = field(default_factory=ReaderMemory)
    adjuster: Adjuster = field(default_factory=Adjuster)
    candles: CandleEnds = field(default_factory=CandleEnds)
    events: EventPlacer = field(default_factory=EventPlacer)
    waiting: WaitingQuotes | None = None
    """None if no state is kept."""
    batch_filter: BatchFilter = iter
    bars_as_trades: bool = False
