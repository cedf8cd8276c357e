"""Following a refusal about a file's encoding, order or company gives the right ticks."""

import re

import numpy as np
import pandas as pd
import pytest

from support.advice import follow_advice, named_options, refused, replayed
from support.sources import ns, read, small_blocks, write

START, SECOND, DAY = ns("2023-05-09 14:00"), 10**9, 86_400 * 10**9


def frame(count=300, symbol="QQ"):
    steps = np.arange(count)
    return pd.DataFrame(
        {
            "ts": START + steps * SECOND,
            "symbol": symbol,
            "price": 50 + steps % 5 / 100,
            "size": 1.0 + steps % 3,
        }
    )


def quotes_of(ticks):
    return ticks.assign(bid=ticks.price - 0.01, ask=ticks.price + 0.01).drop(columns=["price", "size"])


def trades(found):
    return [row for row in found.rows if row.price == row.price]


@pytest.fixture
def save(tmp_path):
    def saved(ticks, name="a.csv", **options):
        ticks.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "order",
    [
        np.arange(300)[::-1],
        np.random.default_rng(0).permutation(300),
        np.arange(300).reshape(2, -1).T.ravel(),
    ],
    ids=["newest first", "shuffled", "two stretches in turn"],
)
def test_rows_out_of_order(save, order):
    assert follow_advice(save(frame().iloc[order])).rows == read(frame()).rows


def test_a_binance_month_with_two_stretches_in_turn(tmp_path):
    times = [1683640800000 + step * 50 + weeks * 604_800_000 for step in range(25) for weeks in (0, 3)]
    path = write(
        tmp_path / "QQUSDT-aggTrades-2023-05.csv",
        *(f"{n},2,1,{n},{n},{ms},true" for n, ms in enumerate(times)),
    )
    assert follow_advice(path).column("ts") == [ms * 10**6 for ms in sorted(times)]


