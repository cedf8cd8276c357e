"""Tables that would read without a fault, and wrongly, if they were taken at face value."""

import io

import pandas as pd
import pytest

from support.sources import ns, read, read_tape, refusal, write

NOON = "2024-01-02 12:00:00"


def test_among_trades_quotes_are_quotes_and_corrections_are_skipped(tmp_path):
    kinds = ("BID", "TRADE", "ASK", "Correction")
    rows = (f"{NOON},{kind},{price},5" for price, kind in enumerate(kinds, 1))
    path = write(tmp_path / "a.csv", "time,type,price,size", *rows)
    assert [row[2:] for row in read_tape(path)] == [("quote", 1, None), (2, None, None), ("quote", None, 3)]
    assert read(path).skipped == {"not_a_trade": 1}


def test_a_type_that_is_the_side_can_be_named_so(tmp_path):
    path = write(tmp_path / "a.csv", "time,type,price,size", f"{NOON},bid,1,5", f"{NOON},ask,1,5")
    assert "--columns side=type" in refusal(path)
    assert read(path, columns="side=type", side_values="bid,ask").column("side") == [1, -1]


@pytest.mark.parametrize("name", ["Time (ET)", "time_est", "Time (UTC-5)", "Time [America/New_York]"])
def test_a_zone_in_the_header_is_not_taken_for_utc(tmp_path, name):
    path = write(tmp_path / "a.csv", f"{name},price,size", "2024-01-02 07:00:00,1,5")
    assert "--tz" in refusal(path)
    assert read(path, tz="America/New_York").column("ts") == [ns(NOON)]


@pytest.mark.parametrize("name", ["Time (UTC)", "Time (UTC+0)", "Time (yyyy/mm/dd)", "transact_time"])
def test_other_words_in_the_header_are_no_zone(tmp_path, name):
    assert read(write(tmp_path / "a.csv", f"{name},price,size", f"{NOON},1,5")).column("ts") == [ns(NOON)]


def test_a_side_of_ones_and_zeros_must_be_explained(tmp_path):
    path = write(tmp_path / "a.csv", "time,price,size,side", *[f"{NOON},1,5,1", f"{NOON},1,5,0"] * 10)
    for ticks in (path, pd.read_csv(path)):
        assert "only ever 1 or 0" in refusal(ticks)
        assert read(ticks, side_values="1,0").column("side") == [1, -1] * 10
        assert read(ticks, side_values="1,-1").column("side") == [1, 0] * 10


def test_in_our_own_columns_zero_is_unknown_even_beside_only_ones(tmp_path):
    ticks = read(write(tmp_path / "a.csv", "ts,price,size,side", *[f"{NOON},1,5,1", f"{NOON},1,5,0"] * 10))
    assert ticks.column("side") == [1, 0] * 10


def test_the_keys_of_a_concat_are_symbols_unless_a_column_names_them():
    frame = pd.DataFrame({"price": [1.0], "size": [5]}, index=pd.to_datetime([NOON]))
    joined = pd.concat({"A": frame, "B": frame})
    assert read(joined).column("symbol") == ["A", "B"]
    assert read(joined.assign(ticker="C")).column("symbol") == ["C", "C"]
    assert "pd.concat" in refusal([frame, frame])


def test_a_generator_of_rows_keeps_its_order():
    rows = ({"ts": ns(NOON), "price": price, "size": 1} for price in (3, 1, 2))
    assert read(rows).column("price") == [3, 1, 2]


def test_an_open_file_is_not_taken_for_a_list_of_paths():
    assert "not StringIO" in refusal(io.StringIO("time,price,size"))


@pytest.mark.parametrize(("time", "cause"), [("45293.5", "count of days"), ("1.70419E+12", "was rounded")])
def test_a_time_that_a_spreadsheet_spoiled_is_called_so(tmp_path, time, cause):
    assert cause in refusal(write(tmp_path / "a.csv", "time,price,size", f"{time},1,5"))
