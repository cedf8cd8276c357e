"""The given events that wait for their entry price, as a list in time order through their signals' rows."""

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import INT, Record, Records, RecordType, unstored

MOST_WAITING = 10_000

WAITING_EVENTS = RecordType(transient=unstored(first=INT, last=INT, count=INT))


@hot
def next_ts(waiting: Record, signals: Records) -> int:
    return int(signals[waiting.transient.first].event.ts) if waiting.transient.count else NEVER


@compiled
def add(waiting: Record, signals: Records, row: int) -> None:
    """After any others of the same time."""
    own, ts = waiting.transient, signals[row].event.ts
    if ts < next_ts(waiting, signals):
        signals[row].transient.next_waiting, own.first = own.first, row
        own.last = own.last if own.count else row
    elif ts >= signals[own.last].event.ts:
        signals[own.last].transient.next_waiting = row
        own.last = row
    else:
        before = signals[own.first].transient
        while signals[before.next_waiting].event.ts <= ts:
            before = signals[before.next_waiting].transient
        signals[row].transient.next_waiting, before.next_waiting = before.next_waiting, row
    own.count += 1
    signals[row].transient.awaits_price = True


@compiled
def pop(waiting: Record, signals: Records) -> int:
    own, row = waiting.transient, waiting.transient.first
    own.first, own.count = signals[row].transient.next_waiting, own.count - 1
    signals[row].transient.awaits_price = False
    return int(row)
