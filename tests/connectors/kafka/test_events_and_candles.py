"""Events, candles and the user's columns on a real broker."""

import json

import msgpack
import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support.live import BUSY, START, as_messages, assert_same_results, tape
from support.workers import wait_until

SECOND, MINUTE = 10**9, 60 * 10**9
GIVEN = ("--set", "events.kind=given", "--set", 'features.columns=["funding", "mood"]')
OF_CANDLES = (*GIVEN, "--set", 'features.columns=["funding", "mood", "volume"]')
ONE_BAR_EACH = ("--set", "bars.kind=tick", "--set", "bars.threshold=1", "--set", "ticks.spike_filter=false")
PLAIN = ("--set", "events.kind=given", "--set", "barriers.target=0.01", "--set", "primary.kind=long")


def events_in(prices, count, seed=0):
    """Out of step with the prices, some at one time, and with every kind of blank and some bad values."""
    random, last = np.random.default_rng(seed), prices.groupby("symbol")["ts"].max().min()
    ts = np.sort(random.integers(prices["ts"].iloc[0] - SECOND, last - 10 * SECOND, count))
    ts[1::10] = ts[::10][: len(ts[1::10])]
    ends = pd.array(ts + random.integers(-MINUTE, 20 * MINUTE, count), "Int64")
    ends[random.random(count) < 0.5] = None
    return pd.DataFrame(
        {
            "ts": ts,
            "symbol": random.choice(prices["symbol"].unique(), count),
            "side": random.choice([1, -1, 1, -1, 0, np.nan], count),
            "target": random.choice([0.0004, 0.004, np.nan, np.nan, -1], count),
            "end": ends,
            "id": [f"é{number}" if number % 3 else None for number in range(count)],
            "mood": np.where(random.random(count) < 0.2, np.nan, random.normal(size=count)),
        }
    )


def candles(count=400, symbols=("AAA", "BBB")):
    random, each = np.random.default_rng(1), []
    for symbol in symbols:
        path = (100 * np.exp(random.normal(0, 8e-4, (count, 8)).cumsum())).round(3).reshape(count, 8)
        ts = START // MINUTE * MINUTE + MINUTE * np.arange(count)
        prices = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
        others = {"volume": random.integers(1, 99, count) * 1.0, "funding": random.normal(size=count)}
        each.append(pd.DataFrame({"ts": ts, "symbol": symbol, **prices, **others, "end": ts + MINUTE}))
    return pd.concat(each).sort_values("ts", kind="stable", ignore_index=True)


def saved(app, events):
    events.to_parquet(path := app.folder / "events.parquet")
    return path


def messages_of(rows, kind):
    given = ({key: x for key, x in row.items() if not pd.isna(x)} for row in rows.to_dict("records"))
    return [msgpack.packb(row | {"kind": kind}) for row in given]


@pytest.mark.parametrize("tick_format", ["frames", "msgpack", "json"])
def test_events_and_columns_that_are_published_give_the_rows_of_their_replay(app, tick_format):
    ticks = tape(6000)
    ticks["funding"] = np.where(ticks.index % 50 == 7, ticks.index / 1e4, np.nan)
    flags = ("--events", saved(app, events_in(ticks, 400)), *GIVEN)
    sent = app.publish(ticks, *flags, "--partitions", 2, "--format", tick_format, "--frame-ticks", 70)
    assert "6,000 ticks, 400 events" in sent.out
    app.run(*GIVEN, *BUSY)

    assert_same_results(exported := app.export(), app.replay(ticks, *flags, *BUSY))
    run, labels = ft.read_run(exported), ft.read_table(exported, "labels").to_pandas()
    assert run["this_run"]["rows_read"] == 6400
    assert run["counts"]["rejected_events"].keys() >= {"bad_target", "bad_end", "no_side"}
    assert (labels[["event_id", "f_funding", "f_mood"]].nunique() > 30).all()


