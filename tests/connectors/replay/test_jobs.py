"""Several jobs give each symbol the rows of one. Most of these run their tasks in the test's own process."""

import shutil
import tarfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.connectors.replay.jobs import spill, work
from firsttouch.connectors.sources import open_ticks
from firsttouch.connectors.sources.batches import join
from firsttouch.connectors.sources.carried import Carried
from firsttouch.connectors.sources.ordering import interleave
from firsttouch.connectors.sources.waiting_quotes import WaitingQuotes
from support.command_line import firsttouch
from support.jobs import assert_same_by_symbol, run_jobs_here, six_symbols, write_by_symbol
from support.replays import SHORT_BARS, contents, tape, write_csv

CONFIG = SHORT_BARS | {
    "meta": {"gate": False},
    "symbols": {"AURUM2": {"meta": {"model": "none"}}},
    "groups": {"pair": {"symbols": ["BOREAL", "CINDER2", "NEVER"], "pool": True}},
}


@pytest.fixture(autouse=True)
def tasks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return run_jobs_here(monkeypatch)


@pytest.fixture
def compare(tasks, caplog):
    """Replays with one job and with two. `why` is the reason that is expected for staying in one process."""

    def both(ticks, config=SHORT_BARS, *, why=None, state=False, jobs=2, **options):
        tasks.clear()
        caplog.clear()
        for name, count in {"one": 1, "several": jobs}.items():
            ft.replay(
                ticks, config, jobs=count, out=name, state=f"{name}.state" if state else None, **options
            )
        said = [line for logger, _, line in caplog.record_tuples if logger == "firsttouch.jobs"]
        if why:
            [line] = said
            assert line.startswith("Running in one process, since") and why in line
            assert contents(Path("several")) == contents(Path("one"))
        else:
            assert not said and len(tasks) == (jobs > 1)
            assert_same_by_symbol("several", "one")
        if state:
            assert Path("several.state").read_bytes() == Path("one.state").read_bytes()
        return ft.read_run("several")

    return both


def in_order():
    return six_symbols().query("price > 0").sort_values("ts", kind="stable").reset_index(drop=True)


def quotes_of(trades):
    sides = {"bid": trades.price * 0.9998, "ask": trades.price * 1.0002}
    return trades[["ts", "symbol"]].assign(**sides)[::2]


@pytest.mark.parametrize("name", ["{}.csv", "{}.parquet"])
def test_a_file_for_each_symbol_in_time_order_gives_the_same_bytes(compare, tasks, name):
    run = compare(write_by_symbol("in", in_order().astype({"symbol": "category"}), name))
    assert tasks == [6] and all(symbol["labels"] for symbol in run["symbols"].values())
    assert contents(Path("several")) == contents(Path("one"))


@pytest.mark.slow
def test_a_state_goes_on_with_any_number_of_jobs(compare):
    ticks, junk = six_symbols(), dict.fromkeys([100, 101, 8_000, 15_000], "?,?,?,?,1")
    ticks = ticks[(ticks.symbol != "BOREAL2") | (ticks.index > 12_000)].assign(trade_id=lambda own: own.index)
    junk = {row: line + ",0" for row, line in junk.items()}
    compare(write_by_symbol("first", ticks.loc[:10_000], junk=junk), CONFIG, state=True)
    for number, (start, end) in enumerate([(7_000, 12_500), (12_000, 16_000)]):
        write_by_symbol("later", ticks.loc[start:end].query("symbol != 'CINDER'"), f"{{}}_{number}.csv", junk)
    run = compare("later", None, state=True, jobs=3)
    assert run["this_run"]["skipped"]["already_seen"] and run["this_run"]["skipped"]["duplicate"]
    compare(write_by_symbol("third", ticks.loc[16_001:18_000]), None, state=True, jobs=1)
    run = compare(write_by_symbol("last", ticks.loc[18_001:]), None, state=True)
    assert all(symbol["labels"] for symbol in run["symbols"].values())
    assert run["tables"]["positions"]["rows"] > 50
    assert sum(run["counts"]["unreadable"].values()) == 4
    assert run["counts"]["rejected"] and run["warnings"]


