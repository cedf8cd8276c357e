"""Archives, compression, two levels of columns, and formats that store numbers or text in their own way."""

import datetime as dt
import gc
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from types import SimpleNamespace

import databento_dbn as dbn
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.sources.batches import ADJUSTMENT_CODE, BREAK_CODE
from support.sources import Row, ns, read, read_tape, refusal

START, SECOND, DAY = ns("2023-05-09 14:00"), 10**9, 86_400 * 10**9
TICKS = pd.DataFrame({"ts": START + np.arange(40) * SECOND, "price": 7 + np.arange(40) / 8, "size": 2.0})
TEXT = TICKS.to_csv(index=False).encode()


def rows(symbol):
    return [Row(ts, symbol, price, size) for ts, price, size in TICKS.itertuples(index=False)]


def save_tar(path, mode, members):
    with tarfile.open(path, mode) as archive:
        for name, contents in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return path


def test_xz_is_read_also_in_another_encoding_and_named_when_cut_short(tmp_path):
    (path := tmp_path / "QQ.csv.xz").write_bytes(lzma.compress(TEXT))
    assert read(tmp_path).rows == rows("QQ")
    path.write_bytes(lzma.compress(TEXT.decode().encode("utf-16")))
    assert read(path, encoding="utf-16").rows == rows("QQ")
    path.write_bytes(lzma.compress(TEXT)[:-30])
    assert "damaged or cut short" in refusal(path)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.tar", "w"), ("a.tgz", "w:gz"), ("a.tar.xz", "w:xz"), ("a", "w:bz2")]
)
def test_a_tar_archive_is_read_like_a_folder_and_leaves_nothing_behind(tmp_path, monkeypatch, name, mode):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / ".scratch"))
    scratch.mkdir()
    members = {"./A.csv": TEXT, "in/B.csv.gz": gzip.compress(TEXT), "../C.parquet": TICKS.to_parquet()}
    path = save_tar(tmp_path / name, mode, members | {"README": b"Three symbols"})
    assert sorted(read(tmp_path).rows) == sorted(rows("A") + rows("B") + rows("C"))
    gc.collect()
    assert not list(scratch.iterdir())
    path.write_bytes(path.read_bytes()[: 700 if mode == "w" else -20])
    assert "damaged or cut short" in refusal(path)


def test_a_zip_of_many_members_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"S{number}.csv", TEXT)
    assert sorted(read(tmp_path).rows) == sorted(row for number in range(20) for row in rows(f"S{number}"))


def test_other_binary_files_are_not_taken_for_utf_16(tmp_path):
    (path := tmp_path / "a.parquet.gz").write_bytes(gzip.compress(TICKS.to_parquet()))
    assert "unpack or convert" in (message := refusal(path)) and "--" not in message


def test_a_lazy_frame_is_read():
    assert read(pl.from_pandas(TICKS).lazy().with_columns(symbol=pl.lit("QQ"))).rows == rows("QQ")


def download(tickers):
    """V pays a dividend before its fourth day, and C is listed only from its third."""
    days = pd.date_range("2023-05-08", periods=5, name="Date")
    candles = {}
    for ticker in tickers:
        close = np.array([50.0, 50, 50, 49, 49]) if ticker == "V" else np.array([np.nan, np.nan, 9, 9, 9])
        fields = dict.fromkeys(("Close", "High", "Low", "Open"), close) | {"Volume": close * 0 + 300}
        adjusted = np.full(5, 49.0) if ticker == "V" else close
        candles[ticker] = pd.DataFrame({"Adj Close": adjusted, **fields}, days)
    return pd.concat(candles, axis=1, names=["Ticker", "Price"])


@pytest.mark.parametrize("tickers", [["V"], ["V", "C"]])
@pytest.mark.parametrize("fields_first", [True, False])
@pytest.mark.parametrize("saved", ["frame", "reset", "csv", "parquet"])
def test_two_levels_of_columns_give_each_symbols_candles_and_adjustments(
    tmp_path, tickers, fields_first, saved
):
    frame = download(tickers)
    source = frame = frame.swaplevel(axis=1).sort_index(axis=1) if fields_first else frame
    if saved == "reset":
        source = frame.reset_index()
    elif saved != "frame":
        getattr(frame, f"to_{saved}")(source := tmp_path / f"prices.{saved}")
    assert "candles" in refusal(source)
    found = read(source, from_bars=True, unadjusted=True)
    closes = {"V": [50, 50, 50, 49, 49], "C": [None, None, 9, 9, 9]}
    assert not found.unread and sorted(found.rows) == sorted(
        Row(ns("2023-05-08") + day * DAY, ticker, close, 300)
        for ticker in tickers
        for day, close in enumerate(closes[ticker])
        if close
    )
    batches = open_ticks(source, ReadOptions.of(from_bars=True))
    ratios = np.concatenate([one.column("ratio")[one.column("kind") == ADJUSTMENT_CODE] for one in batches])
    assert ratios.tolist() == [pytest.approx(0.98)]


