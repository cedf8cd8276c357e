"""Copies an engine's memory and models into a snapshot's contents, and back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.changes import meta_changes
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import SnapshotError
from firsttouch.engine.kernel.memory import Memory
from firsttouch.engine.kernel.records import SIGNALS, SYMBOL, TRACKERS
from firsttouch.engine.models.memory import ModelMemory
from firsttouch.engine.operators import barriers, clocks, orders, own_columns, sessions
from firsttouch.engine.operators.adjustments import MOST_PENDING
from firsttouch.engine.operators.barriers import BARRIERS
from firsttouch.engine.operators.history import PAST_BAR
from firsttouch.engine.operators.market import MARKET
from firsttouch.engine.operators.record import Record, Records, RecordType, as_words, take
from firsttouch.engine.operators.signals import EVENT, SIGNAL
from firsttouch.engine.operators.tick_queue import CAPACITY, ROW, undecided_rows
from firsttouch.engine.operators.waiting_events import MOST_WAITING
from firsttouch.engine.snapshot import schedules
from firsttouch.engine.snapshot.columns import StoredColumn, StoredTable, rows_by_owner, to_records, to_table
from firsttouch.engine.snapshot.format import MALFORMED, Contents
from firsttouch.engine.snapshot.models import (
    check_running_bets,
    load_model,
    load_symbol,
    save_model,
    save_symbol,
)
from firsttouch.engine.tables import SIGNAL_TEXTS
from firsttouch.engine.ticks import Place


def save(memory: Memory, models: ModelMemory, groups: Iterable[str] | None) -> Contents:
    """The state of these groups, or with None of all."""
    config, arrays = memory.config, memory.arrays
    wanted = None if groups is None else set(groups)
    names = [name for name in sorted(memory.indexes) if wanted is None or config.group_of(name) in wanted]
    group_names = sorted({config.group_of(name) for name in names if config.is_grouped(name)})
    indexes = [memory.indexes[name] for name in names]
    symbols = [memory.symbols[index] for index in indexes]

    tables = {
        "symbols": to_table(SYMBOL, [arrays.symbols[index : index + 1] for index in indexes]),
        "markets": to_table(MARKET, [arrays.markets[memory.markets[name] :][:1] for name in group_names]),
        "bars": to_table(PAST_BAR, [memory.past_bars(index) for index in indexes]),
        "held_ticks": to_table(
            ROW, [arrays.held[index, : memory.symbols[index]["queue"]["held"]] for index in indexes]
        ),
    }
    if memory.symbols["trackers"]["params"]["trails"].any():
        barriers.prepare_snapshot(memory.symbols, SIGNALS, arrays.slots, arrays.signals)
    rows = {
        name: [memory.unlabelled_rows(index, number) for index in indexes]
        for number, name in enumerate(TRACKERS)
    }
    tables |= {name: to_table(SIGNAL, [take(arrays.signals, own) for own in rows[name]]) for name in TRACKERS}
    waiting = [memory.waiting_event_rows(index) for index in indexes]
    tables["waiting_events"] = to_table(EVENT, [arrays.signals["event"][own] for own in waiting])
    described = _joined([*rows["signals"], *waiting])
    tables["features"] = _named(memory.templates.feature_names, arrays.features[described])
    own_values = [arrays.own_values[index, _own_value_rows(memory, index)] for index in indexes]

    places = {
        name: {
            int(tick["seq"]): memory.places[index][tick["seq"]]
            for tick in undecided_rows(symbol, arrays.held[index])
        }
        for name, index, symbol in zip(names, indexes, symbols, strict=True)
    }
    states = {name: save_symbol(models, memory.indexes[name], arrays.signals) for name in names}
    return Contents(
        config.to_dict(),
        names,
        group_names,
        tables,
        places,
        states,
        schedules.save(memory, indexes),
        pools={name: save_model(models, models.pools[name]) for name in group_names if name in models.pools},
        texts={name: memory.signal_objects.get(name, described) for name in SIGNAL_TEXTS},
        event_places=memory.signal_objects.get("place", _joined(waiting)),
        own_values=_named(memory.templates.own_columns, np.concatenate(own_values)) if indexes else {},
    )


def load(contents: Contents, stored: Config, memory: Memory, models: ModelMemory) -> None:
    """Adds the snapshot's symbols to an engine that has none of them. `stored` is the config that made it."""
    config, names, tables = memory.config, contents.symbols, contents.tables
    memory.register(names)
    with _damage_at("its tables"):
        groups = sorted({config.group_of(name) for name in names if config.is_grouped(name)})
        if contents.groups != groups or len(set(names)) < len(names):
            raise ValueError("its symbols and groups are not its config's")
        indexes = [memory.indexes[name] for name in names]
        _overwrite(memory.arrays.symbols, indexes, SYMBOL, tables["symbols"])
        _overwrite(
            memory.arrays.markets, [memory.markets[name] for name in groups], MARKET, tables["markets"]
        )
        if not all(
            0 <= group["moved_by"] < group["transient"]["members"]
            for group in memory.arrays.markets[: len(memory.markets)]
        ):
            raise ValueError("a group names a member that it does not have")
        schedules.load(contents.schedules, memory, indexes)
        kinds = {"bars": PAST_BAR, "held_ticks": ROW, "waiting_events": EVENT} | dict.fromkeys(
            TRACKERS, SIGNAL
        )
        records = {name: to_records(kind, tables[name]) for name, kind in kinds.items()}
        rows = {name: rows_by_owner(tables[name], len(names)) for name in kinds}

        changes = meta_changes(config, stored, names)
        for pool, member in {config.pool_of(name): name for name in names}.items():
            if pool in contents.pools:
                model = models.meta_model_for(memory.indexes[member])
                load_model(models, model, contents.pools[pool], changes[member])

    signal_rows, event_rows = [], []
    for owner, (name, index) in enumerate(zip(names, indexes, strict=True)):
        own = {table: records[table][rows[table][owner]] for table in kinds}
        with _damage_at(name):
            _load_ticks(memory, index, own["held_ticks"], contents.places[name])
            _load_bars(memory, index, own["bars"])
            opened = [_load_signals(memory, index, n, own[table]) for n, table in enumerate(TRACKERS)]
            signal_rows.append(opened[SIGNALS])
            event_rows.append(_load_waiting_events(memory, index, own["waiting_events"]))
            load_symbol(models, index, contents.models[name], changes[name], memory.arrays.signals, opened)
    with _damage_at("its models"):
        check_running_bets(models)
    with _damage_at("its features"):
        _load_features_and_texts(contents, memory, _joined(signal_rows), _joined(event_rows))
        _load_own_values(contents.own_values, memory, indexes)


