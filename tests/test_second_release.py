"""What was stored before there were candles and given events goes on, as if nothing had stopped it."""

import gzip
import json
import shutil

import msgpack
import pytest

import firsttouch as ft
from firsttouch.engine.tables import TABLES
from support.awkward_tables import assert_same_table
from support.first_release import APP, STOPPED_AT, by_symbol, renamed, ticks
from support.live import assert_followed
from support.second_release import ASSIGNMENTS, FOLDER
from support.topic_copy import load_topics

CONFIG = ft.Config().with_assignments(ASSIGNMENTS[1::2])
TOPICS = msgpack.unpackb(gzip.decompress((FOLDER / "topics.msgpack.gz").read_bytes()))
OF_THE_MODEL = ["score", "probability", "bet_size", "base_rate", "trusted"]
"""A later release may learn in another way."""


def assert_as_replayed(folder, rows, scratch):
    ft.replay(ticks()[:rows], CONFIG, out=scratch / "out", state=scratch / "state")
    for name in TABLES:
        found = by_symbol(folder, name, OF_THE_MODEL)
        assert len(found) > 0
        assert_same_table(found, by_symbol(scratch / "out", name, OF_THE_MODEL))
    found, expected = ft.read_run(folder), ft.read_run(scratch / "out")
    assert (found["config"], found["counts"]) == (expected["config"], expected["counts"])
    assert found["symbols"]["AAA"] == expected["symbols"]["AAA"]


@pytest.mark.parametrize("out_format", ["parquet", "csv"])
def test_an_output_folder_opens_with_todays_columns_and_takes_the_next_day(tmp_path, out_format):
    stored = shutil.copytree(FOLDER / out_format, tmp_path / "stored")
    assert_as_replayed(stored / "out", STOPPED_AT, tmp_path / "start")
    assert ft.read_table(stored / "out", "labels", ["model"])["model"].unique().to_pylist() != [None]

    ft.replay(ticks()[STOPPED_AT - 100 :], out=stored / "out", state=stored / "state")
    assert ft.read_run(stored / "out")["format_version"] > 2
    assert_as_replayed(stored / "out", None, tmp_path / "whole")


def test_the_stored_app_has_rows_of_the_older_format_after_its_snapshot():
    for messages in TOPICS[f"{APP}.state"]:
        records = [msgpack.unpackb(value, strict_map_key=False) for *_, value in messages]
        last = {record["type"]: record for record in records}
        assert last["snapshot"]["position"]["rows"]["labels"] < last["progress"]["position"]["rows"]["labels"]
        assert last["progress"]["row_format"] == 2


def test_a_kafka_app_whose_worker_was_killed_goes_on_with_no_row_lost_or_doubled(app, tmp_path):
    load_topics(app.broker, renamed(app, TOPICS))
    assert_as_replayed(app.export(), STOPPED_AT, tmp_path / "start")

    app.publish(ticks()[STOPPED_AT:])
    app.run(*ASSIGNMENTS)
    assert_as_replayed(exported := app.export(), None, tmp_path / "whole")
    assert_followed(app, exported)

    assert {"event_ts" in row for row in app.rows("labels")} == {False, True}
    tailed = list(
        map(json.loads, app.command("tail", "labels", "--from-start", "--until-end").out.splitlines())
    )
    assert len({tuple(row) for row in tailed}) == 1 and len(tailed) == len(app.rows("labels"))
    for row in tailed:
        added = [row[name] for name in ("event_ts", "event_id", "ambiguous", "model")]
        assert added == [row["entry_ts"], None, False, {"AAA": None, "CCC": "logistic"}[row["symbol"]]]


def test_rows_that_a_killed_worker_committed_are_still_checked(app):
    topics = renamed(app, TOPICS)
    last_label = topics[f"{app.name}.labels"][0][-1]
    last_label[3] = msgpack.packb(msgpack.unpackb(last_label[3]) | {"net_ret": 1.0})
    load_topics(app.broker, topics)
    assert "gave other rows than were committed" in app.refusal()
