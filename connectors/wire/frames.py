"""Many ticks a message, as a map of columns."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.connectors.wire.single import SURELY_NANOSECONDS, Nanoseconds, Sign, Symbol, is_clean
from firsttouch.engine.ticks import NO_SIGN, Place, TickBatch

MAX_FRAME_TICKS = 100_000

_Code = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
_TYPES: dict[str, np.dtype[Any]] = {
    "ts": np.dtype("<i8"),
    "price": np.dtype("<f8"),
    "size": np.dtype("<f8"),
    "side": np.dtype("i1"),
    "primary_side": np.dtype("i1"),
    "codes": np.dtype("<i4"),
}
_SIGNS = b"\xff\x00\x01"
_CALLS = _SIGNS + np.int8(NO_SIGN).tobytes()


class FrameMessage(msgspec.Struct, gc=False, forbid_unknown_fields=True, omit_defaults=True):
    """A column is an array, or its values packed little-endian."""

    ts: bytes | list[Nanoseconds]
    symbol: Symbol | list[Symbol]
    price: bytes | list[float]
    size: bytes | list[float]
    side: bytes | list[Sign] | None = None
    primary_side: bytes | list[Sign | None] | None = None
    codes: bytes | list[_Code] | None = None
    schema_version: Literal[1] | None = None


DECODERS: dict[Encoding, Callable[[Any], FrameMessage]] = {
    "msgpack": msgspec.msgpack.Decoder(FrameMessage).decode,
    "json": msgspec.json.Decoder(FrameMessage).decode,
}


class CheckedFrame(NamedTuple):
    """A checked frame. `symbols` are those in use, by first appearance; with one, `codes` is None."""

    rows: int
    symbols: list[str]
    codes: NDArray[np.integer[Any]] | None
    ts: bytes
    price: bytes
    size: bytes
    side: bytes
    primary_side: bytes | None


def check_frame(message: FrameMessage) -> CheckedFrame:
    """Raises ValueError, with the cause, unless the columns fit together."""
    rows = len(message.ts) // 8 if isinstance(message.ts, bytes) else len(message.ts)
    if rows > MAX_FRAME_TICKS:
        raise ValueError(f"a frame may hold {MAX_FRAME_TICKS:,} ticks, and this one has {rows:,}")

    def packed(name: str) -> bytes:
        column = getattr(message, name)
        if isinstance(column, list):
            column = np.array([NO_SIGN if x is None else x for x in column], _TYPES[name]).tobytes()
        if len(column) != rows * _TYPES[name].itemsize:
            raise ValueError(f"`{name}` has {len(column) / _TYPES[name].itemsize:g} values for {rows} ticks")
        return bytes(column)

    ts, price, size = packed("ts"), packed("price"), packed("size")
    if rows and message.schema_version is None and np.frombuffer(ts, _TYPES["ts"]).max() < SURELY_NANOSECONDS:
        raise ValueError(
            "`ts` must be in nanoseconds, and these would all lie before March 1973. If they do, state "
            "`schema_version`"
        )
    side = bytes(rows) if message.side is None else packed("side")
    calls = None if message.primary_side is None else packed("primary_side")
    if side.translate(None, _SIGNS) or (calls and calls.translate(None, _CALLS)):
        raise ValueError("`side` and `primary_side` hold only -1, 0 and 1")
    names = [message.symbol] if isinstance(message.symbol, str) else message.symbol
    if not all(map(is_clean, names)):
        raise ValueError("a symbol has spaces around it or invisible characters, or is not in Unicode NFC")
    if message.codes is not None:
        codes = np.frombuffer(packed("codes"), _TYPES["codes"])
        if rows and not 0 <= codes.min() <= codes.max() < len(names):
            raise ValueError(f"`codes` must index the {len(names)} names in `symbol`")
    elif isinstance(message.symbol, str):
        return CheckedFrame(rows, names if rows else [], None, ts, price, size, side, calls)
    elif len(names) == rows:
        codes = np.arange(rows)
    else:
        raise ValueError(f"`symbol` has {len(names)} values for {rows} ticks")
    return CheckedFrame(rows, *symbols_in_use(names, codes), ts, price, size, side, calls)


def symbols_in_use(
    names: Sequence[str], codes: NDArray[np.integer[Any]]
) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct names that the codes point at, by first appearance, and codes into those."""
    used, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    numbers: dict[str, int] = {}
    renumbered = np.empty(len(used), np.int32)
    for index in np.argsort(first_rows).tolist():
        renumbered[index] = numbers.setdefault(names[used[index]], len(numbers))
    return list(numbers), renumbered[inverse]


def frames_to_batch(frames: Sequence[CheckedFrame], place: Callable[[int], Place]) -> TickBatch:
    numbers: dict[str, int] = {}
    renumbered = [[numbers.setdefault(name, len(numbers)) for name in frame.symbols] for frame in frames]
    codes = None
    if len(numbers) > 1:
        firsts = np.array([new[0] if new else 0 for new in renumbered], np.int32)
        codes, row = np.repeat(firsts, [frame.rows for frame in frames]), 0
        for frame, new in zip(frames, renumbered, strict=True):
            if len(new) > 1:
                codes[row : row + frame.rows] = np.array(new)[frame.codes]
            row += frame.rows

    def joined(name: str, columns: list[bytes]) -> NDArray[Any]:
        return np.frombuffer(bytearray().join(columns), _TYPES[name])

    columns = {
        name: joined(name, [getattr(f, name) for f in frames]) for name in ("ts", "price", "size", "side")
    }
    if any(frame.primary_side for frame in frames):
        columns["primary_side"] = joined(
            "primary_side", [f.primary_side or _CALLS[-1:] * f.rows for f in frames]
        )
    return TickBatch(list(numbers), codes, columns, place)


def encode_frame(batch: TickBatch) -> bytes:
    def packed(name: str, column: NDArray[Any] | None) -> Any:
        return None if column is None else column.astype(_TYPES[name], copy=False).tobytes()

    all_codes = batch.symbol_codes()
    if (all_codes == all_codes[0]).all():
        symbol: str | list[str] = batch.symbols[all_codes[0]]
        codes = None
    else:
        symbol, codes = symbols_in_use(batch.symbols, all_codes)
    return msgspec.msgpack.encode(
        FrameMessage(
            ts=packed("ts", batch.ts),
            symbol=symbol,
            price=packed("price", batch.price),
            size=packed("size", batch.size),
            side=packed("side", batch.columns.get("side")),
            primary_side=packed("primary_side", batch.columns.get("primary_side")),
            codes=packed("codes", codes),
            schema_version=1,
        )
    )
