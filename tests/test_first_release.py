"""What the first release stored goes on under today's code, as if nothing had stopped it."""

import base64
import gzip
import re
import shutil
from contextlib import nullcontext

import msgpack
import pandas as pd
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

import firsttouch as ft
from firsttouch.engine.tables import TABLES, to_frame
from support.awkward_tables import assert_same_table
from support.first_release import (
    ALPACA_STOPPED_AT,
    APP,
    CONFIG,
    FOLDER,
    HELD_CONFIG,
    HELD_STOPPED_AT,
    PLACE,
    SIZING,
    STOPPED_AT,
    alpaca_messages,
    assert_as_uninterrupted,
    by_symbol,
    held_ticks,
    renamed,
    send_held,
    ticks,
)
from support.live import assert_followed, assert_same_results
from support.topic_copy import load_topics


def stored_topics(name):
    return msgpack.unpackb(gzip.decompress((FOLDER / f"{name}.msgpack.gz").read_bytes()))


TOPICS = stored_topics("topics")
OLD_CONFIG = 'bars.ticks_per_bar = 8\nsymbols.CCC.events.kind = "every_bar"\n'

every_format = pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])


def assert_stopped_in_the_middle(folder):
    counts = ft.read_run(folder)["counts"]
    assert counts["ticks"] == STOPPED_AT
    assert counts["pending"] and counts["open"] and counts["rejected"] and counts["labels"] > 20


def keys(values):
    return {key: keys(value) for key, value in values.items()} if isinstance(values, dict) else None


@every_format
def test_an_output_folder_opens_with_todays_columns_and_keys(tmp_path, out_format):
    stored = FOLDER / out_format / "out"
    today = ft.replay(ticks()[:STOPPED_AT], CONFIG, out=tmp_path / "today", state=tmp_path / "state").run
    for name in TABLES:
        assert_same_table(
            by_symbol(stored, name, SIZING),
            by_symbol(tmp_path / "today", name, SIZING)[: 0 if name == "positions" else None],
        )
    assert ft.read_table(stored, "labels", ["net_ret", "id"]).column_names == ["net_ret", "id"]

    run = ft.read_run(stored)
    assert keys({key: run[key] for key in today}) == keys(today)
    assert (run["config"], run["counts"]) == (today["config"], today["counts"])
    assert run["evaluation"]["fills"] == today["evaluation"]["fills"] | {"mean_target": None}


@pytest.mark.slow
def test_an_output_folder_gives_a_report_and_a_training_set(tmp_path):
    stored = FOLDER / "csv" / "out"
    page = ft.write_report(stored, tmp_path / "report.html").read_text("utf-8")
    assert b"CCC" in gzip.decompress(base64.b64decode(re.search('class="packed">([^<]*)', page)[1]))
    assert len(ft.training_set(stored).y) == ft.read_run(stored)["counts"]["labels"]


@pytest.mark.parametrize("out_format", ["csv", "parquet"])
def test_a_file_of_the_users_that_is_named_as_a_newer_table_is_kept(tmp_path, out_format):
    stored = shutil.copytree(FOLDER / "csv", tmp_path / "stored")
    (mine := stored / "out" / "positions.csv").write_text("mine")
    refusal = pytest.raises(ft.FirsttouchError, match=r"positions\.csv: exists")
    with refusal if out_format == "csv" else nullcontext():
        ft.replay(ticks(), out=stored / "out", out_format=out_format, state=stored / "state")
    assert mine.read_text() == "mine"


@every_format
def test_a_state_file_and_its_output_folder_take_the_next_day(tmp_path, out_format):
    stored = shutil.copytree(FOLDER / out_format, tmp_path / "stored")
    assert_stopped_in_the_middle(stored / "out")

    result = ft.replay(ticks()[STOPPED_AT - 100 :], out=stored / "out", state=stored / "state")
    assert result.run["this_run"]["skipped"] == {"already_seen": 100}
    assert ft.read_run(stored / "out")["out_format"] == out_format
    assert_as_uninterrupted(stored / "out", tmp_path / "whole")


def test_the_stored_app_has_commits_after_its_snapshot_on_each_partition():
    for messages in TOPICS[f"{APP}.state"]:
        records = [msgpack.unpackb(value, strict_map_key=False) for *_, value in messages]
        offsets = {record["type"]: record["position"]["offset"] for record in records if "position" in record}
        assert 0 < offsets["snapshot"] < offsets["progress"]


def test_a_kafka_app_whose_worker_was_killed_is_exported_and_goes_on(app, tmp_path):
    load_topics(app.broker, renamed(app, TOPICS))
    assert_stopped_in_the_middle(exported := app.export())
    for name in TABLES:
        assert_same_table(by_symbol(exported, name), by_symbol(FOLDER / "parquet" / "out", name))
    assert "has yet to create it" in app.command("tail", "positions").err

    # The file that the app was started with, which knows nothing of fills.
    (config := tmp_path / "old.toml").write_text(OLD_CONFIG)
    app.publish(ticks()[STOPPED_AT:2_000])
    app.run("--config", config)
    app.publish(ticks()[2_000:])
    app.run()
    assert_as_uninterrupted(app.export(), tmp_path / "whole")