def test_a_state_keeps_symbols_that_are_absent_or_have_only_quotes(compare):
    ticks = in_order()
    quote = pd.DataFrame({"ts": ticks.ts[:1], "symbol": "QUOTED", "bid": 1.0, "ask": 1.1})
    compare(ticks[:3_000], quotes=quote, state=True, why="table in memory")
    run = compare(write_by_symbol("in", ticks[3_000:6_000].query("symbol != 'AURUM'")), state=True)
    assert run["symbols"]["QUOTED"]["quotes"] == 1 and run["symbols"]["AURUM"]["ticks"]


def test_rows_that_two_files_share_count_once(compare):
    ticks = in_order().query("symbol in ('AURUM', 'AURUM2')")
    write_by_symbol("in", ticks[:2_000], "{}_1.csv")
    run = compare(write_by_symbol("in", ticks[1_000:3_000], "{}_2.csv"))
    assert run["this_run"]["skipped"] == {"duplicate": 1_000}


def test_quotes_go_with_their_symbols_trades(compare):
    ticks = six_symbols()
    quotes = quotes_of(ticks.query("price > 0 and symbol != 'CINDER'"))
    run = compare(
        write_by_symbol("in", ticks.query("symbol != 'AURUM'")), quotes=write_by_symbol("q", quotes)
    )
    assert (
        run["counts"]["quotes"] and "quotes but no trades of 'AURUM', only of 'AURUM2'" in run["warnings"][0]
    )


@pytest.mark.parametrize("keeps_state", [False, True])
def test_wrong_stamps_in_one_file_move_no_quote_of_another_symbol(keeps_state, monkeypatch):
    monkeypatch.setattr(interleave, "_LOOKED_AT", 1)
    random = np.random.default_rng(0)

    def rows(symbol):
        tenths = random.integers(0, 4, 2_000).cumsum()
        for start in random.integers(20, 1_960, 100):
            tenths[start : start + random.integers(1, 8)] += random.choice([-9, -3, 3, 9])
        ts = pd.Timestamp("2024-01-02") + pd.to_timedelta(100 * tenths, "ms")
        return pd.DataFrame({"ts": ts, "symbol": symbol, "price": 100.0, "size": 1.0})

    def kinds(symbol, trades, quotes):
        stream = join(list(open_ticks(trades, None, None, carried(), quotes=quotes)))
        own = stream.column("kind")[stream.symbol_codes() == stream.symbols.index(symbol)]
        # Which quotes after the last trade wait in a state depends on the other symbols' last trades.
        return (np.trim_zeros(own - 1, "b") if keeps_state else own).tolist()

    def carried():
        if not keeps_state:
            return Carried()
        day_before, state = (
            rows("A")[:5].assign(ts=pd.Timestamp("2024-01-01")),
            Carried(waiting=WaitingQuotes()),
        )
        quotes = pd.concat(day_before.assign(symbol=name, bid=99.9, ask=100.1) for name in "ABC")
        list(open_ticks(day_before, None, None, state, quotes=quotes[["ts", "symbol", "bid", "ask"]]))
        assert len(state.waiting) == 15
        return Carried(waiting=WaitingQuotes(state.waiting.to_state()))

    write_by_symbol("in", pd.concat(map(rows, "ABC")), "{}.parquet")
    quotes = pd.concat(map(rows, "ABC")).rename(columns={"price": "bid"}).assign(ask=100.1)
    write_by_symbol("q", quotes.drop(columns="size"), "{}.parquet")
    for symbol in "ABC":
        assert kinds(symbol, "in", "q") == kinds(symbol, f"in/{symbol}.parquet", f"q/{symbol}.parquet")


