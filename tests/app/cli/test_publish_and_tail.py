import json

import numpy as np
import pandas as pd
import pytest
from aiokafka.partitioner import DefaultPartitioner

from firsttouch.connectors.kafka.publishing.pacing import scheduled
from firsttouch.connectors.sources import table_to_batch
from support.command_line import firsttouch
from support.live import BUSY, START, assert_same_results, succeeded, tape
from support.tapes import ticks as ticks_at
from support.workers import Process


def test_publish_keys_by_symbol_as_a_java_producer_would_and_stamps_with_the_wall_clock(app):
    symbols = [f"S{number}" for number in range(20)]
    said = app.publish(tape(2000, symbols), "--partitions", 5, "--frame-ticks", 30).out

    records, partitions = app.broker.consume(app.topic), list(range(5))
    assert f"Sent 2,000 ticks in {len(records)} messages" in said
    assert {record.key.decode() for record in records} == set(symbols)
    assert all(r.partition == DefaultPartitioner()(r.key, partitions, partitions) for r in records)
    # With the ticks' own times, retention would delete old data at once.
    assert min(record.timestamp for record in records) > START // 10**6 + 10**9


def test_publish_splits_frames_that_the_topic_would_refuse(app):
    app.broker.create_topic(app.topic, 1, {"max.message.bytes": "4000"})
    assert "Sent 2,000 ticks in 16 messages" in app.publish(tape(2000, ["AAA"])).out


def test_publish_names_the_rows_that_it_could_not_read(app, tmp_path):
    ticks = tape(200).astype({"price": object})
    ticks.loc[6, "price"] = "oops"
    ticks.to_csv(path := tmp_path / "ticks.csv", index=False)
    said = app.publish(path).out
    assert "Sent 199 ticks" in said and "1 unreadable_price" in said and "ticks.csv, line 8" in said


def test_a_paced_publish_sends_no_tick_before_its_time(app):
    ticks = tape(3, ["AAA"]).assign(ts=[START, START + 30 * 10**9, START + 60 * 10**9])
    app.publish(ticks, "--speed", 60)
    stamps = [record.timestamp for record in app.broker.consume(app.topic)]
    assert len(stamps) > 1 and stamps[-1] - stamps[0] > 250


def test_pacing_cuts_nights_short_and_survives_a_wild_stamp():
    seconds = [0, 10, 86_400, 86_420, 10**9, 86_430, 86_440, 86_450]
    parts = [
        table_to_batch(ticks_at([1] * len(part), part)) for part in (seconds[:2], seconds[2:5], seconds[5:])
    ]
    due = np.concatenate([due for _, due in scheduled(parts, speed=10, longest_pause=5, heartbeats=None)])
    assert np.diff(due) == pytest.approx([1, 5, 2, 0, 1, 1, 1])


def test_tail_shows_the_last_rows_or_all_or_one_symbol(app):
    app.publish(tape(6000, ["AAA", "B\x1b[31mB"]))
    app.run(*BUSY)
    # JSON has null for NaN, such as the spread of a fill at trades.
    labels = [
        {k: None if pd.isna(v) else v for k, v in row.items() if k != "schema_version"}
        for row in app.rows("labels")
    ]

    def tail(*options):
        finished = app.command("tail", "labels", "--until-end", *options)
        assert finished.code == 0 and "\x1b" not in finished.out
        return finished.out.splitlines()

    assert list(map(json.loads, tail())) == labels[-10:]
    assert list(map(json.loads, tail("--from-start"))) == labels
    assert (
        list(map(json.loads, tail("--symbol", "AAA", "-n", 7)))
        == [r for r in labels if r["symbol"] == "AAA"][-7:]
    )
    header, *rows = tail("--table", "--from-start")
    assert header.split()[:2] == ["resolved_ts", "symbol"] and len(rows) == len(labels)
    assert rows[0].startswith(f"{pd.Timestamp(labels[0]['resolved_ts']):%Y-%m-%d %H:%M:%S}")


def test_tail_follows_rows_as_they_are_committed(app, tmp_path):
    ticks = tape(2000, ["AAA"])
    app.publish(ticks[:1000], "--partitions", 2)
    app.run(*BUSY)
    with Process(tmp_path / "tail", "tail", "bars", "-n", 1, *app.connection, "--app", app.name) as tail:
        first = int(tail.wait_for(r'"start_seq": (\d+)'))
        app.publish(ticks[1000:])
        app.run()
        expected = [row["start_seq"] for row in app.rows("bars") if row["start_seq"] >= first]
        tail.wait_for(rf'"start_seq": {expected[-1]},.*\n')
        assert [json.loads(line)["start_seq"] for line in tail.output.splitlines()] == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tail", "label"], "the nearest is labels"),
        (["publish", "--speed", "0"], "expected max, or a number above 0"),
        (["publish", "--heartbeat", "0"], "expected at least 0.001s"),
        (["publish", "--format", "xml"], "expected frames|msgpack|json"),
        (["publish", "no-such-file.csv"], "no-such-file.csv"),
        (["run", "--commit-interval", "soon"], "expected a duration"),
        (["run", "--app", "a/b"], "letters, digits"),
        (["run", "--set", "bars.kidn=tick"], "the nearest is bars.kind"),
    ],
)
def test_a_bad_option_is_named(app, arguments, cause):
    app.broker.create_topic(app.topic)
    command, *options = arguments
    names = ["--topic", app.topic] * (command != "tail") + ["--app", app.name] * (command != "publish")
    finished = firsttouch(command, *app.connection, *names, *options)
    assert finished.code == 1 and cause in finished.err
    assert f"{app.name}.meta" not in app.broker.admin(lambda client: client.list_topics())


@pytest.mark.parametrize("tick_format", ["frames", "json"])
def test_published_quotes_give_the_rows_of_a_replay(app, tmp_path, tick_format):
    trades = tape(3000)
    quotes = trades.assign(bid=trades.price - 0.02, ask=trades.price + 0.02)[["ts", "symbol", "bid", "ask"]]
    trades.to_parquet(path := tmp_path / "trades.parquet")
    quotes.to_parquet(beside := tmp_path / "quotes.parquet")
    assert (
        "3,000 ticks and 3,000 quotes" in app.publish(path, "--quotes", beside, "--format", tick_format).out
    )
    app.run(*BUSY)
    succeeded("replay", path, "--quotes", beside, *BUSY, "--out", tmp_path / "replayed")
    assert_same_results(app.export(), tmp_path / "replayed")
    assert {row["fill_kind"] for row in app.rows("labels")} == {"quotes"}


def test_publishing_quotes_alone_says_what_the_workers_need(app):
    quotes = tape(50).assign(bid=1.0, ask=2.0)[["ts", "symbol", "bid", "ask"]]
    assert "--set ticks.price=mid" in app.publish(quotes).out
