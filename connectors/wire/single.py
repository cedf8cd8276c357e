"""One tick a message, as a msgpack or JSON map."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import isfinite
from struct import pack
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.symbols import cleaned
from firsttouch.connectors.wire.encodings import SCHEMA_VERSION, Encoding
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, MAX_SYMBOLS, NO_SIGN, Place, TickBatch

Symbol = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SYMBOL_LENGTH)]
Nanoseconds = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Sign = Literal[-1, 0, 1]

SURELY_NANOSECONDS = 10**17
"""March 1973. A smaller `ts` is more likely in another unit, unless the message states our version."""


class TickMessage(msgspec.Struct, gc=False, forbid_unknown_fields=True, omit_defaults=True):
    ts: Nanoseconds
    symbol: Symbol
    price: float
    size: float
    side: Sign = 0
    primary_side: Sign | None = None
    schema_version: Literal[1] | None = None

    @property
    def is_surely_ours(self) -> bool:
        return (self.ts >= SURELY_NANOSECONDS or self.schema_version is not None) and is_clean(self.symbol)


@lru_cache(MAX_SYMBOLS)
def is_clean(symbol: str) -> bool:
    """Whether the file readers would take it as it is."""
    return symbol == cleaned(symbol) and "\ufffd" not in symbol


DECODERS: dict[Encoding, Callable[[Any], TickMessage]] = {
    "msgpack": msgspec.msgpack.Decoder(TickMessage).decode,
    "json": msgspec.json.Decoder(TickMessage).decode,
}


def ticks_to_batch(ticks: Sequence[TickMessage], place: Callable[[int], Place]) -> TickBatch:
    names = [tick.symbol for tick in ticks]
    numbers = {symbol: code for code, symbol in enumerate(dict.fromkeys(names))}
    calls = [tick.primary_side for tick in ticks]
    has_calls = calls.count(None) < len(calls)
    columns = {
        "ts": _column("q", [tick.ts for tick in ticks]),
        "price": _column("d", [tick.price for tick in ticks]),
        "size": _column("d", [tick.size for tick in ticks]),
        "side": _column("b", [tick.side for tick in ticks]),
    }
    if has_calls:
        columns["primary_side"] = _column("b", [NO_SIGN if c is None else c for c in calls])
    codes = _column("i", [numbers[name] for name in names]) if len(numbers) > 1 else None
    return TickBatch(list(numbers), codes, columns, place)


def _column(kind: str, values: Sequence[float]) -> NDArray[Any]:
    # Twice as quick as np.array on a list.
    return np.frombuffer(bytearray(pack(f"{len(values)}{kind}", *values)), kind)


def encode_ticks(batch: TickBatch, encoding: Encoding) -> list[bytes]:
    """A message for each row."""
    calls = batch.column("primary_side").tolist()
    ticks = list(
        map(
            TickMessage,
            batch.ts.tolist(),
            [batch.symbols[code] for code in batch.symbol_codes().tolist()],
            batch.price.tolist(),
            batch.size.tolist(),
            batch.column("side").tolist(),
            [None if call == NO_SIGN else call for call in calls],
        )
    )
    for row in np.flatnonzero(batch.ts < SURELY_NANOSECONDS):
        ticks[row].schema_version = SCHEMA_VERSION  # type: ignore[assignment]
    if encoding == "msgpack":
        return list(map(msgspec.msgpack.Encoder().encode, ticks))
    # JSON has no NaN. A msgpack message in its place lets the screen reject the tick as a replay would.
    return [
        (msgspec.json if isfinite(tick.price) and isfinite(tick.size) else msgspec.msgpack).encode(tick)
        for tick in ticks
    ]