def _joined(rows: Iterable[NDArray[np.int64]]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(0, np.int64), *rows])


def _named(names: Iterable[str], values: NDArray[np.float64]) -> StoredTable:
    return dict(zip(names, map(StoredColumn.of, values.T), strict=True))


def _own_value_rows(memory: Memory, index: int) -> list[int]:
    return [*range(memory.symbols[index]["queue"]["held"]), own_columns.LAST_KNOWN]


def _load_features_and_texts(
    contents: Contents, memory: Memory, signals: NDArray[np.int64], events: NDArray[np.int64]
) -> None:
    rows, stored = _joined([signals, events]), contents.tables["features"]
    owners = {memory.names[index] for index in memory.arrays.signals["transient"]["symbol"][rows].tolist()}
    for name, column in {pair for owner in owners for pair in memory.templates.features_of(owner).items()}:
        memory.arrays.features[rows, column] = stored[name].to_array().reshape(len(rows))
    for name in SIGNAL_TEXTS:
        if any(texts := contents.texts.get(name, ())):
            memory.signal_objects.set(name, rows, np.array(texts, object).reshape(len(rows)))
    for row, place in zip(events.tolist(), contents.event_places, strict=True):
        memory.signal_objects.set("place", row, place)


def _load_own_values(stored: StoredTable, memory: Memory, indexes: list[int]) -> None:
    places = [(index, row) for index in indexes for row in _own_value_rows(memory, index)] if stored else []
    for column, name in enumerate(memory.templates.own_columns):
        if name in stored:
            memory.arrays.own_values[*np.array(places).T, column] = stored[name].to_array()


