"""Closes as pandas holds them: a Series, or a frame with a column for each symbol."""

import re
from typing import Any

import pandas as pd

from firsttouch.connectors.sources.formats.two_levels import stacked
from firsttouch.connectors.sources.layouts.common_names import is_known, kind_of_table
from firsttouch.engine.errors import InputError

_TICKER = re.compile(r"[A-Z0-9^][A-Z0-9.^=/:!_ -]*")


def closes_table(prices: Any) -> pd.DataFrame | None:
    """A table with a `close` column, if the prices are such closes."""
    if isinstance(prices, pd.Series):
        levels = [prices.index.get_level_values(level) for level in range(prices.index.nlevels)]
        if all(level.name is None and pd.api.types.is_numeric_dtype(level) for level in levels):
            raise InputError("a Series of closes needs their times as its index")
        closes = _with_named_times(prices.to_frame("close"))
        if prices.index.nlevels > 1 or not _is_ticker(prices.name):
            return closes
        return closes.assign(symbol=pd.Categorical([prices.name]).repeat(len(closes)))
    if not isinstance(prices, pd.DataFrame) or not isinstance(prices.index, pd.DatetimeIndex):
        return None
    names = prices.columns
    if not len(names) or names.nlevels > 1 or not names.is_unique:
        return None
    is_said = str(names.name).lower() in ("ticker", "symbol", "symbols")
    are_tickers = all(map(_is_ticker, names)) and kind_of_table(list(names)) == "trades"
    if (is_said or are_tickers) and all(map(pd.api.types.is_numeric_dtype, prices.dtypes)):
        return stacked({"close": _with_named_times(prices)})
    return None


def _with_named_times(frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(frame.index, pd.PeriodIndex):
        raise InputError("a period is no time; index the closes by when each was known, as with to_timestamp")
    return frame.rename_axis("ts") if frame.index.nlevels == 1 else frame


def _is_ticker(name: object) -> bool:
    """Short names such as C and V are fields, but tickers too."""
    return isinstance(name, str) and bool(_TICKER.fullmatch(name)) and (len(name) < 2 or not is_known(name))
