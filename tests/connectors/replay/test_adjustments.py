"""Splits, dividends and rolls, from a file and from the prices' own columns."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.sources.batches import are_adjustments
from support.command_line import firsttouch
from support.replays import assert_same_results
from support.sources import ns, small_blocks, write
from support.tapes import DAY, EVERY_TICK, merged, ticks

DAILY = merged(EVERY_TICK, barriers={"target": 0.05, "horizon": "5 bars"})
SPLIT_DAY, EX_DAY = 40, 20


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def placed(prices, adjustments=None, config=None, **options):
    """Each adjustment as its symbol, its ratio (0 for a break) and the time of the next price."""
    stream = open_ticks(
        prices, ReadOptions.of(**options), ft.Config.from_dict(config or {}), adjustments=adjustments
    )
    found = []
    for batch in stream:
        for row in np.flatnonzero(is_adjustment := are_adjustments(batch)):
            ratio, following = batch.column("ratio")[row], batch.ts[row + is_adjustment[row:].argmin()]
            found.append(
                (batch.symbols[batch.symbol_codes()[row]], round(np.nan_to_num(ratio), 4), following)
            )
    return found


def unsplit(days=60):
    """Daily candles in whole cents that stay so when halved."""
    close = 100 + 0.02 * np.cumsum(np.random.default_rng(1).integers(-60, 61, days))
    frame = pd.DataFrame({"Date": pd.bdate_range("2024-01-02", periods=days), "Close": close.round(2)})
    frame["Open"] = frame.Close.shift(fill_value=100.0)
    return frame.assign(High=frame.Close + 2, Low=frame.Close - 2, Volume=1000.0)


def as_traded():
    frame = unsplit()
    frame.loc[SPLIT_DAY:, ["Open", "High", "Low", "Close"]] /= 2
    return frame


def day(number):
    return unsplit().Date[number].value


def on(number, value):
    return np.where(unsplit().index == number, value, 0.0)


def with_adj_close(frame, until=None):
    """As downloaded on day `until`: a 1% dividend and the split are taken out of the days before them."""
    frame = frame[:until]
    factor = np.where((frame.index < EX_DAY) & (frame.index[-1] >= EX_DAY), 0.99, 1)
    factor = factor * np.where((frame.index < SPLIT_DAY) & (frame.index[-1] >= SPLIT_DAY), 0.5, 1)
    return frame.assign(**{"Adj Close": (frame.Close * factor).round(6)})


def same_labels(found, expected):
    columns = ["entry_ts", "exit_ts", "barrier", "ret"]
    assert len(expected) > 30
    pd.testing.assert_frame_equal(found[columns], expected[columns])


@pytest.mark.parametrize(
    "lines",
    [
        ["ts,symbol,ratio", "2024-02-27T00:00:00Z,A,0.5"],
        ["Date,Ticker,Ratio", "02/27/2024,a,0.5", "02/27/2024,a,0.5"],
        ["ex date;ratio", "27.02.2024;0,5"],
        ["ts,ratio", "20240227,0.5", "19990101,0.25", "20300101,3"],
        ["date,ratio", "27 Feb 2024,0.25", "27 Feb 2024,2"],
        ['{"ts": "2024-02-27", "symbol": "A", "ratio": 0.5}'],
    ],
)
def test_a_stated_split_gives_the_labels_of_the_tape_without_it(lines):
    result = ft.replay(
        as_traded(), DAILY, from_bars=True, symbol=None, adjustments=write(Path("splits.txt"), *lines)
    )
    same_labels(result.labels, ft.replay(unsplit(), DAILY, from_bars=True).labels)
    assert "Applied 1 adjustment from" in " ".join(result.run["assumptions"]) and not result.run["warnings"]


@pytest.mark.parametrize(
    ("stamps", "config", "options"),
    [
        (["2024-01-08 19:30-05:00", "2024-01-09 04:00-05:00"], {}, {}),
        (["2024-01-08 16:00+11:00", "2024-01-09 10:00+11:00"], {}, {}),
        (["2024-01-08 19:30", "2024-01-09 04:00"], {}, {"tz": "America/New_York"}),
        (pd.DatetimeIndex(["2024-01-08", "2024-01-09"], tz="Asia/Tokyo"), {}, {}),
        (["2024-01-09 00:30Z", "2024-01-09 09:00Z"], {"session": {"calendar": "NYSE", "extended": True}}, {}),
        (
            ["2024-01-08 21:59Z", "2024-01-08 23:00Z"],
            {"session": {"hours": "18:00-17:00", "tz": "America/New_York"}},
            {},
        ),
    ],
)
def test_a_date_starts_between_the_last_tick_before_it_and_its_first(stamps, config, options):
    prices = pd.DataFrame({"ts": stamps, "symbol": "A", "price": [100, 50], "size": 1})
    stated = pd.DataFrame({"date": ["2024-01-09"], "symbol": "A", "ratio": 0.5})
    [batch, *_] = open_ticks(
        prices, ReadOptions.of(**options), ft.Config.from_dict(config), adjustments=stated
    )
    assert batch.column("kind").tolist() == [0, 3, 0] and batch.ts[0] < batch.ts[1] <= batch.ts[2]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            ["ts,symbol,ratio", "2024-01-03,A,2:1"],
            r"splits.csv, line 2: the ratio '2:1' is not a number. A ratio is",
        ),
        (
            ["ts,symbol,ratio", "2024-01-03,A,0.5", "soon,A,0.5"],
            "splits.csv, line 3: .*'soon'.*as 2024-01-31",
        ),
        (["ts,symbol,ratio", "2024-01-03,A,0"], "line 2: the ratio is 0"),
        (
            ["ts,symbol,split", "2024-01-03,A,2"],
            "splits.csv: adjustments need .* has the columns 'ts', 'symbol', 'split'",
        ),
        (["ts,ratio", "2024-01-03,0.5"], "name no symbol"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(lines, cause):
    prices = pd.concat([ticks([1, 2]), ticks([1, 2], symbol="B")])
    with pytest.raises(ft.InputError, match=cause):
        ft.replay(prices, adjustments=write(Path("splits.csv"), *lines))


@pytest.mark.parametrize(
    ("prices", "symbol", "ratio", "warning"),
    [
        (as_traded, "A", 2, "do not show"),
        (unsplit, "A", 0.5, "do not show"),
        (unsplit, "B", 0.5, "no prices of 'B'"),
    ],
)
def test_an_adjustment_that_does_not_fit_the_prices_is_warned_of(prices, symbol, ratio, warning):
    stated = {"ts": [day(SPLIT_DAY)], "symbol": symbol, "ratio": ratio}
    result = ft.replay(prices().assign(symbol="A"), DAILY, from_bars=True, adjustments=stated)
    assert warning in result.run["warnings"][0]


def test_a_symbol_in_another_letter_case_is_warned_of():
    stated = {"date": ["2024-02-27"] * 2, "symbol": ["a", "B"], "ratio": 0.99}
    result = ft.replay(pd.concat([ticks([1, 2]), ticks([1, 2], symbol="B")]), adjustments=stated)
    assert "different symbols: 'A' and 'a'" in result.run["warnings"][0]


@pytest.mark.parametrize("off", [DAY // 24, 6 * DAY, 3650 * DAY, -3650 * DAY])
@pytest.mark.parametrize("row", [0, 25, 199])
def test_a_wrong_stamp_costs_no_adjustment(off, row):
    prices = ticks(100 * 0.999 ** (np.arange(-10, 190) // 5).clip(0), np.arange(200) * 3600)
    stated = prices[["ts", "symbol"]][15::5].assign(ratio=0.999)
    prices.loc[row, "ts"] += pd.Timedelta(off)
    result = ft.replay(prices, {"bars": {"kind": "tick", "threshold": 1}}, adjustments=stated)
    assert len(result.rejects) <= 9 and result.rejects.ratio.isna().all()
    assert result.bars.adjustment.iloc[-2] == pytest.approx(0.999**37)


@pytest.mark.parametrize("decimals", [2, 6])
def test_adj_close_shows_splits_and_dividends_beyond_its_rounding(decimals, monkeypatch):
    small_blocks(monkeypatch)
    frame = with_adj_close(as_traded()).assign(
        **{"Stock Splits": on(SPLIT_DAY, 2), "Dividends": on(EX_DAY, 1)}
    )
    frame.round({"Adj Close": decimals}).to_csv("A.csv", index=False)
    found = placed("A.csv", from_bars=True)
    assert [ts for *_, ts in found] == [day(EX_DAY), day(SPLIT_DAY)]
    assert [ratio for _, ratio, _ in found] == pytest.approx([0.99, 0.5], abs=2e-4)
    assert not placed("A.csv", from_bars=True, unadjusted=True)
    assert not placed("A.csv", from_bars=True, columns="price=Adj Close")
    stated = {"date": ["2024-02-27"], "ratio": 0.51}
    assert placed("A.csv", stated, from_bars=True)[1:] == [("A", 0.51, day(SPLIT_DAY))]


def test_stock_splits_count_only_where_the_prices_show_them():
    columns = {"Stock Splits": on(SPLIT_DAY, 2), "symbol": "A"}
    assert placed(as_traded().assign(**columns), from_bars=True) == [("A", 0.5, day(SPLIT_DAY))]
    assert not placed(unsplit().assign(**columns), from_bars=True)


def test_dividends_count_only_in_prices_as_traded():
    frame = unsplit().assign(Dividends=on(EX_DAY, 2), symbol="A")
    ratio = 1 - 2 / frame.Close[EX_DAY - 1]
    frame.loc[EX_DAY:, ["Open", "Close"]] -= 2
    assert placed(frame, from_bars=True) == [("A", round(ratio, 4), day(EX_DAY))]
    frame.loc[: EX_DAY - 1, ["Open", "Close"]] *= ratio
    assert not placed(frame, from_bars=True) and not placed(
        frame.round({"Open": 2, "Close": 2}), from_bars=True
    )


def test_two_downloads_make_no_step_where_they_meet():
    with_adj_close(as_traded(), 15).to_csv("A_2024-01-01.csv", index=False)
    with_adj_close(as_traded())[15:].to_csv("A_2024-01-23.csv", index=False)
    assert placed("A_*.csv", from_bars=True) == [("A", 0.99, day(EX_DAY)), ("A", 0.5, day(SPLIT_DAY))]


def rewritten(until):
    """As yfinance gives it: once the split has happened, all earlier prices are halved."""
    frame = as_traded()[:until]
    if until > SPLIT_DAY:
        frame.loc[: SPLIT_DAY - 1, ["Open", "High", "Low", "Close"]] /= 2
    return frame.assign(**{"Stock Splits": on(SPLIT_DAY, 2)[:until]})


@pytest.mark.parametrize(
    ("download", "whole"),
    [
        (lambda until, _: with_adj_close(as_traded(), until), with_adj_close(as_traded())),
        (lambda until, since: with_adj_close(as_traded())[since:until], with_adj_close(as_traded())),
        (lambda until, _: rewritten(until), as_traded().assign(**{"Stock Splits": on(SPLIT_DAY, 2)})),
        (
            lambda until, since: rewritten(until)[since:],
            as_traded().assign(**{"Stock Splits": on(SPLIT_DAY, 2)}),
        ),
    ],
    ids=["Adj Close anew", "one download in parts", "prices anew", "only the new days"],
)
@pytest.mark.slow
def test_day_by_day_equals_one_run(download, whole):
    ends = [0, EX_DAY, EX_DAY + 1, SPLIT_DAY, SPLIT_DAY + 1, SPLIT_DAY + 2, 60]
    for since, until in pairwise(ends):
        for _ in range(2):
            ft.replay(download(until, since), DAILY, from_bars=True, out="out", state="state")
    assert ft.replay(whole, DAILY, from_bars=True, out="whole").bars.adjustment.iloc[-1] <= 0.5
    assert_same_results("out", "whole")


@pytest.mark.parametrize("each_day", [True, False])
def test_a_state_skips_the_adjustments_that_it_has_seen_and_keeps_those_ahead(each_day):
    frame = as_traded().assign(symbol="A")
    stated = pd.DataFrame({"ts": [day(0) - 99 * DAY, day(10), day(EX_DAY), day(SPLIT_DAY)], "symbol": "A"})
    stated["ratio"] = [0.9, 0.98, 0.99, 0.5]
    for since in range(0, 60, 20):
        given = stated if each_day or not since else None
        ft.replay(
            frame[since : since + 20], DAILY, from_bars=True, adjustments=given, out="out", state="state"
        )
    ft.replay(frame, DAILY, from_bars=True, adjustments=stated, out="whole")
    assert_same_results("out", "whole")
    forgotten = pd.concat([stated, stated[1:2].assign(ts=day(30))])
    result = ft.replay(frame, from_bars=True, adjustments=forgotten, out="out", state="state")
    assert result.rejects.reason.tolist() == ["late_adjustment"]


def databento(path, date, instrument, symbol="ES.c.0"):
    rows = (f"{ns(date) + n},{instrument},T,B,{4800 + 60 * instrument},1,{symbol}" for n in range(3))
    return write(Path(path), "ts_event,instrument_id,action,side,price,size,symbol", *rows)


def test_a_continuous_future_breaks_at_its_new_contract_also_between_files_and_runs():
    files = [databento("a.csv", "2024-01-02", 7), databento("b.csv", "2024-01-03", 8)]
    assert placed(files) == [("ES.c.0", 0, ns("2024-01-03"))]
    assert not placed([databento(f"{n}.csv", f"2024-01-0{n}", n, "AAPL") for n in (2, 3)])
    for file in [*files, *files]:
        ft.replay(file, EVERY_TICK, out="out", state="state")
    assert set(ft.replay(files, EVERY_TICK, out="whole").labels.barrier) == {"break"}
    assert_same_results("out", "whole")


def test_a_lean_tree_of_candles_is_read_with_its_factor_files():
    usa = Path("data/equity/usa")
    write(
        usa / "daily/abc.csv",
        "20240105 00:00,1000000,1010000,990000,1005000,70",
        "20240108 00:00,502500,510000,500000,505000,90",
    )
    write(usa / "factor_files/abc.csv", "19980102,0.9,0.5,1", "20240105,0.9,0.5,100.5", "20501231,0.9,1,0")
    result = ft.replay("data", from_bars=True)
    assert result.bars[["symbol", "close", "adjustment"]].values.tolist() == [
        ["ABC", 100.5, 1],
        ["ABC", 50.5, 0.5],
    ]
    assert result.run["this_run"]["rows_read"] == 2
    expected = [("ABC", 0.5, ns("2024-01-08 05:00"))]
    assert placed("data", usa / "factor_files", from_bars=True) == expected
    assert placed("data", {"date": ["2024-01-08"], "ratio": 0.5}, from_bars=True) == expected
    with pytest.raises(ft.InputError, match="from-bars"):
        ft.replay("data")

    write(usa / "minute/abc/20240108_trade.csv", "34200000,502500,510000,500000,505000,90")
    [batch] = open_ticks(usa / "minute", ReadOptions.of(from_bars=True, unadjusted=True))
    assert (batch.ts[0], batch.price[0], batch.column("candle_open")[0]) == (
        ns("2024-01-08 14:30"),
        50.5,
        50.25,
    )
    with pytest.raises(ft.InputError, match="minute and daily"):
        ft.replay("data", from_bars=True)


@pytest.mark.parametrize("with_factors", [True, False])
def test_real_daily_candles_give_no_false_label_at_a_split_or_a_wild_open(real_data, with_factors):
    usa, own = real_data / "lean_extra/equity/usa", Path("equity/usa")
    for name in ["daily/ibm.zip", *["factor_files/ibm.csv"] * with_factors]:
        (own / name).parent.mkdir(parents=True)
        shutil.copy(usa / name, own / name)
    labels = ft.replay(own, DAILY, from_bars=True).labels
    across = labels[(labels.entry_ts < "1999-05-27") & (labels.exit_ts >= "1999-05-26")]
    assert len(across) > 1 and across.ret.abs().max() < 0.1
    assert set(labels[labels.barrier == "break"].exit_ts.dt.strftime("%Y-%m")) == (
        set() if with_factors else {"1999-05"}
    )


def test_the_command_takes_adjustments_that_lie_among_the_ticks():
    Path("data").mkdir()
    as_traded().to_csv("data/A.csv", index=False)
    write(Path("data/splits.csv"), "date,ratio", "2024-02-27,0.5")
    finished = firsttouch("replay", "data", "--from-bars", "--adjustments", "data/splits.csv")
    assert finished.code == 0 and "A by 0.5 at 2024-02-27" in " ".join(finished.out.split())


def test_a_date_is_refused_if_the_market_trades_through_midnight_utc():
    times = pd.DatetimeIndex([f"2024-01-{day} {hour}" for day in (10, 11) for hour in ("10:50", "11:10")])
    ticks = pd.DataFrame({"ts": times.tz_localize("Australia/Sydney").tz_convert("UTC"), "size": 1.0})
    ticks["price"], split = [100.0, 100, 50, 50], pd.DataFrame({"date": ["2024-01-11"], "ratio": 0.5})
    config = {"bars": {"kind": "tick", "threshold": 1}}
    with pytest.raises(ft.InputError, match="row 1: this gives only a date"):
        ft.bars(ticks, config, adjustments=split)
    bars = ft.bars(ticks, config, adjustments=split, tz="Australia/Sydney")
    assert list(bars.adjustment) == [1, 1, 0.5, 0.5]