@contextmanager
def _damage_at(where: str) -> Iterator[None]:
    try:
        yield
    except SnapshotError:
        raise
    except MALFORMED as error:
        raise SnapshotError(f"the snapshot is damaged at {where}: {error}") from None


def _overwrite(array: Records, indexes: list[int], kind: RecordType, table: StoredTable) -> None:
    rows = np.array(indexes, np.int64)
    as_words(array)[rows] = as_words(to_records(kind, table, into=take(array, rows)))


# The loop checks no index, so these check whatever it indexes or loops by, even under a good checksum.


def _load_ticks(memory: Memory, index: int, held: Records, places: dict[int, Place]) -> None:
    symbol: Record = memory.symbols[index]
    if not symbol["queue"]["held"] == len(held) < CAPACITY:
        raise ValueError("the number of held ticks is wrong")
    memory.arrays.held[index, : len(held)] = held
    undecided = undecided_rows(symbol, held)
    if not all(clocks.is_in_range(int(one["ts"])) for one in (symbol["clock"], *undecided)):
        raise ValueError("a time is out of range")
    if not all(tick["seq"] in places and (tick["price"] > 0 or tick["seq"] < 0) for tick in undecided):
        raise ValueError("a held tick has no place or no price")
    if not 0 <= symbol["adjustments"]["count"] <= MOST_PENDING:
        raise ValueError("the number of adjustments is out of range")
    memory.places[index] = places
    if symbol["session"]["params"]["schedule"] != sessions.NO_SCHEDULE:
        # A held tick can lie past the stored days.
        for ts in held["ts"].tolist():
            memory.extend_schedule(index, ts)


def _load_bars(memory: Memory, index: int, bars: Records) -> None:
    symbol = memory.symbols[index]
    count, old_bars = int(symbol["history"]["bars"]), int(symbol["volatility"]["old_bars"])
    lookback = int(symbol["volatility"]["params"]["lookback_bars"])
    if not 0 <= old_bars <= count < 2**62 or (lookback and old_bars != max(count - lookback, 0)):
        raise ValueError("a count of bars is out of range")
    if len(bars) != memory.bars_needed(index):
        raise ValueError("bars are missing")
    memory.set_past_bars(index, bars)


def _load_signals(memory: Memory, index: int, tracker: int, signals: Records) -> NDArray[np.int64]:
    """Returns their rows in memory."""
    rows = memory.take_signal_rows(len(signals))
    if len(signals):
        if tracker >= memory.symbols[index]["params"]["trackers"]:
            raise ValueError("it has open barriers that its config does not make")
        _check_orders(signals)
        signals["transient"]["symbol"] = index
        as_words(memory.arrays.signals)[rows] = as_words(signals)
        memory.arrays.features[rows] = np.nan
        memory.set_unlabelled_rows(index, tracker, rows)
    return rows


def _check_orders(signals: Records) -> None:
    limits = [
        (signals["ending"]["barrier"], len(BARRIERS)),
        (signals["entry_order"]["status"], orders.FILLED + 1),
        (signals["exit_order"]["status"], orders.FILLED),
        *((signals[order]["kind"], len(orders.FILL_KINDS)) for order in ("entry_order", "exit_order")),
    ]
    if not all(0 <= values.min() <= values.max() < limit for values, limit in limits):
        raise ValueError("an order or a barrier is out of range")
    if not (np.abs(signals["side"] * signals["bet_size"]) <= 1).all():
        raise ValueError("a side or a size is out of range")


def _load_waiting_events(memory: Memory, index: int, events: Records) -> NDArray[np.int64]:
    """Returns their rows in memory."""
    rows = memory.take_signal_rows(len(events))
    if len(events):
        times = events["ts"].tolist()
        if len(events) > MOST_WAITING or times != sorted(times) or not all(map(clocks.is_in_range, times)):
            raise ValueError("its waiting events are too many, or out of order")
        memory.arrays.signals["event"][rows] = events
        memory.arrays.features[rows] = np.nan
        memory.set_waiting_event_rows(index, rows)
    return rows