def test_events_and_adjustments_of_all_symbols_may_each_be_one_table(compare):
    ticks = in_order()
    middle, day = ticks.ts[len(ticks) // 2], pd.Timedelta(days=1)
    events = ticks[["ts", "symbol"]][500::37].assign(side=1, mood=0.5)
    odd = pd.DataFrame(
        {"ts": [middle, middle + 9 * day], "symbol": ["NONE", "AURUM"], "side": 1, "mood": 0.0}
    )
    adjustments = pd.DataFrame(
        {
            "ts": [middle, middle, middle + 9 * day, middle],
            "symbol": ["AURUM", "CINDER2", "BOREAL", "NONE"],
            "ratio": [0.99, 0.5, 0.9, 0.8],
        }
    )
    events = write_csv(Path("events.csv"), pd.concat([events, odd], ignore_index=True), {3: "?,AURUM,1,0"})
    run = compare(write_by_symbol("in", ticks), CONFIG, events=events, adjustments=adjustments)
    assert {"unknown_symbol", "after_last_price"} < set(run["counts"]["rejected_events"])
    assert any("Applied 2 adjustments" in note for note in run["assumptions"])
    assert any("do not show the adjustment of CINDER2" in warning for warning in run["warnings"])


def daily_candles(days):
    frames = []
    for seed, symbol in enumerate(["AAA", "BBB", "CCC"]):
        close = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, len(days)).cumsum())
        prices = {"Open": close, "High": close * 1.01, "Low": close * 0.99, "Close": close}
        factor = np.where(np.arange(len(days)) < 40 + 50 * seed, 0.99 - seed / 100, 1)
        frames += [pd.DataFrame({"Date": days, "symbol": symbol, **prices, "Adj Close": close * factor})]
    return pd.concat(frames).assign(Volume=100)


def test_candles_with_dividends_go_on_from_a_state(compare):
    candles = daily_candles(pd.date_range("2020-01-01", periods=200))
    run = compare(write_by_symbol("first", candles.query("index < 100")), None, from_bars=True, state=True)
    assert any("Applied 2 adjustments" in note for note in run["assumptions"])
    assert compare(write_by_symbol("last", candles.query("index >= 90")), None, state=True)["counts"][
        "labels"
    ]


def test_rows_that_wait_in_a_state_keep_it_in_one_process(compare):
    ticks = in_order()[:3_000]
    trades, why = write_by_symbol("in", ticks), "wait for the next run"
    compare(trades, quotes=write_by_symbol("q", quotes_of(ticks)), state=True, why=why)
    lone = write_by_symbol("candles", daily_candles(pd.date_range("2020-01-01 10:00", periods=1)))
    for given, options in ((trades, {"events": ticks[["ts", "symbol"]][::99]}), (lone, {"from_bars": True})):
        for name in ("one", "several"):
            shutil.rmtree(name)
            Path(f"{name}.state").unlink()
        compare(given, state=True, why=why, **options)


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_the_members_of_an_archive_are_shared_out(compare, kind):
    with zipfile.ZipFile("in.zip", "w") if kind == "zip" else tarfile.open("in.tar", "w") as archive:
        for path in sorted(Path(write_by_symbol("in", tape())).iterdir()):
            archive.write(path) if kind == "zip" else archive.add(path)
    compare(f"in.{kind}")
    assert ft.read_table("several", "rejects")["file"][0].as_py().startswith(f"in.{kind}/in/")


def test_a_file_with_nothing_to_use_fails_no_job(compare):
    write_by_symbol("in", in_order()[:3_000])
    Path("in/notes.txt").write_text("These are the ticks.\n")
    Path("in/EMPTY.csv").write_text("ts,symbol,price,size\n")
    run = compare("in", where=["symbol!=AURUM"])
    assert run["this_run"]["skipped"]["filtered"] and "AURUM" not in run["symbols"]


