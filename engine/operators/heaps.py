"""Min-heaps of slot numbers, stored in a tracker's slots: entry i of each heap lies in slot i."""

from firsttouch.engine.config.durations import NEVER
from firsttouch.engine.operators.compiled import compiled, hot
from firsttouch.engine.operators.record import Record, Records


@compiled
def push(tracker: Record, slots: Records, heap: int, key: int, item: int) -> None:
    position = tracker.transient.heap_sizes[heap]
    tracker.transient.heap_sizes[heap] += 1
    while position > 0:
        parent = (position - 1) // 2
        if slots[parent].keys[heap] <= key:
            break
        slots[position].keys[heap], slots[position].items[heap] = (
            slots[parent].keys[heap],
            slots[parent].items[heap],
        )
        position = parent
    slots[position].keys[heap], slots[position].items[heap] = key, item


@compiled
def pop(tracker: Record, slots: Records, heap: int) -> int:
    """Removes and returns the item with the least key."""
    least = slots[0].items[heap]
    tracker.transient.heap_sizes[heap] -= 1
    size = tracker.transient.heap_sizes[heap]
    key, item = slots[size].keys[heap], slots[size].items[heap]
    position = 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        if child + 1 < size and slots[child + 1].keys[heap] < slots[child].keys[heap]:
            child += 1
        if key <= slots[child].keys[heap]:
            break
        slots[position].keys[heap], slots[position].items[heap] = (
            slots[child].keys[heap],
            slots[child].items[heap],
        )
        position = child
    slots[position].keys[heap], slots[position].items[heap] = key, item
    return int(least)


@hot
def least_key(tracker: Record, slots: Records, heap: int) -> int:
    return int(slots[0].keys[heap]) if tracker.transient.heap_sizes[heap] else NEVER
