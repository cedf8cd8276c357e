"""`ft.equity` and `ft.equity_stats`: the equity curves of a result or an output folder."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from firsttouch.analysis import equity_stats as statistics
from firsttouch.analysis.arrays import by_symbol
from firsttouch.analysis.equity import Equity, symbol_equity, together
from firsttouch.engine.config.config import Config
from firsttouch.results.reader import ResultReader, ResultSource, chosen_symbols
from firsttouch.results.run_arrays import RunArrays

if TYPE_CHECKING:
    import pandas as pd


def equity(source: ResultSource, *, symbols: str | Iterable[str] | None = None) -> "pd.DataFrame":
    """The profit so far at each bar close, after fills and costs, indexed by time.

    `primary` takes every signal at size 1, and `model` follows the positions table. Each symbol has one unit
    of capital, and their curves are added. The last row is after any position still held has been closed.

    >>> import firsttouch as ft
    >>> from firsttouch.replay_data import SAMPLE
    >>> list(equity(ft.replay(SAMPLE)))
    ['primary', 'model']
    """
    import pandas as pd

    found = _of_symbols(source, symbols)
    index = pd.DatetimeIndex(found.primary.ts.view("datetime64[ns]"), tz="UTC", name="ts")
    return pd.DataFrame({name: curve.equity for name, curve in found._asdict().items()}, index=index)


def equity_stats(
    source: ResultSource, *, symbols: str | Iterable[str] | None = None, period: str | None = None
) -> "pd.DataFrame":
    """A row of figures for each curve of `equity`.

    Sharpe ratios are for one `period`, such as "1d", and are not annualised. By default that is the longest
    of 1d, 1h, 10min, 1min, 10s and 1s of which the run has 30.

    >>> import firsttouch as ft
    >>> from firsttouch.replay_data import SAMPLE
    >>> list(equity_stats(ft.replay(SAMPLE)))
    ['total_return', 'sharpe', 'probabilistic_sharpe', 'max_drawdown', 'turnover', 'period', 'periods']
    """
    import pandas as pd

    if period is not None:
        statistics.require_period(period)
    rows = [statistics.equity_stats(curve, period) for curve in _of_symbols(source, symbols)]
    return pd.DataFrame(rows, index=list(Equity._fields))


def equity_by_symbol(rows: RunArrays, symbols: list[str], config: Config) -> list[Equity]:
    tables = (
        by_symbol(table, len(symbols)) for table in (rows.bars, rows.labels, rows.unresolved, rows.positions)
    )
    return [
        symbol_equity(bars, labels, unresolved, positions, config.for_symbol(symbol), of_candles=of_candles)
        for symbol, of_candles, bars, labels, unresolved, positions in zip(
            symbols, rows.of_candles, *tables, strict=True
        )
    ]


def _of_symbols(source: ResultSource, symbols: str | Iterable[str] | None) -> Equity:
    results = ResultReader(source)
    known = results.table("bars", ["symbol"])["symbol"].unique().to_pylist()
    chosen = chosen_symbols(symbols, known, "bars")
    config = Config.from_dict(results.run["config"])
    return together(equity_by_symbol(RunArrays.read(results, chosen), chosen, config))
