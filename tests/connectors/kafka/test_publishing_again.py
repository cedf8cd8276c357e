"""`publish` goes on from what is in the topic. The topic is read with none of our own code."""

import signal
import time
from collections import defaultdict

import msgpack
import numpy as np
import pandas as pd
import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import RequestTimedOutError

from firsttouch.connectors.kafka.publishing import topic_ticks
from firsttouch.connectors.kafka.publishing.routing import partition_of
from support.command_line import firsttouch
from support.live import START, App, as_messages, tape
from support.workers import Process, wait_until

SECOND = 10**9


def coarse(ticks=3000, **options):
    """With stamps in whole seconds and few prices and sizes, so that many trades are identical."""
    frame = tape(ticks, **options)
    return frame.assign(ts=frame.ts // (5 * SECOND) * 5 * SECOND, price=frame.price.round(), size=1.0)


def by_symbol(rows):
    found = defaultdict(list)
    for symbol, ts, price in rows:
        found[symbol].append((ts, price))
    return dict(found)


def rows_of(*frames):
    return by_symbol(pd.concat(frames)[["symbol", "ts", "price"]].itertuples(index=False))


def trades_in(app):
    def rows(message):
        if not isinstance(message, dict) or "price" not in message:
            return []
        if isinstance(message["ts"], int):
            return [(message["symbol"], message["ts"], message["price"])]
        columns = np.frombuffer(message["ts"], "<i8"), np.frombuffer(message["price"], "<f8")
        return [(message["symbol"], ts, price) for ts, price in zip(*columns, strict=True)]

    values = (record.value for record in app.broker.consume(app.topic))
    return by_symbol(row for value in values if value for row in rows(msgpack.unpackb(value)))


def start(app, ticks, *options):
    path = app.folder / f"ticks-{len(ticks)}.parquet"
    if not path.exists():
        ticks.to_parquet(path)
    log = app.folder / f"publish-{len(app.processes)}.log"
    app.processes.append(Process(log, "publish", path, *app.connection, "--topic", app.topic, *options))
    return app.processes[-1]


def test_run_twice_it_sends_nothing_unless_told_to(app):
    ticks = coarse()
    app.publish(ticks, "--partitions", 3, "--frame-ticks", 70)
    said = app.publish(ticks, "--format", "json").out
    assert "Sent 0 ticks" in said and "not sent again: 3,000 rows" in said
    assert trades_in(app) == rows_of(ticks)
    app.publish(ticks, "--again")
    assert trades_in(app) == rows_of(ticks, ticks)


@pytest.mark.parametrize("tick_format", ["frames", "msgpack"])
def test_a_file_that_grows_within_timestamps_is_sent_once(app, tick_format, monkeypatch):
    monkeypatch.setattr(topic_ticks, "_STRETCHES_KEPT", 1)
    ticks = coarse()
    late = int(np.flatnonzero(ticks.ts.diff() < -SECOND)[0])
    for end in sorted([1, 2, 700, late, 3000]):
        app.publish(ticks[:end], "--partitions", 2, "--format", tick_format)
    assert trades_in(app) == rows_of(ticks)


def test_files_that_overlap_follow_or_precede_are_each_sent_once(app):
    ticks, other = coarse(), coarse(500, symbols=["EEE"], seed=1)
    starts = np.flatnonzero(ticks.ts.diff() > 0)
    first, overlap = starts[20], starts[30]
    # The seam lies between identical trades, before the last row of a timestamp.
    is_repeat = ticks.duplicated(["ts", "symbol", "price"]).to_numpy().cumsum()
    seam = next(row - 1 for row in starts if row > 2000 and is_repeat[row - 1] - is_repeat[row - 9] == 8)
    for part in (ticks[first:1500], ticks[overlap:seam], ticks[seam:], ticks[seam:], other, ticks[first:]):
        app.publish(part, "--partitions", 2)
    assert trades_in(app) == rows_of(ticks[first:], other)
    assert f"Sent {first} ticks" in app.publish(ticks[:first]).out


def test_a_file_that_begins_with_the_whole_last_timestamp_overlaps(app):
    ticks = coarse(400)
    *_, before, cut = np.flatnonzero(ticks.ts[:300].diff() > 0)
    app.publish(ticks[:cut])
    app.publish(ticks[before:])
    assert trades_in(app) == rows_of(ticks)


def test_another_producers_messages_hide_nothing_and_its_ticks_count(app):
    ticks, later = tape(900, ["AAA"]), tape(5, ["AAA"]).assign(ts=START + 10**6 * SECOND)
    app.publish(ticks[:300])
    app.broker.produce(app.topic, [b"\x01", None, *as_messages(ticks[300:400]), *as_messages(later)], b"AAA")
    assert "Sent 500 ticks" in app.publish(ticks).out
    assert trades_in(app) == rows_of(ticks[:400], later, ticks[400:])


def test_heartbeats_and_quotes_go_on_as_in_one_run(app, broker, tmp_path):
    trades = tape(600, ["AAA", "DDD"])
    quotes = trades[::3].assign(kind="quote", bid=99.0, ask=101.0)[["ts", "symbol", "kind", "bid", "ask"]]
    ticks = pd.concat([trades.assign(kind="trade"), quotes.assign(side=0)]).sort_index(kind="stable")
    options, whole = ("--partitions", 2, "--heartbeat", "10s", "--format", "msgpack"), App(broker, tmp_path)
    whole.publish(ticks, *options)
    app.publish(ticks[:401], *options)
    app.publish(ticks, *options)
    expected, found = ([(r.partition, r.value) for r in broker.consume(one.topic)] for one in (whole, app))
    assert found == expected and len(found) > len(ticks) + 20


@pytest.mark.parametrize("tick_format", ["frames", "json"])
def test_an_event_that_is_added_at_the_time_of_another_is_sent(app, tmp_path, tick_format):
    ticks, path = tape(50, ["AAA"]), tmp_path / "events.csv"
    options = ("--events", path, "--set", "events.kind=given", "--format", tick_format)
    for names in (["old"], ["added", "old"]):
        pd.DataFrame({"ts": ticks.ts[20], "symbol": "AAA", "id": names}).to_csv(path, index=False)
        assert ", 1 events" in app.publish(ticks, *options).out
    assert b"added" in app.broker.consume(app.topic)[-1].value


def test_a_paced_run_does_not_wait_for_the_ticks_that_are_there(app):
    ticks = tape(40, ["AAA"]).assign(ts=START + np.arange(40) * 1000 * SECOND)
    app.publish(ticks[:39])
    # Waiting for them would take eleven hours.
    assert start(app, ticks, "--speed", 1, "--longest-pause", "1h").wait() == 0
    assert trades_in(app) == rows_of(ticks)


def delete_before(app, offsets):
    records = {
        TopicPartition(app.topic, number): RecordsToDelete(offset) for number, offset in offsets.items()
    }
    app.broker.admin(lambda client: client.delete_records(records))


def test_what_retention_deleted_is_not_sent_again(app):
    ticks = coarse()
    ticks.loc[:40, "symbol"] = "GONE"
    app.publish(ticks[:2000], "--format", "msgpack")
    delete_before(app, {0: 1003})
    said = app.publish(ticks).out
    assert "Sent 1,000 ticks" in said and "taken as sent: 1,003 rows" in said
    assert trades_in(app) == rows_of(ticks[1003:])


def refusal(app, ticks, *options):
    ticks.to_parquet(path := app.folder / "refused.parquet")
    finished = firsttouch("publish", path, *app.connection, "--topic", app.topic, *options)
    assert finished.code == 1 and "Traceback" not in finished.err, finished.err
    return finished.err


@pytest.mark.parametrize("kept", [0, 50])
def test_ticks_that_retention_may_have_deleted_whole_are_sent_only_when_told_to(app, kept):
    ticks, others = tape(100, ["AAA"]), tape(50, ["BBB"])
    for part in (ticks, others):
        app.publish(part, "--format", "msgpack")
    delete_before(app, {0: 101 if kept else -1})
    assert "kept none of AAA" in refusal(app, ticks)
    assert trades_in(app) == rows_of(others[:kept])
    assert "Sent 100 ticks" in app.publish(ticks, "--again").out


def test_a_new_symbol_is_sent_after_retention_if_its_ticks_cannot_have_been_there(app):
    ticks = tape(400, ["AAA"])
    app.publish(ticks[:200], "--format", "msgpack")
    delete_before(app, {0: 100})
    listed = ticks[200:].assign(symbol=["AAA", "LISTED"] * 100)
    assert "Sent 200 ticks" in app.publish(listed).out
    recent = tape(10, ["RECENT"]).assign(ts=time.time_ns() + np.arange(10))
    assert "Sent 10 ticks" in app.publish(recent).out


@pytest.mark.parametrize("other", ["overlaps", "aborts", "has another symbol"])
def test_no_tick_is_sent_that_another_producer_sends_at_the_same_time(app, monkeypatch, other):
    ticks = tape(30, ["AAA"]).assign(ts=START + np.arange(30) * SECOND)
    theirs = tape(1, ["BBB"]) if other == "has another symbol" else ticks[25:26]
    begin, calls = AIOKafkaProducer.begin_transaction, []

    async def after_the_other(producer):
        calls.append(None)
        if len(calls) == 2:
            async with AIOKafkaProducer(
                bootstrap_servers=app.broker.address, transactional_id=app.name
            ) as one:
                await begin(one)
                await one.send_and_wait(app.topic, *as_messages(theirs))
                await (one.abort_transaction() if other == "aborts" else one.commit_transaction())
        await begin(producer)

    monkeypatch.setattr(AIOKafkaProducer, "begin_transaction", after_the_other)
    monkeypatch.setattr("firsttouch.connectors.kafka.publishing.publish._SLICE_TICKS", 10)
    if other == "overlaps":
        assert "another producer is sending trade rows of AAA" in refusal(app, ticks)
        assert trades_in(app) == rows_of(ticks[:10], theirs)
    app.publish(ticks)
    expected = rows_of(ticks, theirs) if other == "has another symbol" else rows_of(ticks)
    assert {name: sorted(rows) for name, rows in trades_in(app).items()} == expected


def test_two_inputs_that_overlap_are_sent_once_when_run_at_once(app):
    ticks = tape(3000, ["AAA", "DDD"]).assign(ts=START + np.arange(3000) * SECOND)
    app.broker.create_topic(app.topic, 2)
    wait_for_progress(app, first := start(app, ticks, "--speed", 300))
    second = start(app, ticks[1:], "--speed", 300)
    codes = first.wait(), second.wait()
    assert 0 in codes and "Traceback" not in first.output + second.output
    assert {name: sorted(rows) for name, rows in trades_in(app).items()} == rows_of(ticks)


@pytest.mark.parametrize("committed", [True, False])
def test_a_commit_with_no_answer_is_neither_lost_nor_doubled(app, monkeypatch, committed):
    commit, calls = AIOKafkaProducer.commit_transaction, []

    async def unanswered(producer):
        calls.append(None)
        if committed or len(calls) != 2:
            await commit(producer)
        if len(calls) == 2:
            raise RequestTimedOutError

    monkeypatch.setattr(AIOKafkaProducer, "commit_transaction", unanswered)
    # Each transaction ends among identical trades.
    monkeypatch.setattr("firsttouch.connectors.kafka.publishing.publish._SLICE_TICKS", 7)
    ticks = coarse(30, symbols=["AAA", "DDD"])
    assert "going on from what is in" in app.publish(ticks, "--partitions", 2).err
    assert trades_in(app) == rows_of(ticks)


def wait_for_progress(app, publisher):
    """Until it has committed more than an earlier one can have had under way."""
    wanted = len(app.broker.consume(app.topic)) + 8
    wait_until(
        lambda: publisher.code is not None or len(app.broker.consume(app.topic)) > wanted,
        lambda: publisher.output,
    )
    assert publisher.code is None, publisher.output


def test_killed_and_run_again_and_twice_at_once(app):
    ticks = coarse(6000)
    app.broker.create_topic(app.topic, 3)
    for number in (signal.SIGKILL, signal.SIGINT):
        wait_for_progress(app, publisher := start(app, ticks, "--speed", 100))
        publisher.send_signal(number)
        assert publisher.wait() != 0
    assert "Run it again to go on" in publisher.output
    wait_for_progress(app, first := start(app, ticks, "--speed", 300))
    second = start(app, ticks, "--speed", 600)
    assert (first.wait(), second.wait()) == (0, 0), first.output + second.output
    assert trades_in(app) == rows_of(ticks)


@pytest.mark.parametrize("fault", ["hang", "kill"])
def test_it_rides_out_the_failure_of_a_leader(three_brokers, tmp_path, fault):
    ticks = coarse(20_000)
    with App(three_brokers, tmp_path) as app:
        three_brokers.create_topic(app.topic, 3, {"min.insync.replicas": "2"})
        leader = three_brokers.leader(app.topic, partition_of(b"AAA", 3))
        wait_for_progress(app, publisher := start(app, ticks, "--speed", 300, "--format", "msgpack"))
        getattr(leader, fault)()
        assert publisher.code is None and publisher.wait() == 0, publisher.output
        three_brokers.wait_until_fenced(leader)
        assert trades_in(app) == rows_of(ticks)