def with_late_rows(symbol, rows):
    """The file of `symbol` goes on with these, long after its first rows."""
    ticks = in_order()
    write_by_symbol("in", ticks[:8_000])
    write_csv(Path(f"in/{symbol}.csv"), pd.concat([ticks[:8_000].query("symbol == @symbol"), rows]))


def test_a_new_symbol_late_in_a_file_stays_with_that_file(compare):
    with_late_rows("AURUM", in_order()[8_000:].query("symbol == 'AURUM'").assign(symbol="NEXT"))
    assert compare("in", state=True)["symbols"]["NEXT"]["labels"]


def test_another_files_symbol_late_in_a_file_is_found(compare):
    with_late_rows("AURUM", in_order()[8_000:].query("symbol == 'BOREAL'"))
    compare("in", state=True, why="'BOREAL' turned up in a file that starts with other symbols")


def test_the_same_new_symbol_late_in_two_files_is_found(compare):
    later = in_order()[8_000:].query("symbol == 'AURUM'").assign(symbol="NEXT")
    with_late_rows("AURUM", later[:500])
    twin = pd.concat([in_order()[:8_000].query("symbol == 'AURUM2'"), later[500:]])
    write_csv(Path("in/AURUM2.csv"), twin)
    compare("in", state=True, why="'NEXT' turned up")


@pytest.mark.parametrize("alone", [False, True])
def test_clock_rows_for_every_symbol_are_found(compare, alone):
    ticks = in_order()[:8_000].assign(kind="trade")
    clock = pd.DataFrame({"ts": [ticks.ts.max() + pd.Timedelta(days=9)], "kind": "clock"})
    write_by_symbol("in", ticks)
    own = ticks[:0] if alone else ticks.query("symbol == 'AURUM'")
    write_csv(Path("in/clock.csv" if alone else "in/AURUM.csv"), pd.concat([own, clock]))
    compare("in", why="clock rows for every symbol")


def test_what_cannot_be_shared_out_stays_in_one_process_and_says_why(compare):
    ticks = in_order()[:3_000]
    folder = write_by_symbol("in", ticks)
    compare(write_csv(Path("all.csv"), ticks), why="the whole of the one file")
    compare(
        folder,
        quotes=write_csv(Path("quotes.csv"), quotes_of(ticks.loc[ticks.index.repeat(2)])),
        why="a file of many symbols",
    )
    compare(folder, SHORT_BARS | {"groups": {"all": {"symbols": "*"}}}, why="all in one group")
    compare(
        ["in/AURUM.csv", write_csv(Path("AURUM.csv"), in_order()[3_000:].query("symbol == 'AURUM'"))],
        why="the same symbol",
    )
    book = write_csv(Path("book.csv"), quotes_of(ticks.query("symbol == 'AURUM'")).drop(columns="symbol"))
    compare("in/AURUM.csv", quotes=book, why="the same symbol")


def test_short_bars_and_slow_models_make_a_smaller_input_worth_sharing_out():
    every_bar, own = {"events": {"kind": "every_bar"}}, {"primary": {"kind": "mine:primary"}}
    configs = [{}, SHORT_BARS, SHORT_BARS | every_bar, {"symbols": {"SPY": own}}]
    found = [work.slowness_of(ft.Config(config)) for config in configs]
    assert found[0] == 1 and found == sorted(set(found))


def test_the_command_says_that_a_small_input_stays_in_one_process(monkeypatch, tmp_path):
    monkeypatch.undo()
    finished = firsttouch("replay", write_by_symbol(tmp_path / "in", tape()), "--jobs", 2)
    assert finished.code == 0 and "Labels" in finished.out
    assert finished.err.startswith("firsttouch: Running in one process, since the input is too small")


@pytest.mark.slow
def test_frames_and_the_summary_need_no_out(tasks):
    folder = write_by_symbol("in", in_order())
    one, several = (ft.replay(folder, SHORT_BARS, jobs=jobs) for jobs in (1, 2))
    for name in ("bars", "signals", "labels", "open", "positions", "rejects"):
        pd.testing.assert_frame_equal(getattr(several, name), getattr(one, name))
    assert several.summary() == one.summary()
    assert firsttouch("replay", folder, "--jobs", 2) == firsttouch("replay", folder)
    pd.testing.assert_frame_equal(ft.bars(folder, jobs=2), ft.bars(folder))
    assert len(tasks) == 3


