"""A run's bars and bets as arrays, in prices that have no jump at a split or a roll."""

from typing import NamedTuple, Self

from firsttouch.analysis.adjusted import adjusted, adjusted_labels
from firsttouch.analysis.arrays import BAR_COLUMNS, LABEL_COLUMNS, SIGNAL_COLUMNS, TableArray, table_array
from firsttouch.results.reader import ResultReader


class RunArrays(NamedTuple):
    """The rows of some symbols, in the order of their tables. `labels` include those that a break ended."""

    bars: TableArray
    labels: TableArray
    unresolved: TableArray
    positions: TableArray
    of_candles: list[bool]
    """For each symbol, whether its input was candles."""

    @classmethod
    def read(cls, results: ResultReader, symbols: list[str]) -> Self:
        def rows_of(name: str, columns: list[str]) -> TableArray:
            rows = table_array(results.table(name, columns), symbols)
            return rows if (wanted := rows["symbol"] >= 0).all() else rows[wanted]

        bars = adjusted(rows_of("bars", BAR_COLUMNS))
        return cls(
            bars,
            adjusted_labels(rows_of("labels", LABEL_COLUMNS), bars),
            adjusted(rows_of("open", SIGNAL_COLUMNS)),
            rows_of("positions", ["symbol", "ts", "position"]),
            [bool(results.run["symbols"].get(symbol, {}).get("candles")) for symbol in symbols],
        )
