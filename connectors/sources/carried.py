"""The readers' part of a replay's state."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.candles.ends import CandleEnds
from firsttouch.connectors.sources.context import BatchFilter
from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.memory import ReaderMemory, of_symbols
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes


@dataclass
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

    @property
    def keeps_state(self) -> bool:
        return self.waiting is not None

    def only(self, symbols: Collection[str]) -> "Carried":
        """For a job that reads these symbols. No quote, event or candle may be waiting."""
        lengths = of_symbols(self.candles.to_state()["lengths"], symbols)
        return replace(
            self,
            trade_ids=self.trade_ids.only(symbols),
            memory=self.memory.only(symbols),
            adjuster=self.adjuster.only(symbols),
            candles=CandleEnds({"lengths": lengths}, keeps_state=self.keeps_state),
            events=EventPlacer(),
        )

    def absorb(self, parts: Sequence["Carried"]) -> None:
        """Takes back what `only` gave, after the jobs have read their symbols."""
        lengths = {
            name: own for one in (self, *parts) for name, own in one.candles.to_state()["lengths"].items()
        }
        self.candles = CandleEnds({"lengths": lengths}, keeps_state=self.keeps_state)
        for part in parts:
            self.trade_ids.absorb(part.trade_ids)
            self.memory.absorb(part.memory)
            self.adjuster.absorb(part.adjuster)
            self.candles.notes.absorb(part.candles.notes)
            self.events.warnings.absorb(part.events.warnings)
            self.events.rejected += part.events.rejected
            self.events.this_run += part.events.this_run
            self.events.rows_made += part.events.rows_made
