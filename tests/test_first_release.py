"""What the first release stored goes on under today's code, as if nothing had stopped it."""

import gzip
import shutil

import msgpack
import pytest

import firsttouch as ft
from support.first_release import APP, FOLDER, STOPPED_AT, TOPIC, assert_as_uninterrupted, ticks
from support.topic_copy import load_topics

TOPICS = msgpack.unpackb(gzip.decompress((FOLDER / "topics.msgpack.gz").read_bytes()))


def assert_stopped_in_the_middle(folder):
    counts = ft.read_run(folder)["counts"]
    assert counts["ticks"] == STOPPED_AT
    assert counts["pending"] and counts["open"] and counts["rejected"] and counts["labels"] > 20


@pytest.mark.parametrize("out_format", ["parquet", "csv"])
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
    app.name, app.topic = APP, TOPIC
    load_topics(app.broker, TOPICS)
    assert_stopped_in_the_middle(app.export())

    app.publish(ticks()[STOPPED_AT:])
    app.run()
    assert_as_uninterrupted(app.export(), tmp_path / "whole")