def test_events_that_wait_for_their_candle_outlast_a_stop_and_a_kill(app):
    prices = candles()
    events = events_in(prices, 300).astype({"side": "Int64"})
    # Each event comes when it happens, and so before the candle that it lies in.
    times = [*prices["end"], *events["ts"]]
    messages = [*messages_of(prices, "candle"), *messages_of(events, "event")]
    order = np.argsort(times, kind="stable")
    messages = [messages[row] for row in order]
    first, second = (np.flatnonzero(order >= len(prices))[number] + 1 for number in (100, 200))
    replayed = app.replay(prices, "--from-bars", "--events", saved(app, events), *OF_CANDLES)

    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, messages[:first])
    app.run(*OF_CANDLES, *ONE_BAR_EACH)
    assert ft.read_run(app.export())["counts"]["waiting_events"]

    app.broker.produce(app.topic, messages[first:second])
    worker = app.start("--snapshot-interval", "1h")
    wait_until(lambda: app.broker.group_offsets(app.name) == {0: second}, "the commit")
    assert wait_until(
        lambda: (
            worker.metric("firsttouch_waiting_events") and worker.metric("firsttouch_candles_total") > 500
        ),
        "metrics",
    )
    worker.kill()

    app.broker.produce(app.topic, messages[second:])
    app.run()
    exported = app.export()
    assert ft.read_run(exported)["counts"] == ft.read_run(replayed)["counts"]
    for name in ("bars", "signals", "labels", "open", "positions"):
        found, expected = (ft.read_table(one, name).sort_by("symbol") for one in (exported, replayed))
        assert found.equals(expected), name
    labels = ft.read_table(exported, "labels").to_pandas()
    assert labels["ambiguous"].any() and labels["f_volume"].notna().all() and len(labels) > 50


def test_published_candles_with_heartbeats_and_events_give_the_labels_of_their_replay(app):
    prices = candles()
    flags = ("--from-bars", "--events", saved(app, events_in(prices, 200)), *OF_CANDLES)
    assert "clock rows" in app.publish(prices, *flags, "--heartbeat", "20s").out
    app.run(*OF_CANDLES, *ONE_BAR_EACH)
    found, expected = (
        ft.read_table(folder, "labels").sort_by("id").select(["id", "event_ts", "exit_price", "net_ret"])
        for folder in (app.export(), app.replay(prices, *flags))
    )
    assert found.equals(expected) and len(found) > 30


def test_a_late_event_follows_the_rule_for_late_ticks_and_leaves_the_symbol_healthy(app):
    ticks = pd.DataFrame({"ts": START + SECOND * np.arange(60), "symbol": "A", "size": 1.0})
    ticks["price"] = 100 + ticks.index % 7 / 100
    now = int(ticks["ts"].iloc[-1])
    lateness = {"just in time": 5 * SECOND} | {f"late {n}": 5 * SECOND + 1 + n for n in range(1000)}
    events = [{"ts": now - by, "symbol": "A", "kind": "event", "id": name} for name, by in lateness.items()]
    late_ticks = as_messages(ticks[-1:].assign(ts=now - 5 * SECOND)) + as_messages(
        ticks[-1:].assign(ts=now - 5 * SECOND - 1)
    )
    app.broker.create_topic(app.topic)
    worker = app.start(*PLAIN)
    app.broker.produce(app.topic, [*as_messages(ticks), *map(msgpack.packb, events), *late_ticks])

    wait_until(lambda: worker.metric("firsttouch_rejects_total", reason="late"), "the late tick")
    assert worker.metric("firsttouch_rejected_events_total", reason="late") == 1000
    assert (worker.metric("firsttouch_rejects_total"), worker.metric("firsttouch_ticks_total")) == (1, 62)
    assert worker.get("/health?strict") == (200, "ok\n") and "NEARLY ALL" not in worker.output
    worker.stop()

    [signal] = app.rows("signals")
    assert (signal["event_id"], signal["event_ts"]) == ("just in time", now - 5 * SECOND)
    assert (signal["entry_seq"], signal["signal_ts"]) == (59, now)
    reject = app.rows("rejects")[0]
    assert (reject["event_id"], reject["seq"], reject["offset"]) == ("late 0", None, 61)


def test_a_stray_event_is_rejected_with_its_id_and_an_unknown_key_is_logged_once(app):
    app.broker.create_topic(app.topic, 2)
    app.broker.produce(app.topic, as_messages(tape(300, ["AAA"]).assign(sentiment=0.5)), partition=0)
    assert app.run(*PLAIN).err.count("These keys are ignored: 'sentiment'") == 1

    event = {"ts": START, "symbol": "AAA", "kind": "event", "id": 7}
    app.broker.produce(app.topic, [json.dumps(event).encode()], partition=1)
    assert "AAA is on two partitions" in app.refusal()
    app.run("--reject-strays")
    [reject] = app.rows("rejects")
    assert (reject["reason"], reject["event_ts"], reject["event_id"]) == ("wrong_partition", START, "7")


