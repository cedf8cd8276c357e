"""Reads ticks from files, tables and vendors' messages.

`formats` splits bytes into cells, `layouts` says which column means what, and `mapping` turns the cells into
ticks with the parsers in `cells`. `ordering` and `duplicates` then work on whole batches. `inputs` joins
these steps for files and tables, and `messages` for Kafka. `stream` opens a run's inputs,
`matching` pairs their symbols, and `reading` puts quotes, events and adjustments among the trades.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
    from firsttouch.connectors.sources.formats.tables import table_to_batch
    from firsttouch.connectors.sources.options import ReadOptions
    from firsttouch.connectors.sources.stream import TickStream, open_ticks

__all__ = ["ReadOptions", "TickStream", "TradeIds", "open_ticks", "table_to_batch"]

# Imported on first use, so that --help can list the vendors without loading pandas.
_MODULES = {
    "ReadOptions": "options",
    "TickStream": "stream",
    "TradeIds": "duplicates.trade_ids",
    "open_ticks": "stream",
    "table_to_batch": "formats.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
