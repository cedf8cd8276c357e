"""Keeps the quotes that lie past a run's last trade for the next run, whose trades may come before them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from firsttouch.connectors.sources.batches import (
    QUOTE_CODE,
    SourceBatch,
    are_priced,
    are_quotes,
    are_ticks,
    join,
    tape_times,
)
from firsttouch.connectors.sources.ordering.merge import MERGE_KEY, Batches
from firsttouch.connectors.sources.ordering.merge_keys import EARLIEST, LATEST, NEIGHBOURS, Times, keys_of
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.ticks import COLUMNS, QUOTE

MOST_KEPT = 2**17
WAITING = "after_last_trade"
_LONGEST_SURE_GAP = 60 * SECOND


class _Stored(msgspec.Struct):
    """WaitingQuotes as plain data. The field names are stored."""

    last_trade: int = EARLIEST
    symbols: list[str] = []
    codes: bytes = b""
    columns: dict[str, bytes] = {}


class WaitingQuotes:
    """Holds back a quote file's quotes from the last trade's time on, and gives them to the next run."""

    def __init__(self, stored: Any = None) -> None:
        try:
            plain = msgspec.convert(stored or {}, _Stored)
            codes = np.frombuffer(plain.codes, "<i4")
            columns = {
                one.name: np.frombuffer(plain.columns.get(one.name, b""), one.dtype) for one in QUOTE.columns
            }
            if (
                any(len(one) != len(codes) for one in columns.values())
                or not np.isin(codes, range(len(plain.symbols))).all()
            ):
                raise ValueError("its columns do not fit together")
        except ValueError as error:
            raise SnapshotError(f"the record of waiting quotes is damaged: {error}") from None
        columns |= {name: np.full(len(codes), np.nan) for name in ("price", "size")}
        columns["kind"] = np.full(len(codes), QUOTE_CODE, COLUMNS["kind"].dtype)
        self._kept = SourceBatch(plain.symbols, codes, columns)
        self._last_trade = plain.last_trade
        self._trades_ended = False
        self.left_out = 0
        """The quotes past the last trade for which there was no room."""

    def __len__(self) -> int:
        return len(self._kept)

    def to_state(self) -> Any:
        kept = self._kept
        columns = {one.name: kept.column(one.name).astype(one.dtype).tobytes() for one in QUOTE.columns}
        stored = _Stored(
            self._last_trade, list(kept.symbols), kept.symbol_codes().astype("<i4").tobytes(), columns
        )
        return msgspec.to_builtins(stored, builtin_types=(bytes,))

    def around(
        self,
        interleave: Callable[[Batches, Batches], Batches],
        trades: Batches,
        quotes: Batches,
        config: Config,
    ) -> Batches:
        """The interleaved rows, with the last run's waiting quotes and without this run's."""
        earlier, self._kept = self._kept, SourceBatch.empty()
        with closing(interleave(self._watched(trades), _with_earlier(quotes, earlier))) as batches:
            for batch in batches:
                # No quote past the last trade can come before the trades have been read to their end.
                yield self._without_waiting(batch, config) if self._trades_ended and len(batch) else batch

    def _watched(self, trades: Batches) -> Batches:
        tail, newest = np.empty(0, np.int64), EARLIEST
        with closing(trades):
            for batch in trades:
                if len(
                    own := tape_times(batch)[are_priced(batch) | are_quotes(batch)]
                    if "kind" in batch.columns
                    else batch.ts
                ):
                    ts = np.concatenate([tail, own])
                    keys, tail = keys_of(ts[:0], ts, ts[:0]), ts[-2 * NEIGHBOURS :].copy()
                    # The last keys may yet prove to be wrong stamps, so they count only at the end.
                    newest, last = max(newest, int(keys[-NEIGHBOURS - 1 :][0])), _last_sure_key(keys)
                yield batch
        self._last_trade = max(self._last_trade, newest, last if len(tail) else EARLIEST)
        self._trades_ended = True

    def _without_waiting(self, batch: SourceBatch, config: Config) -> SourceBatch:
        waits = are_quotes(batch) & ~are_ticks(batch, config) & (batch.ts >= self._last_trade)
        if not len(rows := np.flatnonzero(waits)):
            return batch
        kept = replace(batch.take(rows[: MOST_KEPT - len(self._kept)]), unread=(), skipped={})
        self._kept, self.left_out = join([self._kept, kept]), self.left_out + len(rows) - len(kept)
        return batch.take(np.flatnonzero(~waits)).with_left_out((), {WAITING: len(rows)})


def _last_sure_key(keys: Times) -> int:
    """No trade confirms the last one's stamp. If it is far ahead, it would use up the next days' quotes."""
    *others, last = keys[-NEIGHBOURS - 1 :].tolist()
    is_far = len(others) > 1 and last - others[-1] > max(_LONGEST_SURE_GAP, 20 * (others[-1] - others[0]))
    return int(others[-1] if is_far else last)


def _with_earlier(quotes: Batches, earlier: SourceBatch) -> Batches:
    """Adds the earlier quotes that lie before or after the new ones. The others are being given again."""
    first, last = LATEST, LATEST
    with closing(quotes):
        for batch in quotes:
            if len(batch) and len(earlier):
                keys = keys_of(batch.ts[:0], batch.ts, batch.ts[:0])
                if first == LATEST:
                    if MERGE_KEY in batch.columns:
                        own_keys = keys_of(earlier.ts[:0], earlier.ts, earlier.ts[:0])
                        earlier = replace(earlier, columns={**earlier.columns, MERGE_KEY: own_keys})
                    first, last = int(keys[0]), int(keys[0])
                    yield earlier.take(np.flatnonzero(_come_before(earlier, batch, first)))
                last = max(last, int(keys[-1]))
            yield batch
    yield earlier if first == LATEST else earlier.take(np.flatnonzero(earlier.ts > last))


def _come_before(earlier: SourceBatch, batch: SourceBatch, first: int) -> Any:
    """A file may start in the middle of a timestamp, or repeat it."""

    def at_first(quotes: SourceBatch) -> list[bytes]:
        sides = np.column_stack([quotes.column(name)[quotes.ts == first] for name in QUOTE.optional])
        return [row.tobytes() for row in np.nan_to_num(sides, nan=-1.0)]

    old = at_first(earlier)
    return earlier.ts < first if at_first(batch)[: len(old)] == old else earlier.ts <= first
