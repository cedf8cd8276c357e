"""Replays of the user's own events, columns and candles, whole and day by day."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources.events import look_ahead
from firsttouch.connectors.sources.formats import tables
from support.candles import candles, daily
from support.command_line import firsttouch
from support.replays import SHORT_BARS, assert_same_results, tape
from support.sources import write

FIXED = {"barriers": {"target": 0.01, "horizon": "5 bars"}, "primary": {"kind": "long"}}
STATES = Path(__file__).parents[2] / "fixtures" / "state"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def some_events(prices, count=150):
    events = prices.sample(count, replace=True, random_state=1)[["ts", "symbol"]].reset_index(drop=True)
    events["ts"] -= pd.to_timedelta(events.index % 2, "ms")
    return events.assign(side=np.where(events.index % 3, 1, -1), mood=events.index / 10)


def test_each_event_is_one_label_open_signal_or_reject_with_its_line():
    daily(30).to_csv("SPY.csv")
    lines = [
        *["2024-01-10,SPY,long,twin,1"] * 2,
        "2023-01-10,SPY,1,early,2",
        "2025-01-10,SPY,1,late,3",
        "2024-01-10,QQQ,1,other,4",
        "soon,SPY,1,untimed,5",
        "2024-01-10,SPY,maybe,unsure,6",
        "2024-01-10,SPY,0,flat,7",
        "2024-02-15,SPY,1,last,8",
        "2024-02-16,SPY,1,tomorrow,9",
    ]
    write(Path("mine.csv"), "ts,symbol,side,id,mood", *lines)
    result = ft.replay("SPY.csv", FIXED, events="mine.csv", from_bars=True)
    assert list(result.labels.event_id) == ["twin"] * 2 and list(result.labels.f_mood) == [1, 1]
    assert list(result.open.event_id) == ["last"] and set(result.rejects.file) == {"mine.csv"}
    assert sorted(result.rejects[["line", "event_id", "reason"]].to_numpy().tolist()) == [
        [4, "early", "before_first_price"],
        [5, "late", "after_last_price"],
        [6, "other", "unknown_symbol"],
        [7, "untimed", "unreadable_time"],
        [8, "unsure", "unreadable_side"],
        [9, "flat", "no_side"],
        [11, "tomorrow", "after_last_price"],
    ]
    assert result.counts["rejected_events"] == result.rejects.reason.value_counts().to_dict()
    assert (result.counts["unreadable"], result.run["this_run"]["rows_read"]) == ({}, 30)
    summary = " ".join(result.summary().split())
    assert "10 given: 2 labelled, 1 still open, 7 rejected" in summary and "'mood' are features" in summary


@pytest.mark.parametrize("row", [450, 498, 499])
def test_a_wrong_stamp_brings_no_event_forward_even_at_a_batchs_end(row, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_ROWS", 500)
    ticks = pd.DataFrame(
        {"ts": pd.date_range("2024-01-02", periods=900, freq="s"), "price": 100.0, "size": 1.0}
    )
    entries = list(range(502, 890, 5))
    events = pd.DataFrame({"ts": ticks.ts[entries] + pd.Timedelta("1ms")})
    ticks.loc[row, "ts"] += pd.Timedelta("1h")
    assert ft.replay(ticks, FIXED, events=events).signals.entry_seq.tolist() == entries


@pytest.mark.parametrize("rows_ahead", [700, 2**20])
@pytest.mark.parametrize("fault", ["ahead", "late"])
def test_a_symbol_with_few_rows_in_the_next_batch_is_judged_by_later_ones(fault, rows_ahead, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_ROWS", 500)
    monkeypatch.setattr(look_ahead, "ROWS_AHEAD", rows_ahead)
    own = pd.DataFrame({"ts": pd.date_range("2024-01-02", periods=2000, freq="s"), "symbol": "A"})
    others = pd.DataFrame({"ts": own.ts[499] + pd.to_timedelta(range(1, 501), "ms"), "symbol": "B"})
    entries = [502, 507] if fault == "ahead" else [498]
    events = pd.DataFrame({"ts": own.ts[entries] + pd.Timedelta("1ms"), "symbol": "A"})
    if fault == "ahead":
        own.loc[499, "ts"] += pd.Timedelta("1h")
    else:
        others.loc[200] = own.loc[450]
    ticks = pd.concat([own[:500], others, own[500:]], ignore_index=True).assign(price=100.0, size=1.0)
    assert ft.replay(ticks, FIXED, events=events).signals.entry_seq.tolist() == entries


def test_rejected_events_fail_no_run_and_the_summary_says_why():
    prices = daily(30)
    result = ft.replay(prices, events=prices.index.repeat(10), from_bars=True)
    assert result.counts["rejected_events"] == {"no_target": 300}
    assert "300 of your events were rejected, most as no_target" in " ".join(result.summary().split())


@pytest.mark.parametrize("given", ["the same", "growing", "once"])
@pytest.mark.slow
def test_day_by_day_equals_one_run(given):
    prices = tape()
    events = some_events(prices)
    events = pd.concat([events, events[:5]], ignore_index=True).astype({"side": object})
    events.loc[7, "side"] = "maybe"
    whole = ft.replay(prices, SHORT_BARS, events=events, out="whole", state="whole.state")
    assert len(whole.labels) > 100
    for start, stop in pairwise([0, 2_000, 2_001, 6_000, len(prices)]):
        today = events[events.ts <= prices.ts[:stop].max()] if given == "growing" else events
        today = None if given == "once" and start else today
        ft.replay(prices[max(start - 50, 0) : stop], SHORT_BARS, events=today, out="out", state="state")
    assert_same_results("out", "whole")


def test_events_wait_in_the_state_and_one_that_comes_too_late_is_rejected_once():
    prices = daily(40)
    first = ft.replay(prices[:20], FIXED, events=prices.index[[5, 30]], from_bars=True, state="state")
    assert first.counts["waiting_events"] == 1 and "1 waiting" in first.summary()
    for stop in (25, 40):
        result = ft.replay(prices[:stop], events=prices.index[[5, 6]], state="state")
    assert (result.counts["labels"], result.counts["rejected_events"]) == (2, {"late": 1})
    assert result.run["this_run"]["events"] == {"read": 2, "already_seen": 2}
    ft.replay(prices, from_bars=True, state="cusum")
    with pytest.raises(ft.ConfigError, match="start a new state"):
        ft.replay(prices, events=prices.index, state="cusum")


@pytest.mark.parametrize("times", ["daily", "irregular"])
@pytest.mark.slow
def test_candles_one_at_a_time_equal_one_run(times):
    gaps = np.random.default_rng(2).integers(1_000, 900_000, 24).cumsum()
    prices = daily(24) if times == "daily" else candles(pd.Timestamp("2024") + pd.to_timedelta(gaps, "ms"))
    events = prices.index[::2]
    ft.replay(prices, FIXED, events=events, from_bars=True, out="whole", state="whole.state")
    for start, stop in [(0, 1), (1, 2), (2, 3), (1, 19), (0, 4), (19, 20), (20, 24)]:
        ft.replay(prices[start:stop], FIXED, events=events, from_bars=True, out="out", state="state")
    assert_same_results("out", "whole")
    assert ft.read_run("out")["counts"]["labels"] > 8


def test_a_group_of_candles_with_quotes_stays_merged_while_their_length_is_not_known():
    times = pd.date_range("2024-01-02", periods=30, freq="5min")
    prices = pd.concat({"A": candles(times), "B": candles(times, seed=1)}).sort_index(level=1)
    # Only a quote from the candle's end can fill an order that leaves then.
    quotes = pd.DataFrame(
        {"ts": times + pd.Timedelta("5min"), "symbol": "A", "bid": 99.0, "ask": 100.0 + np.arange(30)}
    )
    given = {"events": pd.DataFrame(index=prices.index[::3]), "quotes": quotes, "from_bars": True}
    config = FIXED | {"groups": {"both": {"symbols": ["A", "B"]}}}
    labels = ft.replay(prices, config, out="whole", state="whole.state", **given).labels.query(
        "symbol == 'A'"
    )
    assert len(labels) > 5 and list(labels.entry_fill) == list(100.0 + labels.entry_seq)
    for start, stop in pairwise([0, 2, 4, 20, 60]):
        ft.replay(prices[start:stop], config, out="out", state="state", **given)
    assert_same_results("out", "whole")
    assert not len(ft.read_table("out", "rejects"))


@pytest.mark.slow
def test_events_on_real_ticks_enter_at_the_last_used_price(real_data):
    prices = pd.read_parquet(real_data / "us_equities.parquet")[:300_000]
    events = some_events(prices[5_000:], 2_000)
    result = ft.replay(prices, FIXED | {"ticks": {"spike_filter": False}}, events=events)
    signals = result.signals.sort_values("event_ts")
    known = prices.astype({"symbol": str, "ts": signals.event_ts.dtype})
    expected = pd.merge_asof(
        signals.astype({"symbol": str}), known, left_on="event_ts", right_on="ts", by="symbol"
    )
    assert len(signals) + sum(result.counts["rejected_events"].values()) == 2_000 < len(signals) + 10
    assert list(signals.entry_price) == list(expected.price)


def test_rows_marked_by_kind_give_the_same_labels_in_a_replay_and_an_engine():
    prices = daily(60).rename(columns=str.lower).reset_index(names="ts")
    events = pd.DataFrame({"ts": prices.ts[::5], "side": -1})
    expected = ft.replay(prices, FIXED, events=events, from_bars=True)
    rows = pd.concat([events.assign(kind="event"), prices.assign(kind="candle")]).sort_values(
        "ts", kind="stable"
    )
    rows.to_csv("UNNAMED.csv", index=False)
    for _ in range(2):
        ft.replay("UNNAMED.csv", FIXED, state="state", out="out")
    assert ft.read_table("out", "labels").equals(expected.table("labels")) and not len(
        ft.read_table("out", "rejects")
    )
    with pytest.raises(ft.InputError, match="`end`"):
        ft.Engine(expected.config).process(rows)
    rows["end"] = (rows.ts + pd.Timedelta("1D")).where(rows.kind == "candle")
    pd.testing.assert_frame_equal(ft.Engine(expected.config).process(rows).labels, expected.labels)


@pytest.mark.slow
def test_a_column_on_ticks_is_a_feature_if_the_config_names_it():
    prices = tape().assign(Funding=lambda frame: frame.index.where(frame.index % 7 == 0))
    assert "not used: 'Funding'. features.columns" in " ".join(ft.replay(prices).summary().split())
    config = SHORT_BARS | {"features": {"columns": ["funding"]}}
    labels = ft.replay(prices, config).labels
    assert len(labels) and (labels.f_funding % 7 == 0).all()
    prices.to_csv("ticks.csv", index=False)
    assert ft.replay("ticks.csv", config).labels.f_funding.equals(labels.f_funding)
    assert ft.Engine(config).process(prices).labels.f_funding.equals(labels.f_funding)
    prices[:3000].to_json("ticks.jsonl", orient="records", lines=True, date_format="iso")
    assert ft.replay("ticks.jsonl", config).labels.f_funding.notna().any()
    with pytest.raises(ft.InputError, match="no input has a column 'fundng'"):
        ft.replay("ticks.jsonl", {"features": {"columns": ["fundng"]}})
    with pytest.raises(ft.InputError, match="no input has a column 'fundng'; the nearest is 'Funding'"):
        ft.replay("ticks.csv", {"features": {"columns": ["fundng"]}})


def test_a_vendors_column_is_known_by_name_with_no_header_and_a_bad_cell_rejects_its_row():
    day = 86_400_000
    lines = [f"{(19_000 + n) * day},10,12,9,11,5,{(19_001 + n) * day - 1},55,{n},2,22,0" for n in range(9)]
    write(Path("ETHUSDT-1d-2022-01.csv"), *lines, lines[-1].replace(",8,", ",many,"))
    config = FIXED | {"features": {"columns": ["count"]}, "barriers": {"target": 0.05, "stop_loss": 3}}
    result = ft.replay("ETHUSDT-1d-2022-01.csv", config, events=["2022-01-11 12:00"], from_bars=True)
    assert list(result.labels.f_count) == [3] and list(result.rejects.reason) == ["unreadable_feature"]
    assert result.counts["ambiguous"] == 1 and "ambiguous" in result.summary()


def test_a_state_from_before_candles_were_rows_goes_on_with_closes():
    """The fixture was made at commit d0815cb, from the first 100 of these candles in this file."""
    daily().to_csv("BATS_SPY, 1D.csv")
    shutil.copy(STATES / "v2-from-bars.state", "state")
    result = ft.replay("BATS_SPY, 1D.csv", FIXED, state="state")
    assert (len(result.bars), result.counts["candles"], list(result.run["symbols"])) == (
        100,
        0,
        ["BATS_SPY, 1D"],
    )
    assert result.bars.high.equals(result.bars.close) and "A new state" in " ".join(result.summary().split())


def test_a_state_of_version_3_has_its_waiting_events_and_its_candles_length():
    """The fixture is of `daily()[:100]`, with events at its rows 50 and 100, and FIXED."""
    shutil.copy(STATES / "v3.state", "state")
    prices = daily()
    result = ft.replay(prices[100:101], FIXED, events=prices.index[[50]], state="state")
    assert list(result.signals.signal_ts) == [prices.index[100].tz_localize("UTC") + pd.Timedelta("1D")]
    assert not len(result.rejects)


def test_a_state_of_version_4_knows_on_which_day_its_candles_are_stamped():
    """The fixture is of the first 12 of these candles, with FIXED and an event at row 5, and a dividend at 6.

    One more candle could not show that they are stamped on the day before.
    """
    shutil.copy(STATES / "v4.state", "state")
    prices, date = daily(tz="Asia/Tokyo").tz_convert("UTC"), daily().index[[12]]
    dividend = pd.DataFrame({"date": date, "ratio": 0.98})
    result = ft.replay(prices[12:13], FIXED, events=date, adjustments=dividend, state="state")
    assert list(result.signals.entry_price) == [prices.Close.iloc[12]]
    assert list(result.bars.adjustment) == [0.99 * 0.98]


def test_the_advice_on_narrow_targets_is_about_the_events_own():
    times = pd.date_range("2024-01-02", periods=600, freq="s")
    ticks = pd.DataFrame({"ts": times, "price": [100, 100.1] * 300, "size": 1.0, "bid": 100, "ask": 100.1})
    events = pd.DataFrame({"side": 1, "target": 0.0005}, times[10:500:10])
    assert "give your events targets of" in " ".join(ft.replay(ticks, events=events).summary().split())


def test_the_command_takes_events_from_the_folder_of_prices():
    Path("data").mkdir()
    daily().to_csv("data/SPY.csv")
    write(Path("data/mine.csv"), "date,side", "2024-06-03,sell")
    finished = firsttouch("replay", "data", "--from-bars", "--events", "data/mine.csv")
    assert finished.code == 0 and "1 given: 1 labelled" in finished.out
    assert "need prices" in firsttouch("replay", "--events", "data/mine.csv").err


def test_a_symbol_that_is_told_to_find_its_own_events_still_does():
    prices = pd.concat([daily().assign(symbol=symbol) for symbol in ("AAA", "BBB")]).sort_index(kind="stable")
    events = pd.DataFrame({"symbol": "AAA"}, prices.index[[100]])
    config = FIXED | {"symbols": {"BBB": {"events": {"kind": "every_bar"}}}}
    signals = ft.replay(prices, config, events=events, from_bars=True).signals
    assert signals.groupby("symbol").size().to_dict() == {"AAA": 1, "BBB": len(daily())}


def test_durations_are_horizons_in_a_series_and_are_named_in_a_table():
    closes = pd.Series(100.0, pd.date_range("2024-01-01", periods=9))
    horizons = pd.Series(pd.to_timedelta(["2D", "5D"]), closes.index[[0, 1]])
    assert ft.label(closes, horizons, {"barriers": {"target": 0.01}}).exit_seq.tolist() == [2, 6]
    with pytest.raises(ft.InputError, match="end holds durations"):
        ft.label(closes, horizons.to_frame("end"))
