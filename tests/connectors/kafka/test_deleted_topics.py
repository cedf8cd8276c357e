"""An output topic that was deleted is never made again in silence, and `export` names what lost its rows."""

import signal

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from firsttouch.connectors.storage.output import read_run, read_table
from support.live import BETTING, BUSY, assert_followed, tape
from support.workers import wait_until

TICKS = tape(4000)


def test_a_worker_goes_on_without_a_deleted_topics_rows_only_when_asked(app, tmp_path):
    app.publish(TICKS[:3000])
    app.run(*BUSY)
    lost, topic = len(app.rows("bars")), f"{app.name}.bars"
    app.broker.delete_topic(topic)

    assert f"topic {topic} was deleted" in (message := app.refusal()) and "--accept-lost-rows" in message
    assert f"topic {topic} was deleted" in app.command("export", "--out", tmp_path / "out").err
    assert topic not in app.broker.topics()
    app.publish(TICKS[3000:])
    log = app.run("--accept-lost-rows").err
    assert f"created topic {topic} " in log and f"going on without the rows deleted with {topic}" in log
    assert "deleted" not in app.run().err

    exported, replayed = app.export(), app.replay(TICKS, *BUSY)
    assert [warning for warning in read_run(exported)["warnings"] if "deleted" in warning] == [
        f"Topic {topic} was deleted and made again, which lost {lost} bars of partition 0."
    ]
    assert len(read_table(exported, "bars")) == len(read_table(replayed, "bars")) - lost > 0


def test_positions_are_stated_again_in_a_topic_that_somebody_else_made_anew(app):
    app.publish(TICKS)
    app.run(*BETTING)
    app.broker.delete_topic(topic := f"{app.name}.positions")
    app.broker.create_topic(topic, 1, {"retention.ms": "-1"})

    assert f"topic {topic} was deleted" in app.refusal()
    assert any(f"Topic {topic} was deleted" in warning for warning in read_run(app.export())["warnings"])
    app.run("--accept-lost-rows")
    app.run()
    assert len(app.rows("positions")) == 4 and any(row["position"] for row in app.rows("positions"))
    assert_followed(app, app.export())


def test_a_running_worker_stops_before_it_commits_to_a_topic_that_was_made_anew(app):
    app.publish(TICKS[:3000])
    worker = app.start(*BUSY)
    wait_until(lambda: worker.metric("firsttouch_rows_total", table="bars"), "bars")
    worker.send_signal(signal.SIGSTOP)
    app.broker.delete_topic(f"{app.name}.bars")
    app.broker.create_topic(f"{app.name}.bars")
    worker.send_signal(signal.SIGCONT)
    app.publish(TICKS[3000:])

    assert worker.wait() == 1 and f"topic {app.name}.bars was deleted, and its rows" in worker.output
    assert f"topic {app.name}.bars was deleted" in app.refusal()


def test_a_deleted_topic_that_had_no_rows_is_made_again_with_a_line_in_the_log(app):
    app.publish(TICKS[:200])
    app.run()
    app.broker.delete_topic(f"{app.name}.labels")
    assert f"created topic {app.name}.labels (partitions 1, replicas 1)" in app.run().err


@pytest.mark.parametrize("before", [5, -1])
def test_retention_is_blamed_for_what_it_deleted(app, before):
    app.publish(TICKS)
    app.run(*BUSY)
    rows, where = len(app.rows("bars")), TopicPartition(f"{app.name}.bars", 0)
    app.broker.admin(lambda client: client.delete_records({where: RecordsToDelete(before)}))

    app.run()
    lost = rows if before < 0 else before
    assert f"Retention has deleted {lost} bars of partition 0." in read_run(app.export())["warnings"]
