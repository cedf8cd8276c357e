"""Keeps apart the markets that use one symbol, such as an exchange's spot and its futures."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.cells.arrays import distinct
from firsttouch.connectors.sources.cells.symbols import cleaned
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, MAX_SYMBOLS, NO_SYMBOL

_CRYPTO_EXCHANGE = re.compile(
    "binance|bybit|okx|okex|coinbase|kraken|bitmex|deribit|bitfinex|bitstamp|kucoin|huobi|htx|gate|bitget"
    "|mexc|gemini|upbit|hyperliquid|dydx"
)
_SAME_MARKET = {"binance-delivery": "binance-futures"}


def name_by_venue(
    batch: SourceBatch, cells: pa.Array | None, layout: Layout, context: ReadContext
) -> SourceBatch:
    """The batch with SYMBOL@venue for each symbol's later venues, or for all if the user chose the column."""
    texts, codes = ([layout.venue], None) if cells is None else distinct(cells)
    is_chosen, first = "venue" in layout.columns, context.memory.venues
    venues = [cleaned(text) if is_chosen else market_of(text, is_sure=layout.contracts) for text in texts]
    if not any(venues) or not len(batch):
        return batch
    if codes is None and batch.codes is None:
        pairs, which = np.zeros(1, np.int64), None
    else:
        keys = batch.symbol_codes().astype(np.int64) * len(venues) + (0 if codes is None else codes)
        # Hashing keeps the order of arrival, which decides whose the plain name is.
        encoded = pa.array(keys).dictionary_encode()
        pairs, which = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    names = []
    for pair in pairs.tolist():
        symbol, venue = batch.symbols[pair // len(venues)], venues[pair % len(venues)]
        if venue and not is_chosen and len(first) < MAX_SYMBOLS:
            first.setdefault(symbol, venue)
        if not venue or symbol == NO_SYMBOL or (not is_chosen and first.get(symbol, venue) == venue):
            names.append(symbol)
            continue
        names.append(f"{symbol[: MAX_SYMBOL_LENGTH - 41]}@{venue[:40]}")
        if not is_chosen:
            context.notes.add(
                "One symbol came from several venues, which were kept apart: {} "
                "(--columns venue=none merges them).",
                f"{names[-1]} beside {symbol} of {first[symbol]}",
            )
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    renumbered = None if which is None else np.array([numbers[name] for name in names], np.int32)[which]
    return replace(batch, symbols=list(numbers), codes=renumbered)


@lru_cache(maxsize=1024)
def market_of(exchange: str, *, is_sure: bool) -> str:
    """Each crypto exchange is a market of its own. A stock's exchanges are one market, which has no name."""
    name = cleaned(exchange[:40]).lower().replace("_", "-")
    return _SAME_MARKET.get(name, name) if is_sure or _CRYPTO_EXCHANGE.match(name) else ""