def trade(instrument, ts, price):
    return dbn.TradeMsg(1, instrument, ts, price, 3, dbn.Action.TRADE, dbn.Side.BID, 0, ts)


def save_dbn(path, records, symbols=(), schema=dbn.Schema.TRADES):
    """`symbols` has each symbol's instrument id on each day."""
    days = [dt.date(2023, 5, day) for day in (9, 10, 11)]
    mappings = [
        SimpleNamespace(
            raw_symbol=name,
            intervals=[
                SimpleNamespace(start_date=days[n], end_date=days[n + 1], symbol=str(id))
                for n, id in enumerate(ids)
            ],
        )
        for name, ids in dict(symbols).items()
    ]
    metadata = dbn.Metadata(
        "TEST", START, dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, schema, mappings=mappings
    )
    path.write_bytes(metadata.encode() + b"".join(map(bytes, records)))
    return path


def test_dbn_prices_are_fixed_point_however_small(tmp_path):
    path = save_dbn(tmp_path / "a.dbn", [trade(4, START, 41_500)], {"QQM3": [4]})
    assert read(path).rows == [Row(START, "QQM3", 0.0000415, 3, 1)]


def test_dbn_without_its_extra_says_how_to_install_it(tmp_path, monkeypatch):
    path = save_dbn(tmp_path / "a.dbn", [trade(4, START, 10**9)])
    monkeypatch.setitem(sys.modules, "databento_dbn", None)
    assert 'pip install ".[databento]"' in refusal(path)


def test_dbn_without_mappings_has_its_instrument_ids_as_symbols(tmp_path):
    path = save_dbn(tmp_path / "a.dbn", [trade(4, START, 5 * 10**9), trade(6, START, 10**9)])
    assert read(path).rows == [Row(START, "4", 5, 3, 1), Row(START, "6", 1, 3, 1)]


def test_a_live_dbn_recording_is_read_with_its_own_symbol_mappings(tmp_path):
    raw = dbn.SType.RAW_SYMBOL
    mapping = dbn.SymbolMappingMsg(0, 4, START, raw, "QQM3", raw, "QQM3", START, START + DAY)
    book = dbn.MBP1Msg(1, 4, START, 10**9, 1, dbn.Action.ADD, dbn.Side.BID, 0, START)
    records = [dbn.SystemMsg(START, "Heartbeat"), mapping, *[book] * 5000, trade(4, START, 5 * 10**9)]
    found = read(save_dbn(tmp_path / "a.dbn", records, schema=None))
    assert found.rows == [Row(START, "QQM3", 5, 3, 1)] and "and not mbp-1" in found.assumed


def test_a_parents_spreads_are_named_as_unsupported(tmp_path):
    symbols = {"QQM3": [1], "QQM3-QQU3": [2], "QQ:BF M3-U3-Z3": [3], "BRK-B": [4]}
    found = read(save_dbn(tmp_path / "a.dbn", [trade(id, START, 10**9) for id in (1, 2, 3, 4)], symbols))
    assert found.column("symbol") == ["QQM3", "BRK-B"] and found.skipped == {"unsupported_spread": 2}


def test_a_continuous_futures_roll_in_dbn_is_a_break(tmp_path):
    records = [trade(4, START, 80 * 10**9), trade(5, START + DAY, 81 * 10**9)]
    batches = open_ticks(save_dbn(tmp_path / "a.dbn", records, {"QQ.c.0": [4, 5]}))
    assert np.concatenate([one.column("kind") for one in batches]).tolist() == [0, BREAK_CODE, 0]


