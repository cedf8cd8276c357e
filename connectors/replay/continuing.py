"""What a replay takes over from the state of earlier runs, and the state that it leaves."""

from collections import Counter
from functools import partial

from firsttouch.connectors.fitted.loading import with_model_files
from firsttouch.connectors.replay.config_choice import Implied, continuing_config
from firsttouch.connectors.replay.remembered_options import RememberedOptions
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.replay.runner import RowCounts
from firsttouch.connectors.sources import TradeIds
from firsttouch.connectors.sources.adjustments.placing import Adjuster
from firsttouch.connectors.sources.candles.ends import CandleEnds
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.events.placing import EventPlacer
from firsttouch.connectors.sources.memory import ReaderMemory
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from firsttouch.connectors.storage.seen_unreadable import SeenUnreadable
from firsttouch.connectors.storage.state import ReplayState
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import SnapshotError


class Continuation:
    """The parts of the `earlier` state, as a run uses and changes them. With none, they start empty."""

    def __init__(
        self, request: ReplayRequest, earlier: ReplayState | None, options: RememberedOptions
    ) -> None:
        self._request, self._earlier, self._options = request, earlier, options
        self.engine = self._restored_engine(earlier) if earlier else None
        self.counts = RowCounts(
            unreadable=Counter(earlier.unreadable if earlier else {}),
            ambiguous=earlier.ambiguous if earlier else 0,
        )
        self.seen_unreadable = SeenUnreadable(earlier.unreadable_marks if earlier else b"")
        self.seen: SeenTicks | None = None
        """None if no state is kept."""
        if request.state:
            self.seen = earlier.seen if earlier else SeenTicks()
            self.seen.begin_input()
        self.carried = self._carried() if request.state else Carried()

    @property
    def symbols(self) -> list[str]:
        return self._earlier.symbols if self._earlier else []

    def next_state(self, snapshot: bytes, implied: Implied) -> ReplayState:
        earlier, carried = self._earlier, self.carried
        assert self.seen is not None and carried.waiting is not None
        return ReplayState(
            snapshot=snapshot,
            seen_ticks=self.seen.to_state(),
            trade_ids=carried.trade_ids.to_state(),
            waiting_quotes=carried.waiting.to_state(),
            adjustments=carried.adjuster.to_state(),
            reader_memory=carried.memory.to_state(),
            candles=carried.candles.to_state(),
            events=carried.events.to_state(),
            implied=implied,
            ambiguous=self.counts.ambiguous,
            bars_as_trades=carried.bars_as_trades,
            read_options=self._options.to_store,
            unreadable=dict(sorted(self.counts.unreadable.items())),
            unreadable_marks=self.seen_unreadable.to_bytes(),
            runs=earlier.runs + 1 if earlier else 1,
            first_id=earlier.stamp["first_id"] if earlier else None,
            has_tables=self._request.out is not None,
        )

    def _restored_engine(self, earlier: ReplayState) -> Engine:
        request = self._request
        try:
            config = continuing_config(request.config, request.assignments, self._options.options, earlier)
            if config is None:
                return Engine.restore(earlier.snapshot, None, request.extensions)
            stored = partial(Engine.stored_config, earlier.snapshot)
            return Engine.restore(earlier.snapshot, *with_model_files(config, request.extensions, stored))
        except SnapshotError as error:
            raise SnapshotError(f"{request.state}: {error}") from None

    def _carried(self) -> Carried:
        earlier, engine = self._earlier, self.engine
        symbols = engine.symbols if engine else []
        times = engine.clocks(symbols) if engine else []
        clocks = {name: ts for name, ts in zip(symbols, times, strict=True) if ts is not None}
        return Carried(
            trade_ids=TradeIds.from_state(earlier.trade_ids) if earlier else TradeIds(),
            memory=ReaderMemory.from_state(earlier and earlier.reader_memory),
            adjuster=Adjuster(earlier and earlier.adjustments, clocks),
            candles=CandleEnds(earlier and earlier.candles, keeps_state=True),
            events=EventPlacer(earlier and earlier.events, clocks, keeps_state=True),
            waiting=WaitingQuotes(earlier and earlier.waiting_quotes),
            batch_filter=self.seen_unreadable.skip,
            bars_as_trades=earlier is not None and bool(clocks) and earlier.bars_as_trades,
        )
