"""Version 1 to 2: each symbol's packed records become tables of named columns."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

# Version 1 did not store types. These are the last parts of the names of its floats.
_FLOATS = re.compile(
    r"(.*\.)?(price|size|change|\w+_move|other_moves|open|high|low|close|log_close|(buy_)?volume|value"
    r"|(expected_)?(counter)?flow|threshold|decay|total|largest|pace|at_open|expected_ticks|mean|variance"
    r"|(\w+_)?weights|rise|fall|dispersion|rises|coverage|part_share|hit_rate|net_return|\w+_price|confidence"
    r"|target|score|probability|bet_size|base_rate|upper|lower)|.*\.volatile"
)
_REASONS = ("bad_price", "bad_size", "bad_time", "late", "future", "spike", "behind_group")
_UNIQUENESS = {"samples": "samples", "whole_shares": "whole", "part_share": "fraction"}
_RESULTS = ("wins", "net_return", "sign_reward", "hit_rate")
_SYMBOL_NAMES = {
    "screen.ts": "clock.ts",
    "queue.now": "clock.known_ts",
    "screen.arrived": "screen.ticks_seen",
    "screen.held": "queue.held",
    "screen.moves_seen": "first_moves.count",
    "queue.largest_move": "first_moves.largest",
    "queue.second_move": "first_moves.second_largest",
    "queue.other_moves": "first_moves.sum_of_others",
    "queue.first.call": "queue.first.primary_side",
    "primary.call": "primary.external_side",
    **{f"counts.rejected.{number}": f"counts.rejected.{name}" for number, name in enumerate(_REASONS)},
    **{f"books.0.{name}": f"results.{name}" for name in _RESULTS},
    **{
        f"books.0.outcomes.{number}": f"results.labels.{name}"
        for number, name in enumerate(("profit_take", "stop_loss", "vertical"))
    },
    **{
        f"books.{number}.{old}": f"trackers.{tracker}.uniqueness.{new}"
        for number, tracker in enumerate(("signals", "primary_labels"))
        for old, new in _UNIQUENESS.items()
    },
}
_SIGNAL_NAMES = {old: f"uniqueness_at_entry.{new}" for old, new in _UNIQUENESS.items()}
_TICK_NAMES = {
    "seq": "seq",
    "ts": "ts",
    "price": "price",
    "size": "size",
    "side": "side",
    "call": "primary_side",
}


def from_version_1(body: dict[str, Any]) -> dict[str, Any]:
    fields, symbols = body["fields"], body["symbols"]

    def unpacked(part: str, kind: str, names: dict[str, str]) -> Columns:
        return _unpack([symbol[part] for symbol in symbols.values()], fields[kind], names)

    records = unpacked("record", "symbol", _SYMBOL_NAMES)
    records["clock.started"] = (records["screen.price"] > 0).astype("<i8")
    signals = unpacked("signals", "signal", _SIGNAL_NAMES)
    tables = {
        # What is left of `books` are the results of the primary's labels, which nothing ever read.
        "symbols": {
            name: one for name, one in records.items() if not name.startswith(("books.", "queue.ticks."))
        },
        "markets": _unpack(list(body["markets"].values()), fields["market"], {}),
        "bars": unpacked("bars", "bar", {}),
        "held_ticks": _held_ticks(records),
        "signals": signals,
        "features": _features(list(symbols.values()), signals["owner"]),
        "primary_labels": unpacked("lessons", "signal", _SIGNAL_NAMES),
    }
    return {
        "config": body["config"],
        "symbols": list(symbols),
        "groups": list(body["markets"]),
        "tables": {
            table: {name: {"type": one.dtype.str, "values": one.tobytes()} for name, one in columns.items()}
            for table, columns in tables.items()
        },
        "places": {name: symbol["places"] for name, symbol in symbols.items()},
        "models": {name: _models(symbol["models"]) for name, symbol in symbols.items()},
    }


def _unpack(packed: list[bytes], fields: list[str], new_names: dict[str, str]) -> Columns:
    words = np.frombuffer(b"".join(packed), "<i8").reshape(-1, len(fields)).T
    counts = [len(own) // (8 * len(fields)) for own in packed]
    return {"owner": np.repeat(np.arange(len(packed), dtype="<i8"), counts)} | {
        new_names.get(name, name): column.view("<f8" if _FLOATS.fullmatch(name) else "<i8")
        for name, column in zip(fields, words, strict=True)
    }


def _held_ticks(records: Columns) -> Columns:
    owners, positions = np.nonzero(np.arange(4) < records["queue.held"][:, None])
    return {"owner": owners.astype("<i8")} | {
        new: np.stack([records[f"queue.ticks.{position}.{old}"] for position in range(4)])[positions, owners]
        for old, new in _TICK_NAMES.items()
    }


def _features(symbols: list[dict[str, Any]], owners: NDArray[Any]) -> Columns:
    columns: Columns = {}
    for owner, symbol in enumerate(symbols):
        names, rows = symbol["feature_names"], slice(*np.searchsorted(owners, [owner, owner + 1]))
        values = np.frombuffer(symbol["features"], "<f8").reshape(rows.stop - rows.start, len(names))
        for name, column in zip(names, values.T, strict=True):
            if name not in columns:
                columns[name] = np.full(len(owners), np.nan, "<f8")
            columns[name][rows] = column
    return columns


def _models(models: dict[str, Any]) -> dict[str, Any]:
    for model, old, new in (("meta", "tally", "totals"), ("primary", "lessons", "labels_learned")):
        if model in models:
            models[model][new] = models[model].pop(old)
    return models
