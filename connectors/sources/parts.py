"""Cuts a reading into parts for jobs, and takes back what they found."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.connectors.sources.memory import of_symbols
from firsttouch.connectors.sources.notes import Notes
from firsttouch.connectors.sources.prices import Prices
from firsttouch.connectors.sources.reading import Reading


def part_of(whole: Reading, inputs: Collection[TickInput], symbols: Collection[str]) -> Reading:
    """It reads these inputs, with the events, adjustments and state of these symbols."""
    carried, zones = whole.carried.only(symbols), of_symbols(whole.context.zones, symbols)
    context = replace(whole.context, notes=Notes(), progress=Counter(), memory=carried.memory, zones=zones)
    trades, quotes = (
        Prices([one.within(context) for one in prices.inputs if one in inputs], prices.chunk_rows)
        for prices in (whole.trades, whole.quotes)
    )
    events = whole.events.take(np.flatnonzero(_are_of(whole.events, symbols)))
    return replace(
        whole,
        trades=trades,
        quotes=quotes,
        events=replace(events, unread=(), skipped={}),
        adjustments=of_symbols(whole.adjustments, symbols),
        factors=of_symbols(whole.factors, symbols),
        context=context,
        carried=carried,
    )


def absorb(whole: Reading, parts: Sequence[Reading], symbols: Collection[str]) -> None:
    """After the parts have read all the prices. What is left to `whole` concerns other symbols, or none."""
    whole.trades.inputs, whole.quotes.inputs = [], []
    whole.events = whole.events.take(np.flatnonzero(~_are_of(whole.events, symbols)))
    whole.carried.absorb([part.carried for part in parts])
    for part in parts:
        whole.trades.absorb(part.trades)
        whole.quotes.absorb(part.quotes)
        whole.quote_check.absorb(part.quote_check)
        whole.columns |= part.columns
        whole.context.notes.absorb(part.context.notes)


def _are_of(batch: SourceBatch, symbols: Collection[str]) -> NDArray[np.bool_]:
    return np.isin(batch.symbol_codes(), [code for code, name in enumerate(batch.symbols) if name in symbols])