def test_the_limit_on_rejects_is_for_the_whole_run(compare):
    ticks = in_order()
    ticks.loc[(ticks.symbol == "CINDER") & (ticks.index % 3 > 0), "price"] = 0.0
    run = compare(write_by_symbol("in", ticks))
    assert run["symbols"]["CINDER"]["rejected"]["bad_price"] > run["symbols"]["CINDER"]["ticks"] / 2
    with pytest.raises(ft.InputError, match=r"ticks .* were rejected.* bad_price.*CINDER\.csv"):
        ft.replay("in", jobs=2, max_rejected_share=0.01, out="refused")
    assert not Path("refused").exists()


def test_a_forgotten_day_is_refused_by_name():
    ticks, day = in_order()[:2_000], pd.Timedelta(days=1)
    days = [write_by_symbol(f"day{number}", ticks.assign(ts=ticks.ts + number * day)) for number in range(3)]
    for folder in days[::2]:
        ft.replay(folder, state="state", jobs=2)
    with pytest.raises(ft.InputError, match=r"day1/\w+\.csv: the state has never seen these ticks"):
        ft.replay(days[1], state="state", jobs=2)


@pytest.mark.slow
def test_your_own_model_and_a_fitted_one_go_to_the_jobs_and_into_the_state(compare):
    from river.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    ticks = in_order()
    first, last = write_by_symbol("first", ticks[:12_000]), write_by_symbol("last", ticks[12_000:])
    own = ft.replay(first, SHORT_BARS, model=LogisticRegression(), primary=lambda event: 1, jobs=2).signals
    alone = ft.replay(first, SHORT_BARS, model=LogisticRegression(), primary=lambda event: 1).signals
    pd.testing.assert_frame_equal(own, alone)
    data = ft.training_set(ft.replay(first, SHORT_BARS))
    compare(first, model=DecisionTreeClassifier(max_depth=3, random_state=0).fit(data.X, data.y), state=True)
    compare(last, None, state=True)
    assert ft.read_table("several", "signals")["model"][-1].as_py().startswith("fitted")


@pytest.mark.parametrize("in_files", [False, True])
def test_spills_merge_by_time_and_keep_each_ones_order(monkeypatch, tmp_path, in_files):
    monkeypatch.setattr(spill, "_ROWS_IN_MEMORY", 1)
    monkeypatch.setattr(spill, "_SMALLEST_CHUNK", 8)
    random, spills, expected = np.random.default_rng(0), [], []
    schema = pa.schema({"job": pa.int64(), "row": pa.int64()})
    for job, count in enumerate([300, 0, 5, 120, 300]):
        times = np.sort(random.integers(0, 60, count)) - 9 * (random.random(count) < 0.05)
        rows = pa.table([np.full(count, job), np.arange(count)], schema=schema)
        spills.append(spill.Spill(tmp_path if in_files else None, 5))
        for start in range(0, count, 37):
            spills[-1].write("bars", rows[start : start + 37], times[start : start + 37])
        expected += zip(np.maximum.accumulate(times), [job] * count, range(count), strict=True)
    found = pa.concat_tables(spill.merged(spills, "bars", schema)).to_pylist()
    assert found == [{"job": job, "row": row} for _, job, row in sorted(expected)]


def test_an_object_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(ft.ExtensionError, match="use one job"):
        ft.replay(write_by_symbol("in", tape()), features={"locked": lambda event: lock.locked()}, jobs=2)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, 10**6])
def test_a_senseless_number_of_jobs_is_refused(jobs):
    with pytest.raises(ft.ConfigError, match="--jobs"):
        ft.replay(tape(), jobs=jobs)
