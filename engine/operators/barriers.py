"""A book of one symbol's open barriers, which finds those that a tick touches or outlives.

Signals take slots in entry order, which is also the order of their deadlines. Two heaps give the nearest
upper and lower level, so the work for a tick does not grow with the number of open signals.
"""

import math

from firsttouch.engine.config.durations import parse_span
from firsttouch.engine.config.settings import Barriers
from firsttouch.engine.operators import heaps
from firsttouch.engine.operators.compiled import FLOAT, INT, NEVER, Record, Records, compiled, inlined, record

BARRIERS = ("profit_take", "stop_loss", "vertical")
PROFIT_TAKE, STOP_LOSS, VERTICAL, EXPIRED_EARLIER, OPEN = range(5)
SIGN, ZERO, BAND = range(3)
# Lower levels are negated, so that the nearest is the least. DUE puts a tick's labels in entry order.
UPPER, LOWER, DUE = range(3)

SIGNAL = record(
    room=record(symbol=INT, row=INT, labels_before=INT),
    entry_seq=INT,
    entry_ts=INT,
    entry_price=FLOAT,
    signal_ts=INT,
    side=INT,
    confidence=FLOAT,
    target=FLOAT,
    profit_price=FLOAT,
    stop_price=FLOAT,
    volatile=INT,
    score=FLOAT,
    probability=FLOAT,
    bet_size=FLOAT,
    base_rate=FLOAT,
    trusted=INT,
    upper=FLOAT,
    lower=FLOAT,
    # A bar count or a time.
    deadline=INT,
    # The book's uniqueness sums as they stood at entry.
    samples=INT,
    whole_shares=INT,
    part_share=FLOAT,
)

SLOT = record(signal=INT, outcome=INT, keys=(FLOAT, 3), items=(INT, 3))

BOOK = record(
    rule=record(
        profit_take=FLOAT,
        stop_loss=FLOAT,
        horizon_bars=INT,
        horizon_ns=INT,
        on_ticks=INT,
        vertical_label=INT,
        cost=FLOAT,
    ),
    room=record(start=INT, capacity=INT, used=INT, oldest=INT, open=INT, untidy=INT, heap_sizes=(INT, 3)),
    # The sum of 1 / open signals over all bar closes, split so that it never loses precision.
    samples=INT,
    whole_shares=INT,
    part_share=FLOAT,
    hit_rate=FLOAT,
    outcomes=(INT, len(BARRIERS)),
    wins=INT,
    net_return=FLOAT,
    sign_reward=INT,
)


def configure(book: Record, settings: Barriers, cost_bps: float, *, sided: bool) -> None:
    """Without a side there is no profit or loss to tell apart, so both barriers stand at one distance."""
    either = settings.profit_take or settings.stop_loss
    book["rule"] = (
        *((settings.profit_take, settings.stop_loss) if sided else (either, either)),
        *parse_span(settings.horizon),
        settings.path == "ticks",
        {"sign": SIGN, "zero": ZERO, "band": BAND}[settings.vertical_label],
        cost_bps / 10_000,
    )


@inlined
def slots_of(book: Record, all_slots: Records) -> Records:
    return all_slots[book.room.start : book.room.start + book.room.capacity]


@compiled
def enter(book: Record, slots: Records, signals: Records, number: int, bars: int) -> None:
    """Sets the barriers of a signal whose entry, side and target are filled in, and starts to watch them."""
    rule, signal = book.rule, signals[number]
    profit, loss = rule.profit_take * signal.target, rule.stop_loss * signal.target
    signal.profit_price = signal.entry_price * (1 + signal.side * profit) if profit > 0 else math.nan
    signal.stop_price = signal.entry_price * (1 - signal.side * loss) if loss > 0 else math.nan
    signal.upper = _first_touch(signal.entry_price, profit if signal.side > 0 else loss, 1.0)
    signal.lower = _first_touch(signal.entry_price, loss if signal.side > 0 else profit, -1.0)
    signal.deadline = bars + rule.horizon_bars if rule.horizon_bars else signal.entry_ts + rule.horizon_ns
    signal.samples, signal.whole_shares, signal.part_share = book.samples, book.whole_shares, book.part_share
    _take_slot(book, slots, signal, number)
    book.room.open += 1
    book.room.untidy = book.room.used == book.room.capacity


@compiled
def tidy(book: Record, slots: Records, signals: Records) -> None:
    """Closes the gaps that resolved signals have left, and builds the heaps anew."""
    room, used = book.room, book.room.used
    room.used = room.oldest = room.untidy = room.heap_sizes[UPPER] = room.heap_sizes[LOWER] = 0
    for position in range(used):
        if slots[position].outcome == OPEN:
            _take_slot(book, slots, signals[slots[position].signal], slots[position].signal)


@compiled
def mark_touched(book: Record, slots: Records, signals: Records, price: float) -> None:
    for heap, direction in ((UPPER, 1), (LOWER, -1)):
        while book.room.heap_sizes[heap] and slots[0].keys[heap] <= direction * price:
            position = heaps.pop(book, slots, heap)
            if slots[position].outcome == OPEN:
                with_side = signals[slots[position].signal].side == direction
                slots[position].outcome = PROFIT_TAKE if with_side else STOP_LOSS
                heaps.push(book, slots, DUE, float(position), position)


@compiled
def mark_expired(book: Record, slots: Records, signals: Records, reached: int, earlier: bool) -> None:
    """Marks the signals whose deadline is at most `reached`, to end at this tick or the one before."""
    while book.room.oldest < book.room.used:
        position = book.room.oldest
        if slots[position].outcome == OPEN:
            if signals[slots[position].signal].deadline > reached:
                break
            slots[position].outcome = EXPIRED_EARLIER if earlier else VERTICAL
            heaps.push(book, slots, DUE, float(position), position)
        book.room.oldest += 1


@compiled
def nearest(book: Record, slots: Records, signals: Records) -> tuple[float, float, int]:
    """The lowest upper level, the highest lower level and the first time that a tick must be checked at."""
    room = book.room
    if room.open == 0 or not book.rule.on_ticks:
        return math.inf, -math.inf, NEVER
    for heap in (UPPER, LOWER):
        while slots[slots[0].items[heap]].outcome != OPEN:
            heaps.pop(book, slots, heap)
    while slots[room.oldest].outcome != OPEN:
        room.oldest += 1
    due = signals[slots[room.oldest].signal].deadline + 1 if book.rule.horizon_ns else NEVER
    return slots[0].keys[UPPER], -slots[0].keys[LOWER], due


@compiled
def _take_slot(book: Record, slots: Records, signal: Record, number: int) -> None:
    position = book.room.used
    book.room.used += 1
    slots[position].signal, slots[position].outcome = number, OPEN
    heaps.push(book, slots, UPPER, signal.upper, position)
    heaps.push(book, slots, LOWER, -signal.lower, position)


@compiled
def _first_touch(entry: float, gain: float, direction: float) -> float:
    """The nearest price whose gain, as floats compute it, is at least `gain`.

    entry x (1 + gain) can be a few floats off, and on a price grid ticks land right there.
    """
    level = entry * (1 + direction * gain)
    if gain == 0 or not 0 < level < math.inf:
        return direction * math.inf
    margin = direction * 2e-15 * max(entry, level)
    short, beyond = level - margin, level + margin
    while True:
        middle = (short + beyond) / 2
        if not min(short, beyond) < middle < max(short, beyond):
            return beyond
        if direction * (middle / entry - 1) >= gain:
            beyond = middle
        else:
            short = middle
