"""Tables with a column for each field and symbol, as `yfinance.download` gives them."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from firsttouch.connectors.sources.layouts.common_names import is_known
from firsttouch.engine.errors import InputError

_SAVED = re.compile(rb"[^\n]+\n[^\n]+\n[^\n,;\t\d]+([,;\t])\1*\r?\n")
"""pandas writes a line for each level, and then one with only the name of the index."""


def saved_delimiter(head: bytes) -> str | None:
    """That of a CSV file that such a table was saved as. None for any other text."""
    if not (match := _SAVED.match(head[: 2**16])):
        return None
    fields, symbols, index = (line.strip(b"\r").split(match[1]) for line in match[0].split(b"\n")[:3])
    if not (len(fields) == len(symbols) == len(index) and all(fields[1:] + symbols[1:])):
        return None
    names = {b"price", b"ticker", b"symbol", b"symbols", b""}
    return match[1].decode() if {fields[0].lower(), symbols[0].lower()} <= names else None


def read_saved(text: bytes, delimiter: str) -> pd.DataFrame:
    try:
        return pd.read_csv(io.BytesIO(text), sep=delimiter, header=[0, 1], index_col=0, dtype=str)
    except pd.errors.ParserError as error:
        raise InputError(f"the rows do not fit the two header lines ({str(error).strip()[:200]})") from None


def stored_with_two_levels(source: pa.NativeFile) -> pd.DataFrame | None:
    """The table in a Parquet file, if pandas wrote it with such columns."""
    file = pq.ParquetFile(source)
    is_so = any(name.startswith("('") for name in file.schema.names) and file.schema_arrow.pandas_metadata
    return file.read().to_pandas() if is_so else None


def one_row_a_symbol(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table with one level of columns and a `symbol`, and with no rows for prices that it lacks."""
    if frame.columns.nlevels != 2 or not frame.columns.is_unique:
        raise InputError("columns with several levels must have two, a field and a symbol, and no repeats")
    # `reset_index` leaves the time in a column with a blank second level.
    if plain := [label for label in frame.columns if label[1] == ""]:
        frame = frame.set_index(plain).rename_axis([label[0] for label in plain])
    # Short names such as C and V are fields, but tickers too.
    known = [
        sum(len(name) for name in map(str, own.unique()) if is_known(name))
        for own in map(frame.columns.get_level_values, (0, 1))
    ]
    names = ["field", "symbol"] if known[0] >= known[1] else ["symbol", "field"]
    frame = frame.rename_axis(columns=names)
    fields = frame.columns.get_level_values("field").unique()
    return stacked({field: pd.DataFrame(frame.xs(field, axis=1, level="field")) for field in fields})


def stacked(fields: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """From a table for each field, with one index and a column for each symbol, a row for each price."""
    symbols = pd.Index(dict.fromkeys(name for table in fields.values() for name in table.columns).keys())
    index = next(iter(fields.values())).index
    cells = {field: table.reindex(columns=symbols).to_numpy().ravel() for field, table in fields.items()}
    prices = [own for field, own in cells.items() if str(field).lower() in ("close", "price")]
    is_priced = np.any([pd.notna(own) for own in prices or cells.values()], axis=0)
    codes, index = np.tile(np.arange(len(symbols), dtype=np.int32), len(index)), index.repeat(len(symbols))
    if not is_priced.all():
        cells = {field: own[is_priced] for field, own in cells.items()}
        codes, index = codes[is_priced], index[is_priced]
    named = {"symbol": pd.Categorical.from_codes(codes, symbols)}
    return pd.DataFrame(cells | named, index, copy=False)