def test_so_many_rows_are_late_that_the_run_fails(save):
    ticks = frame(2000)
    path = save(
        pd.concat([ticks[1000:], ticks[:1000]]).assign(ts=lambda rows: START + (rows.ts - START) // 2)
    )
    assert (
        "rejected" in refused(path)
        and np.diff(follow_advice(path).column("ts")).tolist() == [SECOND // 2] * 1999
    )
    assert (
        len(follow_advice(path, pick=["--max-rejected-share"], fill={"--max-rejected-share": "1"}).rows)
        == 2000
    )


def test_so_many_rows_are_far_ahead_that_the_run_fails(save):
    ticks = frame(2000)
    ticks.loc[3::4, "ts"] += 30 * DAY
    assert follow_advice(save(ticks[:-1])).rows == read(ticks[:-1].sort_values("ts")).rows


def test_a_group_in_blocks(save):
    ticks = pd.concat([frame(symbol="A"), frame(symbol="B")])
    found = follow_advice(save(ticks), "--set", 'groups.all.symbols=["A","B"]')
    assert found.rows == read(ticks.sort_values("ts", kind="stable")).rows


def test_all_the_trades_and_then_all_the_quotes(save):
    both = pd.concat([frame().assign(kind="trade"), quotes_of(frame()).assign(kind="quote")])
    assert follow_advice(save(both)).column("ts") == np.repeat(frame().ts, 2).tolist()


def test_blocks_too_long_to_match_with_quotes(save, monkeypatch):
    small_blocks(monkeypatch)
    monkeypatch.setattr("firsttouch.connectors.sources.ordering.interleave._MOST_HELD", 60)
    ticks = pd.concat([frame(symbol="A"), frame(symbol="B")])
    found = follow_advice(save(ticks), "--quotes", save(quotes_of(ticks), "q.csv"))
    assert trades(found) == read(ticks.sort_values("ts", kind="stable")).rows and len(found.rows) == 1200


@pytest.mark.parametrize("zone", [None, "Asia/Shanghai"])
def test_a_night_session_that_carries_the_next_trading_days_date(save, zone):
    written_and_true = [
        ("2023-05-12 21:00", "2023-05-11 21:00"),
        ("2023-05-12 09:00", "2023-05-12 09:00"),
        ("2023-05-15 20:59", "2023-05-12 20:59"),
        ("2023-05-15 00:30", "2023-05-13 00:30"),
        ("2023-05-15 14:59", "2023-05-15 14:59"),
    ]
    written, true = (
        pd.DatetimeIndex([one for start in starts for one in pd.date_range(start, periods=8, freq="s")])
        for starts in zip(*written_and_true, strict=True)
    )
    found = follow_advice(save(frame(40).assign(ts=written)), *(["--tz", zone] if zone else []))
    assert found.column("ts") == [one.value for one in true.tz_localize(zone).as_unit("ns")]


def test_mondays_night_session_is_on_sunday_in_the_americas(save):
    written, true = (
        pd.DatetimeIndex([one for start in starts for one in pd.date_range(start, periods=10, freq="s")])
        for starts in (
            ["2023-05-15 17:00", "2023-05-15 01:00", "2023-05-15 09:00", "2023-05-16 17:00"],
            ["2023-05-14 17:00", "2023-05-15 01:00", "2023-05-15 09:00", "2023-05-15 17:00"],
        )
    )
    found = read(save(frame(40).assign(ts=written)), tz="America/Chicago", night_session="16:30")
    assert found.column("ts") == [one.value for one in true.tz_localize("America/Chicago").as_unit("ns")]


def test_quotes_on_a_scale_of_their_own(tmp_path):
    times = pd.date_range("2023-05-15 14:00", periods=200, freq="s")
    pd.DataFrame({"ts": times, "symbol": "A", "price": 50, "size": 1}).to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame({"ts": times, "symbol": "A", "bid": 4900, "ask": 5100}).to_csv(
        tmp_path / "q.csv", index=False
    )
    arguments = tmp_path / "t.csv", "--quotes", tmp_path / "q.csv"
    found = follow_advice(*arguments, pick=["--quote-price-scale"], fill={"N": "100"})
    assert [price for price in found.column("price") if price > 0] == [50] * 200
    assert "about 0.0102 times" in refused(*arguments, "--quote-price-scale", "10000")


def test_an_evening_that_is_merely_out_of_order(save):
    ticks = frame(40)
    ticks["ts"] += np.repeat([-DAY // 4, DAY // 4], 20)
    assert follow_advice(save(pd.concat([ticks[20:], ticks[:20]])), pick=["--sort"]).rows == read(ticks).rows


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text(save, encoding):
    assert follow_advice(save(frame(), encoding=encoding)).rows == read(frame()).rows


def test_a_header_in_another_encoding(save):
    path = save(frame().set_axis(["成交时刻", "symbol", "成交价位", "手数"], axis=1), encoding="gbk")
    assert "\ufffd" not in refused(path) and named_options(refused(path)) == [["--encoding", "NAME"]]
    columns = "ts=成交时刻,price=成交价位,size=手数"
    assert follow_advice(path, "--columns", columns, fill={"NAME": "gbk"}).rows == read(frame()).rows


def test_a_chinese_header_needs_only_its_encoding(save):
    path = save(frame().set_axis(["成交时间", "symbol", "成交价", "成交量"], axis=1), encoding="gbk")
    assert follow_advice(path, fill={"NAME": "gbk"}).rows == read(frame()).rows


def test_symbols_in_another_encoding(save):
    path = save(frame(symbol="平安"), encoding="gbk")
    assert (
        follow_advice(path, pick=["--encoding"], fill={"--encoding": "gbk"}).column("symbol")
        == ["平安"] * 300
    )


def test_the_wrong_encoding(save):
    path = save(frame(symbol="平安"), encoding="gbk")
    assert (
        follow_advice(path, "--encoding", "ascii", fill={"--encoding": "gbk"}).rows
        == read(frame(symbol="平安")).rows
    )


def test_an_unusual_delimiter(save):
    assert follow_advice(save(frame(), sep="^"), fill={"--delimiter": "^"}).rows == read(frame()).rows


def test_too_many_unreadable_rows(save):
    ticks = frame().astype({"price": object})
    ticks.loc[::5, "price"] = "halted"
    found = follow_advice(save(ticks), fill={"--max-bad-share": "0.3"})
    assert found.rows == read(frame().drop(ticks.index[::5])).rows


def test_copies_in_a_folder(save, tmp_path):
    save(frame()), save(frame(), "a.csv.gz")
    assert replayed(re.search("such as '(.*)'", refused(tmp_path))[1]).rows == read(frame()).rows


def test_a_symbol_that_no_row_has(save):
    assert follow_advice(save(frame()), "--symbol", "ZZ").rows == read(frame(symbol="ZZ")).rows


def test_a_type_that_is_really_the_side(save):
    path = save(frame().assign(type=["ask", "bid"] * 150))
    found = follow_advice(path, pick=["--columns", "--side-values"], fill={"--side-values": "ask,bid"})
    assert found.column("side") == [1, -1] * 150


def test_quote_columns_without_quotes(save):
    path = save(frame().rename(columns={"price": "level"}))
    assert named_options(refused(path, "--quote-columns", "price=level"))[-1][0] == "--columns"
    assert replayed(path, "--columns", "price=level").rows == read(frame()).rows


def test_adjustments_that_name_no_symbol(save, tmp_path):
    ticks = frame(symbol=["A", "B"] * 150)
    splits = write(tmp_path / "splits.csv", "ts,ratio", f"{START + 100 * SECOND},0.999")
    found = follow_advice(save(ticks), "--adjustments", splits, fill={"--symbol": "B"})
    assert trades(found) == read(ticks[1::2]).rows and len(found.rows) == 151


def test_quotes_that_name_no_symbol_beside_a_second_symbol_that_comes_late(save):
    ticks = frame(3000, ["A"] * 2900 + ["B"] * 100)
    book = save(quotes_of(ticks[:2900]).drop(columns="symbol"), "book.csv")
    found = follow_advice(save(ticks), "--quotes", book, fill={"--symbol": "A"})
    assert trades(found) == read(ticks[:2900]).rows and set(found.column("symbol")) == {"A"}


def test_a_bid_and_an_ask_that_are_no_prices(save):
    assert (
        follow_advice(save(frame().assign(bid=900, ask=1100)), pick=["--columns"]).rows == read(frame()).rows
    )


@pytest.mark.parametrize(("column", "wrong"), [("price", 0.0), ("size", np.inf), ("ts", 2**63 - 1)])
def test_the_wrong_column_has_nearly_all_ticks_rejected(save, column, wrong):
    path = save(frame().assign(other=frame()[column], **{column: wrong}))
    found = follow_advice(path, pick=["--columns"], fill={"--columns": f"{column}=other"})
    assert found.rows == read(frame()).rows


def test_quotes_whose_bid_and_ask_columns_are_blank(save):
    quotes = save(
        quotes_of(frame()).rename(columns={"bid": "low", "ask": "up"}).assign(bid=np.nan, ask=np.nan), "q.csv"
    )
    fill = {"--quote-columns": "bid=low,ask=up"}
    found = follow_advice(save(frame()), "--quotes", quotes, pick=["--quote-columns"], fill=fill)
    assert trades(found) == read(frame()).rows and "300 used, 0 rejected" in found.assumed


def test_quotes_whose_columns_have_other_names(save):
    quotes = save(quotes_of(frame()).rename(columns={"bid": "low", "ask": "up"}), "q.csv")
    found = follow_advice(
        save(frame()), "--quotes", quotes, fill={"bid=NAME": "bid=low", "ask=NAME": "ask=up"}
    )
    assert "300 used, 0 rejected" in found.assumed and len(found.rows) == 600


def test_trades_on_another_scale_than_a_vendors_quotes(save):
    quotes = quotes_of(frame()).set_axis(["sip_timestamp", "ticker", "bid_price", "ask_price"], axis=1)
    path = save(frame().assign(price=(frame().price * 100).round()))
    found = follow_advice(path, "--quotes", save(quotes, "q.csv"), fill={"--price-scale": "100"})
    assert trades(found) == read(frame()).rows


def test_a_group_whose_members_are_stored_a_stretch_at_a_time(save):
    ticks = pd.concat([frame(3000, "A"), frame(3000, "B")]).sort_values("ts", kind="stable")
    stretches = ticks.assign(key=(ticks.ts - START) // (150 * SECOND)).sort_values(["key", "symbol"])
    found = follow_advice(save(stretches.drop(columns="key")), "--set", 'groups.all.symbols=["A","B"]')
    assert found.rows == read(ticks).rows


def test_a_column_of_ids_that_was_taken_for_the_symbol(save, monkeypatch):
    for module in ("prices", "cells.symbols"):
        monkeypatch.setattr(f"firsttouch.connectors.sources.{module}.MAX_SYMBOLS", 100)
    path = save(frame().assign(symbol=[f"T{n}" for n in range(300)], name="QQ"))
    assert follow_advice(path, fill={"NAME": "name"}).rows == read(frame()).rows


@pytest.mark.parametrize(("wrong", "divisor", "right"), [("s", 10**6, "ms"), ("ns", 10**9, "s")])
def test_the_wrong_time_unit(save, wrong, divisor, right):
    ticks = frame().assign(ts=frame().ts + SECOND // 2)
    path = save(ticks.assign(ts=ticks.ts // 10**6 / (divisor // 10**6)))
    found = follow_advice(path, "--time-unit", wrong, pick=["--time-unit"], fill={"--time-unit": right})
    assert found.rows == read(ticks).rows


def test_the_wrong_decimal_mark(save):
    path = save(frame(), sep=";", decimal=",")
    assert (
        follow_advice(path, "--decimal", ".", pick=["--decimal"], fill={"--decimal": ","}).rows
        == read(frame()).rows
    )


def test_a_date_in_a_form_of_its_own(tmp_path):
    path = write(tmp_path / "QQ.csv", "date,time,price,size", "129 of 2023,14:00:00,5,1")
    found = follow_advice(path, pick=["--time-format"], fill={"--time-format": "%j of %Y %H:%M:%S"})
    assert found.column("ts") == [START]


def test_messages_of_which_some_name_no_symbol(tmp_path):
    rows = frame(40).to_json(orient="records", lines=True).splitlines()
    path = write(tmp_path / "a.jsonl", *rows[:25], *(row.replace('"symbol":"QQ",', "") for row in rows[25:]))
    assert follow_advice(path, pick=["--symbol"], fill={"--symbol": "QQ"}).rows == read(frame(40)).rows


def test_a_lean_market_whose_conventions_are_not_known(tmp_path):
    path = write(tmp_path / "equity/india/tick/qq/20230509_trade.csv", "33300000,505000,7,N,0,0")
    named = [option[0] for option in named_options(refused(path, "--source", "lean"))][1:]
    values = "ts=1,price=2,size=3", "ms", "10000", "Asia/Kolkata"
    found = replayed(path, *(word for pair in zip(named, values, strict=True) for word in pair))
    assert [(row.ts, row.price, row.size) for row in found.rows] == [(ns("2023-05-09 03:45"), 50.5, 7)]
