"""Replays with `quotes=`: the order of rows, symbols, options, the mid, and a state."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import firsttouch as ft
from support.command_line import firsttouch
from support.sources import ns, read_tape, small_blocks, write
from support.tapes import rough_tape

NOON = ns("2024-01-02 12:00")
CONFIG = {
    "bars": {"kind": "tick", "threshold": 5},
    "primary": {"kind": "long"},
    "barriers": {"horizon": "5 bars"},
    "meta": {"model": "none"},
}


def market(seed=0, count=1200, symbols="AB"):
    """Trades and three times as many quotes, each in time order. Many share a stamp."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"ts": NOON + np.cumsum(random.choice([0, 10**6, 10**9], 4 * count))})
    rows["symbol"] = random.choice(list(symbols), len(rows))
    mid = np.round(100 + np.cumsum(random.normal(0, 0.02, len(rows))), 2)
    is_trade = random.random(len(rows)) < 0.25
    trades, quotes = rows.assign(price=mid, size=1.0), rows.assign(bid=mid - 0.25, ask=mid + 0.25)
    return trades[is_trade].reset_index(drop=True), quotes[~is_trade].reset_index(drop=True)


def one_tape(trades, quotes):
    return pd.concat([trades.assign(kind="trade"), quotes.assign(kind="quote")]).sort_values(
        "ts", kind="stable"
    )


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def by_symbol(table):
    return table.sort_values("id").reset_index(drop=True)