@pytest.mark.parametrize(("width", "digits"), [(8, 9), (16, 16)])
def test_a_nautilus_catalog_is_read_at_either_precision(tmp_path, width, digits):
    def fixed(*hundredths):
        cells = [(one * 10 ** (digits - 2)).to_bytes(width, "little", signed=True) for one in hundredths]
        return pa.array(cells, pa.binary(width))

    def save(name, **columns):
        times = pa.array([START, START + 1], pa.uint64())
        metadata = {"instrument_id": "QQ.TEST", "price_precision": "2", "size_precision": "2"}
        pq.write_table(
            pa.table(columns | {"ts_event": times, "ts_init": times}, metadata=metadata), tmp_path / name
        )
        return tmp_path / name

    sides = pa.array([1, 2], pa.uint8())
    path = save(
        "t.parquet",
        price=fixed(6400007, 6400011),
        size=fixed(7, 300),
        aggressor_side=sides,
        trade_id=["a", "b"],
    )
    assert read(path).rows == [
        Row(START, "QQ.TEST", 64000.07, 0.07, 1),
        Row(START + 1, "QQ.TEST", 64000.11, 3, -1),
    ]
    path = save("q.parquet", bid_price=fixed(107, 108), ask_price=fixed(109, 110))
    assert [row[3:] for row in read_tape(path)] == [(1.07, 1.09), (1.08, 1.1)]


UNDER_A_CAP = """
import resource, sys
from firsttouch.connectors.sources import open_ticks
from firsttouch.engine.errors import InputError

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for path in sys.argv[1:]:
    try:
        print(sum(map(len, open_ticks(path))))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory so")
@pytest.mark.slow
def test_a_long_text_that_is_stored_once_for_many_rows_is_refused_under_a_memory_cap(tmp_path):
    count, expected = 5000, {}
    plain = {
        "ts": START + np.arange(count),
        "symbol": ["A"] * count,
        "price": np.ones(count),
        "size": np.ones(count),
    }
    zeros, text = np.zeros(count, np.int32), pa.array(["é" * 2**19])
    long = pa.DictionaryArray.from_arrays(zeros, text)
    causes = {"symbol": "longer than 200 characters", "price": "unreadable_price", "ts": "unreadable_time"}
    for column, cause in (causes | {"side": "unreadable_side", "note": str(count)}).items():
        table = pa.table(plain | {column: long})
        pq.write_table(
            table,
            tmp_path / f"{column}.parquet",
            compression="zstd",
            store_schema=False,
            dictionary_pagesize_limit=2**22,
            write_statistics=False,
        )
        with pa.ipc.new_file(tmp_path / f"{column}.arrow", table.schema) as file:
            file.write_table(table)
        expected |= {f"{column}.parquet": cause, f"{column}.arrow": cause}
    _, view, data = text.cast(pa.string_view()).buffers()
    views = pa.Array.from_buffers(
        pa.string_view(), count, [None, pa.py_buffer(view.to_pybytes()[:16] * count), data]
    )
    table = pa.table(plain | {"symbol": views})[:2500]
    with pa.ipc.new_file(tmp_path / "views.arrow", table.schema) as file:
        file.write_table(table)
    expected["views.arrow"] = causes["symbol"]

    polygon = {"sip_timestamp": plain["ts"], "participant_timestamp": plain["ts"], "price": plain["price"]}
    listed = pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), long)
    table = pa.table(polygon | {"size": plain["size"], "conditions": listed})
    pq.write_table(
        table,
        tmp_path / "lists.parquet",
        store_schema=False,
        dictionary_pagesize_limit=2**22,
        write_statistics=False,
    )
    expected["lists.parquet"] = str(count)

    command = [sys.executable, "-c", UNDER_A_CAP, *expected]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    for line, cause in zip(finished.stdout.splitlines(), expected.values(), strict=True):
        assert cause in line


def test_long_text_that_is_stored_as_changes_is_refused_before_it_is_written_out(tmp_path):
    def saved(symbols):
        table = pa.table({"ts": np.arange(900) + 17 * 10**17, "price": [9] * 900, "size": [1] * 900})
        table, path = table.append_column("symbol", [symbols]), tmp_path / "a.parquet"
        pq.write_table(table, path, use_dictionary=False, column_encoding={"symbol": "DELTA_BYTE_ARRAY"})
        return path

    assert read(saved(["AB", "AC"] * 450)).column("symbol") == ["AB", "AC"] * 450
    assert "'symbol' holds text that is longer" in refusal(saved(["AB"] * 600 + ["x" * 20_000] * 300))
