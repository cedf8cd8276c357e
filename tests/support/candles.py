"""Synthetic candles, and the rows that the readers make of candles and events."""

import numpy as np
import pandas as pd

from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.engine.ticks import ROW_KINDS


def candles(times, seed=0, move=0.01):
    """A random walk at these times, with yfinance's names."""
    random = np.random.default_rng(seed)
    closes = 100 * np.exp(np.cumsum(random.normal(0, move, len(times))))
    opens = np.append(100, closes[:-1]) * np.exp(random.normal(0, move / 4, len(times)))
    up, down = np.exp(np.abs(random.normal(0, move / 2, (2, len(times)))))
    prices = {"Open": opens, "High": np.maximum(opens, closes) * up, "Low": np.minimum(opens, closes) / down}
    frame = pd.DataFrame(prices | {"Close": closes}, pd.DatetimeIndex(times, name="Date")).round(4)
    return frame.assign(Volume=random.integers(100, 1000, len(times)))


def daily(days=200, seed=0, tz=None):
    return candles(pd.bdate_range("2024-01-05", periods=days, tz=tz), seed)


def rows_of(prices, config=None, events=None, **options):
    """The stream as a frame, with kinds and symbols by name and times in UTC."""
    frames = []
    for batch in open_ticks(prices, ReadOptions.of(**options), config, events=events):
        if len(batch):
            frame = pd.DataFrame({name: np.array(values) for name, values in batch.columns.items()})
            frame["symbol"] = np.array(batch.symbols)[batch.symbol_codes()]
            frame["kind"] = [ROW_KINDS[code].name for code in batch.column("kind")]
            for name in {"ts", "end"} & set(frame):
                frame[name] = pd.DatetimeIndex(batch.columns[name].view("M8[ns]"), tz="UTC")
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def utc(*texts):
    return [pd.Timestamp(text, tz="UTC") for text in texts]