def test_an_event_that_is_sent_twice_is_labelled_twice_as_in_a_replay(app):
    ticks = tape(600, ["AAA"])
    events = pd.DataFrame({"ts": ticks["ts"][[100, 100]], "symbol": "AAA", "id": "same"})
    flags = ("--events", saved(app, events), *PLAIN)
    app.publish(ticks, *flags, "--format", "msgpack")
    app.run(*PLAIN)
    assert_same_results(app.export(), app.replay(ticks, *flags))
    assert [row["event_id"] for row in app.rows("signals")] == ["same", "same"]


@pytest.mark.parametrize("in_topic", [False, True], ids=["only in the state", "in the topic too"])
@pytest.mark.parametrize("of_candles", [False, True])
def test_a_warm_app_labels_each_event_that_waits_in_its_state_once(app, of_candles, in_topic):
    prices = candles(150) if of_candles else tape(4000, ["AAA", "BBB"]).assign(funding=0.1)
    flags = ("--events", saved(app, events_in(prices, 2000)), *["--from-bars"] * of_candles)
    state = app.folder / "state"
    app.replay(prices[: len(prices) // 2], *flags, *GIVEN, *(() if of_candles else BUSY), "--state", state)
    sent = (*(flags if in_topic else flags[2:]), *GIVEN, "--partitions", 3)
    app.publish(prices[: len(prices) * 3 // 4], *sent)
    app.run("--state", state)
    prices = prices[: len(prices) * 9 // 10]
    app.publish(prices, *sent)
    app.run()

    exported, replayed = app.export(), app.replay(prices, *flags, "--state", state)
    ours, theirs = map(ft.read_run, (exported, replayed))
    assert ours["symbols"] == theirs["symbols"]
    assert ours["counts"]["waiting_events"] == theirs["counts"]["waiting_events"] > 0
    for name in ("signals", "labels"):
        found, expected = (ft.read_table(one, name).sort_by("symbol") for one in (exported, replayed))
        assert found.equals(expected) and len(found) > 100, name


def test_a_flag_gives_the_length_of_candles_that_have_no_end(app):
    prices = candles(30)
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, messages_of(prices.drop(columns="end"), "candle"))
    app.run("--bar-length", "1min", *ONE_BAR_EACH)
    assert sorted(row["high"] for row in app.rows("bars")) == sorted(prices["high"])


def warm_signals(app, history, topic, events):
    """Each event's entry in an app that starts from a replay of `history`."""
    app.replay(history, "--events", saved(app, events), *PLAIN, "--state", state := app.folder / "state")
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, topic)
    app.run("--state", state)
    return [(row["event_ts"], row["entry_seq"]) for row in app.rows("signals")]


@pytest.mark.parametrize("row", [450, 603], ids=["seen by the replay", "new"])
def test_a_wrong_stamp_does_not_bring_a_warm_apps_events_forward(app, row):
    ticks, entries = tape(900, ["AAA"]), range(505, 890, 5)
    ticks.loc[row, "ts"] += 60 * MINUTE
    events = pd.DataFrame({"ts": ticks["ts"][entries] + 1, "symbol": "AAA"})
    found = warm_signals(app, ticks[:500], as_messages(ticks[400:]), events)
    assert found == list(zip(events["ts"], entries, strict=True))


@pytest.mark.parametrize("first", ["seen trade", "adjustment"])
def test_clock_rows_start_a_warm_apps_events_whatever_its_symbols_first_row_was(app, first):
    ticks = tape(500, ["AAA"])
    last = ticks["ts"].iloc[-1].item()
    split = {"kind": "adjustment", "symbol": "AAA", "ts": last + 60 * MINUTE, "ratio": 0.5}
    clock_rows = [{"kind": "clock", "ts": last + seconds * SECOND} for seconds in range(1, 60)]
    topic = as_messages(ticks[400:401]) if first == "seen trade" else [msgpack.packb(split)]
    events = pd.DataFrame({"ts": [last + 2 * SECOND], "symbol": "AAA"})
    found = warm_signals(app, ticks, [*topic, *map(msgpack.packb, clock_rows)], events)
    assert found == [(last + 2 * SECOND, 499)]
