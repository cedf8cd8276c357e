"""Tables in memory: pandas, Arrow, polars, record arrays and dicts of columns."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import NO_TIME, RawRows, SourceBatch, are_candles
from firsttouch.connectors.sources.cells.arrays import shortened
from firsttouch.connectors.sources.context import ReadContext
from firsttouch.connectors.sources.formats.columnar import SAMPLE_ROWS, places_from, sample_rows
from firsttouch.connectors.sources.formats.two_levels import one_row_a_symbol
from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.connectors.sources.layouts.other_data import OtherData
from firsttouch.connectors.sources.layouts.recognise import recognise
from firsttouch.connectors.sources.layouts.table_head import TableHead, unique_names
from firsttouch.connectors.sources.mapping.mapper import RowMapper
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import nowhere

_CHUNK_ROWS = 2**21
_NO_OPTIONS = ReadOptions()
_END = "a column `end` with the time at which each was complete"


class MemoryTable:
    """Any kind of table in memory, whose columns are converted to Arrow only when they are asked for."""

    def __init__(self, ticks: Any) -> None:
        self._column: Callable[[int], Any]
        if isinstance(ticks, list | tuple) and ticks and isinstance(ticks[0], pd.DataFrame):
            raise InputError("expected one DataFrame, not several; join them with pd.concat")
        if isinstance(ticks, Mapping | list | tuple):
            try:
                ticks = pd.DataFrame(ticks)
            except (ValueError, TypeError) as error:
                raise InputError(f"the ticks do not form a table: {error}") from None
        if type(ticks).__name__ == "LazyFrame":
            ticks = ticks.collect()
        if isinstance(ticks, pd.DataFrame):
            ticks = one_row_a_symbol(ticks) if ticks.columns.nlevels > 1 else ticks
            labels, self._column = _pandas_columns(ticks)
        elif isinstance(ticks, np.ndarray | np.void) and ticks.dtype.names:
            ticks, labels = np.reshape(ticks, -1), list(ticks.dtype.names)
            self._column = lambda index: ticks[labels[index]]
        elif hasattr(ticks, "__arrow_c_stream__") and not isinstance(ticks, pd.Series | pa.ChunkedArray):
            ticks = ticks.to_arrow() if hasattr(ticks, "to_arrow") else pa.table(ticks)
            if not isinstance(ticks, pa.Table):
                raise InputError("expected a table of ticks, not a single column")
            labels, self._column = ticks.column_names, ticks.column
        else:
            raise InputError(
                "expected paths, a DataFrame, an Arrow or polars table or a record array, "
                f"not {type(ticks).__name__}"
            )
        self.names, self.length = unique_names(labels), len(ticks)

    def layout(self, options: ReadOptions) -> Layout:
        return recognise(TableHead(self.names, self._first_rows), options)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        columns = {name: self._column(self.names.index(name)) for name in names}
        for start in range(0, self.length, rows):
            whole = rows >= self.length
            yield (
                start,
                {
                    name: shortened(_to_arrow(own if whole else own[start : start + rows]))
                    for name, own in columns.items()
                },
            )

    def _first_rows(self) -> list[list[str]]:
        return sample_rows(_to_arrow(self._column(index)[:SAMPLE_ROWS]) for index in range(len(self.names)))


def read_table(
    table: MemoryTable,
    context: ReadContext,
    advance: Callable[[float], None],
    rows: int | None,
    name: str | None = None,
) -> Generator[SourceBatch, None, None]:
    if not table.names and not table.length:
        return
    mapper = RowMapper(table.layout(context.options), context)
    rows = rows or _CHUNK_ROWS
    for start, columns in table.chunks(mapper.layout.used_columns(), rows):
        advance(min(1, (start + rows) / table.length))
        yield mapper.map(RawRows(columns, places_from(name, start + 1)))


def table_to_batch(ticks: Any, own_columns: tuple[str, ...] = ()) -> SourceBatch:
    """A table as one batch, in its own order, and with no copy where its columns allow.

    Nothing is inferred from the rows, so that any split of a table gives the same ticks. A whole number in
    `ts` is therefore always nanoseconds.
    """
    table = MemoryTable(ticks)
    if not table.length:
        return SourceBatch.empty()
    options = ReadOptions(own_columns=own_columns) if own_columns else _NO_OPTIONS
    try:
        layout = _layout_by_names(tuple(table.names), own_columns) or table.layout(options)
    except OtherData as error:
        if error.kind != "bars":
            raise
        raise InputError(f'these are candles, so give them a column kind="candle", and {_END}') from None
    [(_, columns)] = table.chunks(layout.used_columns(), table.length)
    context = ReadContext(options, infers=False, exact_ts=True)
    batch = RowMapper(layout, context).map(RawRows(columns, nowhere))
    if (
        layout.other_kinds
        and "end" not in table.names
        and (batch.column("end")[are_candles(batch)] == NO_TIME).any()
    ):
        raise InputError(f"candles need {_END}")
    return batch


@lru_cache(maxsize=64)
def _layout_by_names(names: tuple[str, ...], own_columns: tuple[str, ...]) -> Layout | None:
    """The layout, if the column names alone decide it."""

    def first_rows() -> NoReturn:
        raise LookupError

    try:
        return recognise(TableHead(names, first_rows), ReadOptions(own_columns=own_columns))
    except LookupError:
        return None


def _pandas_columns(frame: pd.DataFrame) -> tuple[list[Any], Callable[[int], Any]]:
    """An index counts as columns where it has a name, or holds times or the keys of a `pd.concat`."""
    labels: list[Any] = frame.columns.tolist()
    index = frame.index
    width, levels = len(labels), []
    if not isinstance(index, pd.RangeIndex):
        for level in map(index.get_level_values, range(index.nlevels)):
            name = level.name
            if name is None and isinstance(level, pd.DatetimeIndex):
                name = "datetime"
            elif name is None and index.nlevels > 1 and pd.api.types.is_string_dtype(level):
                name = "index key"
            if name is not None and name not in labels:
                labels.append(name)
                levels.append(level)

    def column(position: int) -> Any:
        if position >= width:
            return levels[position - width].array
        return (frame[labels[position]] if frame.columns.is_unique else frame.iloc[:, position]).array

    return labels, column


def _to_arrow(values: Any) -> pa.Array:
    if isinstance(values, pd.arrays.PeriodArray):
        values = values.astype(str)
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        values = np.asarray(values)
    try:
        if isinstance(values, pd.Categorical):
            codes = values.codes
            missing = codes < 0 if len(codes) and codes.min() < 0 else None
            categories = _to_arrow(values.categories.array)
            return pa.DictionaryArray.from_arrays(pa.array(codes, mask=missing), categories, safe=False)
        if isinstance(values, pd.arrays.DatetimeArray):
            # Converting the underlying integers skips pandas' search for NaT.
            kind = pa.timestamp(values.unit, _zone_name(values))
            return pa.array(np.asarray(values, f"datetime64[{values.unit}]").view(np.int64)).view(kind)
        if isinstance(values, np.ndarray):
            return _from_numpy(values)
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, UnicodeError, OverflowError, TypeError, ValueError):
        return pa.array([_as_cell(value) for value in values], pa.string())
    if isinstance(array, pa.ChunkedArray):
        filled = [chunk for chunk in array.chunks if len(chunk)]
        return filled[0] if len(filled) == 1 else array.combine_chunks()
    return array


def _zone_name(times: Any) -> str | None:
    try:
        return None if times.tz is None else str(pa.timestamp("ns", times.tz).tz)
    except (pa.ArrowException, TypeError, ValueError, AttributeError):
        return "UTC"


def _from_numpy(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind in "OUS" and len(values) > 256 and isinstance(values[0], str | bytes):
        # Symbols are a few values many times over, and often the very same objects: compare their bytes.
        cells = np.frombuffer(values.tobytes(), np.uint8).reshape(len(values), -1)
        if np.array_equal(cells[1:64], cells[:63]) and np.array_equal(cells[1:], cells[:-1]):
            return pa.DictionaryArray.from_arrays(
                np.zeros(len(values), np.int8), pa.array(values[:1]), safe=False
            )
        if values.dtype.kind == "O" and len(np.unique(cells[:256].view(np.intp))) < 128:
            codes, addresses = pd.factorize(cells.view(np.intp).ravel(), size_hint=1024)
            rows = np.empty(len(addresses), np.intp)
            rows[codes] = np.arange(len(values))
            return pa.DictionaryArray.from_arrays(codes, pa.array(values[rows], from_pandas=True), safe=False)
    if values.dtype.kind == "O":
        if len(values) and isinstance(values[0], pd.Timestamp):
            raise TypeError("Arrow would cut these to microseconds")
        return pa.array(values, from_pandas=True)
    return pa.array(values if values.dtype.isnative else values.astype(values.dtype.newbyteorder()))


def _as_cell(value: object) -> str | None:
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return str(value).encode(errors="replace").decode()