def test_trades_come_first_in_a_timestamp_whatever_the_order_of_files(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    trades, quotes = market()
    trades = trades[5:]
    files = [saved(quotes, tmp_path / "a.csv"), saved(trades, tmp_path / "b.csv")]
    expected = read_tape(saved(one_tape(trades, quotes), tmp_path / "c.csv"))
    assert read_tape(files) == read_tape(files[::-1]) == read_tape(files[1], files[0]) == expected
    assert read_tape(trades, quotes) == read_tape(one_tape(trades, quotes))


@pytest.mark.parametrize("seed", range(3))
def test_quotes_move_no_trade_of_files_with_late_and_wrong_stamps(tmp_path, monkeypatch, seed):
    small_blocks(monkeypatch)
    tape = rough_tape(seed, 900)
    files = [saved(own, tmp_path / f"{symbol}.csv") for symbol, own in tape.groupby("symbol")]
    quotes = tape.assign(bid=tape.price - 0.01, ask=tape.price + 0.01).sort_values("ts", kind="stable")
    path = saved(quotes[["ts", "symbol", "bid", "ask"]].dropna(), tmp_path / "q.csv")
    assert [row for row in read_tape([path, *files]) if row[2] != "quote"] == read_tape(files)
    plain, quoted = ft.replay(files, CONFIG), ft.replay(files, CONFIG, quotes=path)
    assert_frame_equal(quoted.bars, plain.bars)
    assert_frame_equal(*(one.rejects.dropna(subset="seq").reset_index(drop=True) for one in (quoted, plain)))
    assert quoted.counts["quotes"] > 800


@pytest.mark.parametrize("in_blocks", ["trades", "quotes", "both"])
def test_a_block_of_rows_for_each_symbol_fills_as_merged_rows_do(tmp_path, monkeypatch, in_blocks):
    trades, quotes = market()
    expected = by_symbol(ft.replay(one_tape(trades, quotes), CONFIG).labels)
    trades = trades if in_blocks == "quotes" else trades.sort_values("symbol", kind="stable")
    quotes = quotes if in_blocks == "trades" else quotes.sort_values("symbol", kind="stable")
    assert_frame_equal(by_symbol(ft.replay(trades, CONFIG, quotes=quotes).labels), expected)
    assert (expected.fill_kind == "quotes").all() and len(expected) > 20

    small_blocks(monkeypatch)
    files = saved(trades, tmp_path / "t.csv"), saved(quotes, tmp_path / "q.csv")
    with pytest.raises(ft.InputError, match="give --sort"):
        ft.replay(files[0], CONFIG, quotes=files[1])
    found = by_symbol(ft.replay(files[0], CONFIG, quotes=files[1], sort=True).labels)
    np.testing.assert_allclose(found.net_ret, expected.net_ret)


@pytest.mark.parametrize("given", ["each day's", "overlapping", "all", "mixed"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_days_with_a_state_equal_one_run(tmp_path, given, seed):
    trades, quotes = market(seed)
    whole = ft.replay(trades, CONFIG, quotes=quotes, state=tmp_path / "whole")
    cuts = [0, *np.sort(np.random.default_rng(seed).choice(quotes.ts, 3)), 2**62]
    days = []
    for start, stop in pairwise(cuts):
        margin = {"overlapping": 40 * 10**9, "all": 2**62 - 1}.get(given, 0)
        own = (
            trades[trades.ts.between(start, stop, "left")],
            quotes[quotes.ts.between(start - margin, stop + margin, "left")],
        )
        if given == "mixed":
            own = one_tape(trades[trades.ts < stop], quotes[quotes.ts < stop]), None
        days.append(ft.replay(own[0], CONFIG, quotes=own[1], state=tmp_path / "state"))
    if given == "mixed":
        whole = ft.replay(one_tape(trades, quotes), CONFIG)
    assert_frame_equal(pd.concat([day.labels for day in days], ignore_index=True), whole.labels)
    assert days[-1].counts == whole.counts


def test_quotes_given_before_their_trades_wait_and_old_ones_are_passed_over(tmp_path):
    trades, quotes = market()
    first, state = trades.ts < trades.ts[300], tmp_path / "state"
    ft.replay(trades[first], CONFIG, state=state)
    early = ft.replay(quotes, CONFIG, state=state)
    assert early.config.ticks.price == "trade" and early.bars.empty and early.rejects.empty
    late = ft.replay(trades[~first], CONFIG, state=state)
    whole = ft.replay(trades, CONFIG, quotes=quotes).labels.set_index("id")
    found = late.labels[late.labels.signal_ts > pd.Timestamp(trades.ts[320], tz="UTC")].set_index("id")
    assert len(found) > 20 and (found.net_ret == whole.net_ret[found.index]).all()


def test_quotes_alone_are_labelled_at_the_mid_also_on_the_next_day(tmp_path):
    _, quotes = market(symbols="A")
    whole = ft.replay(quotes, CONFIG)
    assert whole.config.ticks.price == "mid" and "only quotes" in whole.summary()
    assert whole.bars.close[0] == (quotes.bid[4] + quotes.ask[4]) / 2
    days = [ft.replay(part, CONFIG, state=tmp_path / "state") for part in (quotes[:2000], quotes[1500:])]
    assert_frame_equal(pd.concat([day.labels for day in days], ignore_index=True), whole.labels)
    assert ft.replay(quotes, ft.Config().to_dict()).config.ticks.price == "mid"


def test_a_file_that_opens_with_many_quotes_is_not_taken_for_quotes_alone(tmp_path, monkeypatch):
    small_blocks(monkeypatch)
    trades, quotes = market()
    assert ft.replay(saved(one_tape(trades[-50:], quotes), tmp_path / "a.csv"), CONFIG).counts["ticks"] == 50


def test_a_symbol_with_only_quotes_among_traded_ones_is_named_and_the_advice_works():
    trades, quotes = market()
    trades = trades[trades.symbol == "A"]
    result = ft.replay(trades, CONFIG, quotes=quotes)
    assert set(result.bars.symbol) == {"A"} and "no trades of 'B'" in result.run["warnings"][0]
    result = ft.replay(trades, CONFIG | {"symbols": {"B": {"ticks": {"price": "mid"}}}}, quotes=quotes)
    assert set(result.bars.symbol) == {"A", "B"} and not result.run["warnings"]


def test_unnamed_quotes_go_to_the_lone_symbol_and_named_ones_never(tmp_path):
    trades, quotes = market(symbols="A")
    expected, unnamed = ft.replay(trades, CONFIG, quotes=quotes).labels.net_ret, quotes.drop(columns="symbol")
    for ticks, beside in [
        (trades, unnamed),
        (trades, saved(unnamed, tmp_path / "book.csv")),
        (trades.drop(columns="symbol"), quotes),
    ]:
        np.testing.assert_allclose(ft.replay(ticks, CONFIG, quotes=beside).labels.net_ret, expected)
    for beside in (quotes.assign(symbol="B"), saved(unnamed, tmp_path / "B.csv")):
        assert "no trades of 'B'" in ft.replay(trades, CONFIG, quotes=beside).run["warnings"][0]
    assert "no trades of 'UNNAMED'" in ft.replay(market()[0], CONFIG, quotes=unnamed).run["warnings"][0]


def test_quotes_beside_a_lone_file_do_not_rename_it(tmp_path):
    trades = write(tmp_path / "day/trades.csv", "ts,price,size", f"{NOON},10,1")
    write(tmp_path / "day/quotes.csv", "ts,bid,ask", f"{NOON},9,11")
    assert [row[1] for row in read_tape(tmp_path / "day")] == [read_tape(trades)[0][1]] * 2


def test_symbol_picks_among_quote_files_that_their_paths_name(tmp_path):
    trades, quotes = market()
    files = [
        saved(own.drop(columns="symbol"), tmp_path / f"{name}.csv") for name, own in quotes.groupby("symbol")
    ]
    assert (
        ft.replay(trades, CONFIG, quotes=files, symbol="A").counts["quotes"] == (quotes.symbol == "A").sum()
    )


def test_options_reach_quotes_in_the_users_own_layout_but_not_a_vendors(tmp_path):
    trades = write(tmp_path / "A.csv", "When,Preis,Stk", "2024-01-02 13:00:00,1050,2")
    options = {"columns": "ts=When,price=Preis,size=Stk", "tz": "Europe/Berlin", "price_scale": 100}
    own = write(
        tmp_path / "A_quotes.csv", "When,Sent,bid,ask", "2024-01-02 13:00:00,2024-01-02 13:00:09,1000,1100"
    )
    lean = write(tmp_path / "a/20240102_quote.csv", "25200000,100000,2,110000,3,P,1,0")
    bare = write(tmp_path / "A.txt", "2024-01-02 13:00:00,1100,1000")
    expected = [(NOON, "A", 10.5, None, None), (NOON, "A", "quote", 10, 11)]
    assert read_tape(trades, own, **options) == read_tape(trades, lean, **options) == expected
    with pytest.raises(ft.InputError, match="--quote-columns ts=1,bid=2,ask=3"):
        read_tape(trades, bare, **options)
    assert read_tape(trades, bare, quote_columns="ts=1,ask=2,bid=3", **options) == expected


def test_quotes_that_cannot_be_the_trades_own_are_not_used_in_silence():
    trades, quotes = market()
    with pytest.raises(ft.InputError, match=r"about (99\.\d|100) times"):
        ft.replay(trades, CONFIG, quotes=quotes.assign(bid=quotes.bid * 100, ask=quotes.ask * 100))
    with pytest.raises(ft.InputError, match="no bid or ask column"):
        ft.replay(trades, CONFIG, quotes=trades)
    shifted = quotes.assign(ts=quotes.ts + 5 * 3600 * 10**9)
    assert "before or after the trades" in ft.replay(trades, CONFIG, quotes=shifted).run["warnings"][0]


def test_rejected_trades_and_quotes_are_limited_apart():
    trades, quotes = market()
    with pytest.raises(ft.InputError, match=r"ticks \(33%\) were rejected"):
        ft.replay(trades.assign(size=np.where(trades.index % 3, 1, -1)), CONFIG, quotes=quotes)
    some = quotes.assign(bid=quotes.bid.where(quotes.index % 8 > 0), ask=np.nan)
    assert ft.replay(trades, CONFIG, quotes=some).counts["rejected_quotes"]["bad_quote"] > len(trades) / 4
    with pytest.raises(ft.InputError, match=r"quotes \(100%\) were rejected"):
        ft.replay(trades, CONFIG, quotes=quotes.assign(bid=np.nan, ask=np.nan))


def test_the_commands_take_quotes(tmp_path):
    trades, quotes = (
        saved(table, tmp_path / name) for table, name in zip(market(), ("t.csv", "q.csv"), strict=True)
    )
    assert firsttouch("replay", trades, "--quotes", quotes, "--out", tmp_path / "out").code == 0
    assert ft.read_run(tmp_path / "out")["counts"]["quotes"] == len(market()[1])
    assert "only quotes" in firsttouch("replay", "--quotes", quotes).out


@pytest.mark.slow
def test_real_quotes_change_no_bar_event_touch_or_reject(real_data):
    config, quotes = {"meta": {"model": "none"}}, real_data / "lean_extra/equity/usa/tick"
    for ticks, more in [
        (real_data / "us_equities.parquet", {"quotes": quotes}),
        (real_data / "lean", {"ticks": [real_data / "lean_extra", real_data / "lean"]}),
    ]:
        plain, quoted = ft.replay(ticks, config), ft.replay(**{"ticks": ticks, "config": config} | more)
        assert_frame_equal(quoted.bars, plain.bars)
        assert_frame_equal(quoted.rejects, plain.rejects)
        touches = [by_symbol(one.labels)[["id", "exit_ts", "barrier", "ret"]] for one in (quoted, plain)]
        assert_frame_equal(*(one[one.id.isin(touches[1].id)].reset_index(drop=True) for one in touches))
        assert (quoted.labels.query("symbol != 'SPY'").fill_kind == "quotes").mean() > 0.9
