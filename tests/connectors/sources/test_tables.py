"""Ticks that are in memory already."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import open_ticks, table_to_batch
from firsttouch.engine.ticks import NO_SIGN
from support.sources import Row, collect, ns, read, refusal

START = ns("2024-01-02 12:00:00.000000001")
TICKS = [
    Row(START + row * 10**9, ("NA", "0700")[row % 2], 10.5 + row, 2.0, (1, -1, 0)[row % 3])
    for row in range(6)
]
FRAME = pd.DataFrame(TICKS)
TIMES = pd.to_datetime(FRAME.ts, utc=True)

TABLES = {
    "our columns": FRAME,
    "another zone": FRAME.assign(ts=TIMES.dt.tz_convert("Asia/Tokyo")),
    "text": FRAME.assign(ts=TIMES).astype(str),
    "objects": FRAME.assign(ts=TIMES).astype(object),
    "nullable": FRAME.convert_dtypes(),
    "backed by Arrow": FRAME.assign(ts=TIMES).convert_dtypes(dtype_backend="pyarrow"),
    "narrow types": FRAME.astype(
        {"price": "float32", "size": "uint8", "side": "float64", "symbol": "category"}
    ),
    "strided": pd.concat([FRAME, FRAME]).sort_index()[::2],
    "a DatetimeIndex": FRAME.drop(columns="ts").set_index(pd.DatetimeIndex(TIMES.to_numpy())),
    "an index with an odd name": FRAME.drop(columns="ts").set_index(TIMES.rename("when")),
    "a MultiIndex": FRAME.assign(ts=TIMES).set_index(["symbol", "ts"]),
    "usual names": FRAME.set_axis(["Timestamp", "Ticker", "Last", "Volume", "Side"], axis=1).assign(
        extra=[[], {}] * 3
    ),
    "Arrow in chunks": pa.concat_tables([pa.table(FRAME[:2]), pa.table(FRAME[2:])]),
    "a record batch": pa.RecordBatch.from_pandas(FRAME),
    "polars": pl.from_pandas(FRAME.assign(ts=TIMES)),
    "polars categories": pl.from_pandas(FRAME).with_columns(pl.col("symbol").cast(pl.Categorical)),
    "a record array": np.array(
        TICKS, list(zip(Row._fields, ["M8[ns]", "S8", ">f8", "i4", "i1"], strict=True))
    ),
    "a dict of columns": FRAME.to_dict("list"),
    "a list of ticks": [ft.Tick(*tick) for tick in TICKS],
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_ticks(kind):
    assert read(TABLES[kind]).rows == TICKS
    assert collect([table_to_batch(TABLES[kind])]).rows == TICKS


@pytest.mark.parametrize("ts", [FRAME.ts, TIMES], ids=["integers", "datetimes"])
def test_plain_columns_are_not_copied(ts):
    frame = FRAME.assign(ts=ts).astype({"symbol": "category", "side": "int8"})
    for batch in (table_to_batch(frame), *open_ticks(frame)):
        assert np.shares_memory(batch.ts, np.asarray(frame.ts.array.view("i8")))
        assert np.shares_memory(batch.codes, frame.symbol.array.codes)
        assert all(
            np.shares_memory(batch.column(name), frame[name].to_numpy()) for name in ("price", "size", "side")
        )


@pytest.mark.parametrize("dtype", ["string[pyarrow]", object])
@pytest.mark.parametrize(
    "names",
    [
        ["A"],
        ["A", "AA", "É", "ABCDEFGH", "ABCDEFGHI", "ABCDEFGHIJKLMNOP", "ABCDEFGHIJKLMNOQ"],
        ["A", "seventeen letters"],
        [f"S{number}" for number in range(3000)],
        [f"S{number}" for number in range(9000)],
    ],
    ids=["one", "short", "long", "many", "very many"],
)
def test_a_long_symbol_column_is_encoded_rightly_down_to_its_last_row(names, dtype):
    symbols = [names[index] for index in np.random.default_rng(0).integers(0, len(names), 40_000)] + ["Z"]
    frame = pd.DataFrame({"ts": 1, "symbol": pd.Series(symbols, dtype=dtype), "price": 1.0, "size": 1.0})
    for rows in (slice(None), slice(5, -1)):
        batch = table_to_batch(frame[rows])
        assert [batch.symbols[code] for code in batch.symbol_codes()] == symbols[rows]


@pytest.mark.parametrize("dtype", ["string[pyarrow]", object, "category"])
def test_a_row_without_a_symbol_is_unread(dtype):
    found = read(FRAME.assign(symbol=pd.Series([None, *FRAME.symbol[1:]], dtype=dtype)))
    assert found.rows == TICKS[1:]
    assert [(reject.reason, reject.place.line) for reject in found.unread] == [("unreadable_symbol", 1)]


@pytest.mark.parametrize(
    "cells",
    [
        [1, None, -1, 0, None, 1],
        pd.array([1, None, -1, 0, None, 1], "Int8"),
        ["buy", "", "-1", "0", None, "1.0"],
    ],
)
def test_a_blank_primary_side_is_absent(cells):
    assert table_to_batch(FRAME.assign(primary_side=cells)).column("primary_side").tolist() == [
        1,
        NO_SIGN,
        -1,
        0,
        NO_SIGN,
        1,
    ]


@pytest.mark.parametrize("price", [5528.0, 5528 * 10**9])
def test_a_databento_frame_has_the_same_prices_raw_or_pretty(price):
    frame = pd.DataFrame({"ts_event": TIMES, "action": "T", "side": "A", "price": price, "size": 1})
    assert read(frame).column("price") == table_to_batch(frame).price.tolist() == [5528] * 6


def test_a_column_of_booleans_needs_its_meaning():
    frame = FRAME[:2].assign(side=[True, False])
    assert "side_values=" in refusal(frame)
    assert read(frame, side_means="maker").column("side") == [-1, 1]
    assert read(frame, side_values="true,false").column("side") == [1, -1]


def test_float_seconds_are_read_to_the_microsecond():
    frame = pd.DataFrame({"timestamp": [1704196800.123456], "price": 1, "size": 1})
    assert read(frame).column("ts") == [1704196800_123456000]


def test_a_replay_of_a_frame_or_its_parquet_equals_the_engine_on_that_frame(tmp_path):
    random = np.random.default_rng(0)
    ts = pd.Series(pd.to_datetime(START + np.arange(3000) * 10**9, utc=True))
    ts[100], ts[200], ts[300], ts[400] = ts[97], ts[0], ts[0] + pd.Timedelta(days=900), pd.NaT
    frame = pd.DataFrame(
        {"ts": ts, "symbol": "A", "price": 100 + random.normal(0, 0.1, 3000).cumsum(), "size": 1.0}
    )
    frame.loc[[500, 600], "price"] = [np.nan, -1]
    frame.to_parquet(tmp_path / "a.parquet")
    config = {"bars": {"ticks_per_bar": 5}}
    step = ft.Engine(config).process(frame)
    assert len(step.labels) > 10 and {200, 300, 400, 500, 600} <= set(step.rejects.seq)
    for result in (ft.replay(frame, config), ft.replay(tmp_path / "a.parquet", config)):
        pd.testing.assert_frame_equal(result.labels, step.labels)
        pd.testing.assert_frame_equal(result.rejects[["seq", "reason"]], step.rejects[["seq", "reason"]])


def test_what_is_no_table_of_ticks_is_refused_in_pythons_terms():
    assert "not int" in refusal(7)
    assert 'give columns={"price": "NAME"}' in refusal(FRAME.drop(columns="price"))
    assert len(table_to_batch(FRAME[:0])) == 0 and read(FRAME[:0]).rows == []
