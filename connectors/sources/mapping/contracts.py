"""Converts sizes in contracts, so that price x size is the money that changed hands."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import distinct
from firsttouch.connectors.sources.notes import Notes
from firsttouch.engine.config.config import Config

Floats = NDArray[np.float64]

_MONTH = r"[FGHJKMNQUVXZ]\d\d"
_FEED = r"-USD-(PERP|\d\d[A-Z]\d\d?)"
"""How cryptofeed ends the name of a perpetual or a dated future."""
_BINANCE = "binance|binance-delivery"
_OKX = "okx|okex|okex-swap|okex-futures"
_INVERSE = (
    # Exchange, symbol, and what one contract is worth in the quote currency. The first match counts.
    ("bitmex", rf"XBT(USD|EUR|{_MONTH})|BTC{_FEED}", 1),
    ("bybit", rf"[A-Z0-9]+USD({_MONTH})?|[A-Z0-9]+{_FEED}", 1),
    ("deribit", rf"(BTC|ETH)(-PERPETUAL|-\d\d?[A-Z]{{3}}\d\d|{_FEED})", 1),
    ("kraken-futures|cryptofacilities", r"(PI|FI)_[A-Z]+USD(_\d{6})?|[A-Z]+-USD-\d\d[A-Z]\d\d?", 1),
    # Those in BUSD are linear. BNBUSD is BNB in USD.
    (_BINANCE, r"(BTC|ETH)BUSD_\w+", 0),
    (_BINANCE, rf"BTC(USD_(PERP|\d{{6}})|{_FEED})", 100),
    (_BINANCE, rf"[A-Z0-9]+(USD_(PERP|\d{{6}})|{_FEED})", 10),
    (_OKX, rf"BTC(-USD-(SWAP|\d{{6}})|{_FEED})", 100),
    (_OKX, rf"[A-Z0-9]+(-USD-(SWAP|\d{{6}})|{_FEED})", 10),
)


@lru_cache(maxsize=2**14)
def face_value(exchange: str, symbol: str) -> float:
    """What one contract is worth if it is certainly inverse, else 0."""
    exchange = exchange.strip().lower().replace("_", "-")
    for exchanges, pattern, value in _INVERSE:
        if exchange in exchanges.split("|") and re.fullmatch(pattern, symbol):
            return value
    return 0


class ContractSizes:
    """Converts sizes that count contracts into units of the underlying.

    It leaves alone what `ticks.multiplier` and `ticks.inverse` cover, since the engine applies those.
    """

    def __init__(self, source: str, config: Config | None, notes: Notes) -> None:
        self._source, self._config, self._notes = source, config, notes

    def sizes(
        self,
        symbols: Sequence[str],
        codes: NDArray[np.integer[Any]] | None,
        columns: Mapping[str, Floats],
        notional: Floats | None,
        exchanges: pa.Array | None,
    ) -> Floats:
        price, size = columns["price"], columns["size"]
        venues, venue_codes = ([self._source], None) if exchanges is None else distinct(exchanges)
        symbol_codes = np.int64(0) if codes is None else codes.astype(np.int64)
        pairs = symbol_codes * len(venues) + (0 if venue_codes is None else venue_codes)
        different, which = (
            (np.arange(len(symbols)), pairs) if venue_codes is None else np.unique(pairs, return_inverse=True)
        )
        named = [(venues[pair % len(venues)], symbols[pair // len(venues)]) for pair in different.tolist()]
        face = np.array([face_value(venue, symbol) for venue, symbol in named])
        if notional is None and not face.any():
            return size

        settings = [(self._config or _defaults()).for_symbol(symbol).ticks for _, symbol in named]
        told_inverse = np.array([ticks.inverse for ticks in settings])[which]
        told_multiplier = np.array([ticks.multiplier != 1 for ticks in settings])[which]
        inverse = face[which] > 0
        with np.errstate(all="ignore"):
            worth = np.where(inverse, size * np.where(told_multiplier, 1, face[which]), np.nan)
            if notional is not None:
                differs = ~np.isclose(notional, price * size, rtol=1e-6, atol=0) & (notional > 0)
                worth = np.where(differs & ~inverse & ~told_multiplier & ~told_inverse, notional, worth)
            units = worth / price
            # Round up where division fell short, so that 1,000 contracts still reach a threshold of 1,000.
            units = np.where(units * price < worth, np.nextafter(units, np.inf), units)
        converted = np.isfinite(units) & (price > 0) & ~told_inverse
        for code in np.unique(np.broadcast_to(symbol_codes, size.shape)[converted]).tolist():
            self._notes.add(
                "Sizes of {} count contracts (inverse or with a multiplier), and were turned into "
                "units of the underlying so that dollar volume is right.",
                symbols[code],
            )
        return np.where(converted, units, np.where(inverse & told_inverse, worth, size))


@lru_cache(maxsize=1)
def _defaults() -> Config:
    return Config()
