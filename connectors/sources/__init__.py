"""Reads ticks from files, tables and vendors' messages, through one mapping layer."""

from firsttouch.connectors.sources.duplicates.trade_ids import TradeIds
from firsttouch.connectors.sources.formats.tables import table_to_batch
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.connectors.sources.stream import TickStream, open_ticks

__all__ = ["ReadOptions", "TickStream", "TradeIds", "open_ticks", "table_to_batch"]
