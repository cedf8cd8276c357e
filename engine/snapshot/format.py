"""Snapshots: an engine's state as checksummed, versioned, plain data.

    "FTSNAPSH", the format version as 2 big-endian bytes, the SHA-256 of the body, and the body in msgpack

Records are stored as little-endian 8-byte words, and `fields` names those words. What follows from the
config, or says where things lie in memory, is left out and made anew.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec
import numpy as np

from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, SnapshotError
from firsttouch.engine.kernel import records as layout
from firsttouch.engine.kernel.memory import Store
from firsttouch.engine.kernel.output import undecided_ticks
from firsttouch.engine.models.runner import Desk
from firsttouch.engine.operators import barriers, history, market, screen
from firsttouch.engine.operators.compiled import Record, Records, as_words, take
from firsttouch.engine.ticks import Place

MAGIC = b"FTSNAPSH"
VERSION = 1
_HEADER = len(MAGIC) + 2 + 32
_RECORDS = {
    "symbol": layout.SYMBOL,
    "bar": history.PAST_BAR,
    "signal": barriers.SIGNAL,
    "market": market.MARKET,
}

Places = dict[int, dict[int, Place]]


class StoredSymbol(msgspec.Struct):
    record: bytes
    bars: bytes
    signals: bytes
    lessons: bytes
    feature_names: list[str]
    features: bytes
    places: dict[int, Place]
    models: dict[str, Any]


class Contents(msgspec.Struct):
    config: dict[str, Any]
    fields: dict[str, list[str]]
    symbols: dict[str, StoredSymbol]
    markets: dict[str, bytes]


def write(store: Store, desk: Desk, places: Places, groups: Iterable[str] | None) -> bytes:
    wanted = None if groups is None else set(groups)
    names = [
        name for name in sorted(store.indexes) if wanted is None or store.config.group_of(name) in wanted
    ]
    markets = sorted({store.config.group_of(name) for name in names if store.config.is_grouped(name)})
    body = msgspec.msgpack.encode(
        Contents(
            config=store.config.to_dict(),
            fields={kind: list(_stored_words(kind)) for kind in _RECORDS},
            symbols={name: _store_symbol(name, store, desk, places) for name in names},
            markets={
                name: _pack("market", store.memory.markets[store.markets[name] :][:1]) for name in markets
            },
        )
    )
    return MAGIC + VERSION.to_bytes(2) + hashlib.sha256(body).digest() + body


def read(data: bytes) -> tuple[Contents, Config]:
    if not isinstance(data, bytes | bytearray | memoryview) or data[: len(MAGIC)] != MAGIC:
        raise SnapshotError("this is not a firsttouch snapshot, or its start is damaged")
    body = memoryview(data)[_HEADER:]
    if (version := int.from_bytes(data[len(MAGIC) :][:2])) > VERSION:
        raise SnapshotError(
            f"the snapshot has format version {version}, and this release reads up to {VERSION}: "
            "it is from a later release, or damaged"
        )
    if version < 1 or hashlib.sha256(body).digest() != data[_HEADER - 32 : _HEADER]:
        raise SnapshotError("the snapshot is damaged: it is cut short or its checksum does not match")
    try:
        contents = msgspec.msgpack.decode(body, type=Contents)
        return contents, Config.from_dict(contents.config)
    except (msgspec.DecodeError, ConfigError, ValueError, RecursionError) as error:
        raise SnapshotError(f"the snapshot is damaged: {error}") from None


def require_fit(contents: Contents, stored: Config, wanted: Config) -> None:
    if differences := wanted.differences(stored, contents.symbols):
        raise SnapshotError(
            f"the stored state was made with another config: {'; '.join(differences[:5])}. "
            "Use the config that made it, or start afresh"
        )


def load(contents: Contents, store: Store, desk: Desk, places: Places) -> None:
    store.register(contents.symbols)
    where = "its layout"
    try:
        for where, stored in contents.symbols.items():
            _load_symbol(where, stored, contents.fields, store, desk)
            places[store.indexes[where]] = stored.places
        for where in {
            store.config.group_of(name) for name in contents.symbols if store.config.is_grouped(name)
        }:
            _unpack(
                "market",
                contents.markets[where],
                contents.fields,
                store.memory.markets[store.markets[where] :][:1],
            )
    except SnapshotError:
        raise
    except (msgspec.ValidationError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise SnapshotError(f"the snapshot is damaged at {where}: {error}") from None


def _store_symbol(name: str, store: Store, desk: Desk, places: Places) -> StoredSymbol:
    index = store.indexes[name]
    record = take(store.symbols, slice(index, index + 1))
    symbol = record[0]
    symbol["queue"]["ticks"][symbol["screen"]["held"] :] = 0
    signals, lessons = (store.open_in(book) for book in symbol["books"])
    features = store.profiles.features_of(name)
    return StoredSymbol(
        record=_pack("symbol", record),
        bars=_pack("bar", store.past_of(index)),
        signals=_pack("signal", take(store.memory.signals, signals)),
        lessons=_pack("signal", take(store.memory.signals, lessons)),
        feature_names=list(features),
        features=store.memory.features[signals][:, list(features.values())].tobytes(),
        places={int(tick["seq"]): places[index][tick["seq"]] for tick in undecided_ticks(symbol)},
        models=desk.to_state(index),
    )


def _load_symbol(
    name: str, stored: StoredSymbol, fields: dict[str, list[str]], store: Store, desk: Desk
) -> None:
    index = store.indexes[name]
    _unpack("symbol", stored.record, fields, store.symbols[index : index + 1])
    symbol, bars = store.symbols[index], _unpack("bar", stored.bars, fields)
    _check(symbol, stored)
    if len(bars) != store.bars_needed(index):
        raise ValueError("bars are missing")
    store.set_past(index, bars)

    open_seqs = []
    for number, packed in enumerate((stored.signals, stored.lessons)):
        signals = _unpack("signal", packed, fields)
        signals["room"]["symbol"] = index
        open_seqs.append(signals["entry_seq"].tolist())
        if not len(signals):
            continue
        rows = store.take_signal_rows(len(signals))
        as_words(store.memory.signals)[rows] = as_words(signals)
        store.set_open(symbol["books"][number], rows)
        if number == layout.SIGNALS:
            columns = store.profiles.features_of(name)
            if set(columns) != set(stored.feature_names):
                raise ValueError("its features are not its config's")
            values = np.frombuffer(stored.features, "<f8").reshape(len(rows), len(columns))
            store.memory.features[rows] = np.nan
            order = [columns[feature] for feature in stored.feature_names]
            store.memory.features[rows[:, None], order] = values
    desk.load_state(index, stored.models, *open_seqs)


def _check(symbol: Record, stored: StoredSymbol) -> None:
    """The loop checks no index, so whatever it indexes or loops by must be sound, checksum or not."""
    last, bars, old_bars = (
        symbol["screen"],
        int(symbol["history"]["bars"]),
        int(symbol["volatility"]["old_bars"]),
    )
    lookback = int(symbol["volatility"]["rule"]["lookback_bars"])
    if not (
        0 <= last["held"] <= screen.CONFIRMATIONS
        and all(abs(int(tick["ts"])) < screen.FARTHEST_TIME for tick in [last, *undecided_ticks(symbol)])
        and all(tick["seq"] in stored.places and tick["price"] > 0 for tick in undecided_ticks(symbol))
        and 0 <= old_bars <= bars < 2**62
        and (not lookback or old_bars == max(bars - lookback, 0))
        and (symbol["rule"]["books"] > layout.LESSONS or not stored.lessons)
    ):
        raise ValueError("a count or a time is out of range")


def _pack(kind: str, records: Records) -> bytes:
    return as_words(records)[:, list(_stored_words(kind).values())].tobytes()


def _unpack(kind: str, packed: bytes, fields: dict[str, list[str]], into: Records | None = None) -> Records:
    words = _stored_words(kind)
    if sorted(fields[kind]) != sorted(words):
        raise ValueError(f"the fields of a {kind} are not those of format version {VERSION}")
    values = np.frombuffer(packed, "<i8").reshape(-1, len(words))
    records = np.zeros(len(values), _RECORDS[kind]) if into is None else into
    as_words(records)[:, [words[name] for name in fields[kind]]] = values
    return records


@cache
def _stored_words(kind: str) -> dict[str, int]:
    """The dotted name and the position of each word of a record that is state."""

    def names(dtype: np.dtype[Any], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if dtype.subdtype:
            for position in range(dtype.shape[0]):
                yield from names(dtype.base, (*path, str(position)))
        elif dtype.names:
            for name in dtype.names:
                yield from names(dtype[name], (*path, name))
        else:
            yield path

    paths = enumerate(names(_RECORDS[kind], ()))
    return {".".join(path): position for position, path in paths if not {"rule", "room"} & {*path}}