def test_rows_that_a_killed_worker_committed_are_still_checked(app):
    topics = renamed(app, TOPICS)
    last_label = topics[f"{app.name}.labels"][0][-1]
    last_label[3] = msgpack.packb(msgpack.unpackb(last_label[3]) | {"exit_price": 1.0})
    load_topics(app.broker, topics)
    assert "gave other rows than were committed" in app.refusal()


def test_rows_that_a_killed_worker_came_to_sooner_or_later_are_sent_once(app):
    load_topics(app.broker, renamed(app, stored_topics("held-topics")))
    committed = {name: app.rows(name) for name in ("bars", "signals", "labels", "rejects")}
    warnings = " ".join(ft.read_run(app.export())["warnings"])
    assert (
        "11 rows that the earlier release had yet to send" in warnings and "NIGHT, SPIKE, WRONG" in warnings
    )

    # The first worker stops while the ticks are still held, so the second must know from the snapshot.
    app.run()
    assert [row["symbol"] for row in app.rows("labels")[len(committed["labels"]) :]] == ["QUIET"] * 11
    send_held(app.broker, app.topic, HELD_STOPPED_AT, 260)
    assert re.findall(r"last rows for (\w+) came from", app.run().err) == ["WRONG"]

    exported = app.export()
    replayed = ft.replay(held_ticks().drop(columns="number"), HELD_CONFIG | {"fills": {"kind": "print"}})
    for name, rows in committed.items():
        assert rows and repr(app.rows(name)[: len(rows)]) == repr(rows)
        found, expected = (
            frame.drop(columns=[*PLACE, "signal_ts", "resolved_ts", "exit_order_ts"], errors="ignore")
            .query("symbol != 'WRONG'")
            .sort_values("symbol", kind="stable", ignore_index=True)
            for frame in (to_frame(ft.read_table(exported, name)), getattr(replayed, name))
        )
        pd.testing.assert_frame_equal(found, expected, check_exact=True, obj=name)
    signals, labels = (ft.read_table(exported, name).to_pandas().set_index("id") for name in TABLES[1:3])
    assert signals.index.is_unique and labels.index.is_unique
    assert "last rows for WRONG" in " ".join(ft.read_run(exported)["warnings"])


def test_a_killed_app_goes_on_after_retention_has_deleted_its_rows(app):
    load_topics(app.broker, topics := renamed(app, TOPICS))
    for partition, messages in enumerate(topics[f"{app.name}.bars"]):
        trim = {TopicPartition(f"{app.name}.bars", partition): RecordsToDelete(messages[-1][0])}
        app.broker.admin(lambda client, trim=trim: client.delete_records(trim))
    app.run()
    assert len(app.rows("bars")) == 2


def test_a_killed_app_goes_on_although_its_feed_is_now_read_in_another_way(app):
    """Today, Alpaca's quotes are read and its prints at an average price are skipped."""
    load_topics(app.broker, renamed(app, stored_topics("alpaca-topics")))
    committed = {name: app.rows(name) for name in ("bars", "signals", "labels")}
    app.broker.produce(app.topic, alpaca_messages()[ALPACA_STOPPED_AT:])
    app.run()

    for name, rows in committed.items():
        assert app.rows(name)[: len(rows)] == rows != app.rows(name)
    run = ft.read_run(exported := app.export())
    assert run["symbols"]["ONLY_QUOTED"]["quotes"] and run["this_run"]["skipped"]["flagged"]
    bars, signals, labels, still_open = (ft.read_table(exported, name).to_pandas() for name in TABLES[:4])
    assert bars["start_seq"].is_unique and len(bars) == run["counts"]["bars"]
    assert sorted([*labels["id"], *still_open["id"]]) == sorted(set(signals["id"]))
    assert_followed(app, exported)
    claims = [msgpack.unpackb(record.value) for record in app.broker.consume(f"{app.name}.meta")]
    assert any("ONLY_QUOTED" in claim.get("names", ()) for claim in claims)


def test_a_killed_app_whose_messages_have_a_kind_of_their_own_goes_on_with_that_key_ignored(app, tmp_path):
    topics = renamed(app, TOPICS)
    for message in (message for partition in topics[app.topic] for message in partition):
        if isinstance((tick := msgpack.unpackb(message[3]))["ts"], int):
            message[3] = msgpack.packb(tick | {"kind": "equity"})
    load_topics(app.broker, topics)
    app.publish(ticks()[STOPPED_AT:])
    app.run("--columns", "kind=none")
    assert_as_uninterrupted(app.export(), tmp_path / "whole")


def test_a_state_starts_an_app_warm_with_a_config_file_that_knows_nothing_of_fills(app, tmp_path):
    (config := tmp_path / "old.toml").write_text(OLD_CONFIG)
    state = shutil.copy(FOLDER / "parquet" / "state", tmp_path)
    app.publish(ticks()[STOPPED_AT:])
    app.run("--state", state, "--config", config)
    assert_same_results(app.export(), app.replay(ticks()[STOPPED_AT:], "--state", state, "--config", config))
    assert {row["fill_kind"] for row in app.rows("labels")} == {"print"}
