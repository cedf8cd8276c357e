"""Each refusal names its cause and a way out, and the way out works."""

import re

import pandas as pd
import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from firsttouch.connectors.storage.output import read_run, read_table
from support.broker import free_port
from support.command_line import firsttouch
from support.live import BUSY, as_messages, assert_followed, assert_same_results, tape
from support.workers import wait_until

GROUP = ("--set", 'groups.market.symbols=["AAA", "BBB"]')
OWN_FEATURE = """
import os

def feature(event):
    return float(os.environ.get("FEATURE_VALUE", 0))
"""
OWN_PRIMARY = """
import os

def side(event):
    return int(os.environ.get("SIDE", 0))
"""


def delete_before(app, topic, offset):
    app.broker.admin(
        lambda client: client.delete_records({TopicPartition(topic, 0): RecordsToDelete(offset)})
    )


def killed_after_its_last_snapshot(app, ticks, *options, **how):
    app.broker.create_topic(app.topic)
    worker = app.start(*BUSY, "--snapshot-interval", "1h", *options, **how)
    worker.wait_for("ready at offset")
    app.publish(ticks, "--frame-ticks", len(ticks) // 4)
    wait_until(lambda: app.broker.group_offsets(app.name) == {0: 5}, "the last commit")
    worker.kill()


@pytest.mark.parametrize("command", [["run"], ["publish"], ["tail", "bars"], ["export", "--out", "unused"]])
def test_no_broker(command):
    address = f"127.0.0.1:{free_port()}"
    finished = firsttouch(*command, "--brokers", address)
    assert finished.code == 1 and f"no Kafka broker at {address} (Connection refused)" in finished.err


@pytest.mark.parametrize("brokers", ["", "127.0.0.1", "127.0.0.1:0", "kafka://me:hunter2@127.0.0.1:1"])
def test_a_malformed_address_is_neither_dialled_nor_echoed(brokers):
    finished = firsttouch("run", "--brokers", brokers)
    assert finished.code == 1 and "expected HOST:PORT" in finished.err and "hunter2" not in finished.err


def test_a_missing_input_topic_is_not_created_and_neither_is_anything_else(app):
    app.broker.create_topic(f"{app.topic}s")
    assert f"no topic {app.topic} on" in (message := app.refusal()) and f"nearest is {app.topic}s" in message
    assert f"no app {app.name} has run" in app.command("tail", "bars").err
    assert [name for name in app.broker.topics() if app.name in name] == [f"{app.topic}s"]


def test_a_worker_can_wait_for_its_topic(app):
    worker = app.start("--wait", "3min", "--until-end")
    worker.wait_for("waiting: no topic")
    app.broker.create_topic(app.topic)
    assert worker.wait() == 0 and "ready at offset 0" in worker.output


def test_a_changed_partition_count_stops_a_running_worker_and_a_new_one(app):
    app.publish(tape(100), "--partitions", 2)
    worker = app.start()
    worker.wait_for("ready at offset", times=2)
    app.broker.admin(lambda client: client.create_partitions({app.topic: NewPartitions(3)}))

    assert worker.wait() == 1 and "had 2 partitions when the app began and has 3 now" in worker.output
    assert "had 2 partitions when the app began and has 3 now" in app.refusal()
    assert (
        "has 3 partitions, not 2"
        in firsttouch("publish", *app.connection, "--topic", app.topic, "--partitions", 2).err
    )


def test_unread_input_that_retention_deleted_is_skipped_only_when_asked(app):
    ticks = tape(3000, symbols=["AAA"])
    app.publish(ticks[:1000])
    app.run(*BUSY)
    app.publish(ticks[1000:])
    delete_before(app, app.topic, 3)

    assert (
        "retention has deleted offsets 2 to 2" in (message := app.refusal()) and "--skip-deleted" in message
    )
    app.run("--skip-deleted")
    assert_same_results(exported := app.export(), app.replay(pd.concat([ticks[:1000], ticks[2000:]]), *BUSY))
    assert read_run(exported)["this_run"]["skipped"] == {"deleted_offset": 1}


def test_deleted_input_that_a_recovery_needs_cannot_be_skipped(app):
    killed_after_its_last_snapshot(app, tape(2000, symbols=["AAA"]), "--session-timeout", "1s")
    delete_before(app, app.topic, 3)
    assert "deleted offsets 0 to 2, which the app still needs. Run a new --app" in app.refusal(
        "--skip-deleted"
    )


def test_a_new_app_starts_at_the_earliest_tick_that_is_left(app):
    ticks = tape(3000, symbols=["AAA"])
    app.publish(ticks)
    delete_before(app, app.topic, 1)
    app.run(*BUSY)
    assert_same_results(app.export(), app.replay(ticks[1000:], *BUSY))


@pytest.mark.parametrize("ticks", [1000, 5000])
def test_an_input_topic_that_was_deleted_and_filled_again(app, ticks):
    app.publish(tape(3000, symbols=["AAA"]))
    app.run()
    app.broker.delete_topic(app.topic)
    assert read_run(app.export())["counts"]["ticks"] == 3000
    app.publish(tape(ticks, symbols=["AAA"], seed=1))
    assert "no longer has the messages that the app read before offset 4" in app.refusal()


def test_a_deleted_state_topic_does_not_make_the_rows_come_twice(app):
    app.publish(tape(3000))
    app.run()
    bars = app.rows("bars")
    app.broker.delete_topic(f"{app.name}.state")
    assert "has no state for them" in app.refusal()
    assert repr(app.rows("bars")) == repr(bars) != "[]"


def test_a_symbol_on_two_partitions_is_refused_or_on_request_rejected(app):
    ticks = tape(3000, symbols=["AAA", "BBB"])
    first, second = ticks[ticks["symbol"] == "AAA"], ticks[ticks["symbol"] == "BBB"]
    app.broker.create_topic(app.topic, 2)
    app.broker.produce(app.topic, as_messages(first), partition=0)
    app.run(*BUSY)
    app.broker.produce(app.topic, as_messages(pd.concat([second[:9], first[-2:], second[9:]])), partition=1)

    message = app.refusal()
    assert "partition 1, offset 9: AAA is on two partitions: it came first on 0, and now on 1" in message
    app.run("--reject-strays")
    exported, replayed = app.export(), app.replay(ticks, *BUSY)
    assert read_run(exported)["symbols"] == read_run(replayed)["symbols"]
    strays = read_table(exported, "rejects").to_pandas().query("reason == 'wrong_partition'")
    assert strays["offset"].tolist() == [9, 10] and strays["price"].tolist() == first[-2:]["price"].tolist()


def test_a_member_of_a_group_under_another_key_is_refused_and_claims_nothing(app):
    ticks = tape(3000, symbols=["AAA", "BBB"])
    app.broker.create_topic(app.topic, 2)
    app.broker.produce(app.topic, as_messages(ticks[:1].assign(symbol="BBB")), b"BBB", partition=0)

    assert "BBB is in group market, so its key must be 'market'" in app.refusal(*BUSY, *GROUP)
    app.run("--reject-strays")
    app.broker.produce(app.topic, as_messages(ticks), b"market", partition=1)
    app.run()
    run = read_run(app.export())
    assert run["counts"]["unreadable"] == {"wrong_key": 1}
    assert run["symbols"] == read_run(app.replay(ticks, *BUSY, *GROUP))["symbols"]


def test_a_config_or_a_topic_that_does_not_fit_the_state(app):
    app.publish(tape(500))
    app.run(*BUSY)

    assert "bars.ticks_per_bar was 10 and is now 20" in app.refusal("--set", "bars.ticks_per_bar=20")
    assert "symbols.AAA.bars.kind was 'dollar'" in app.refusal("--set", "symbols.AAA.bars.kind=tick")
    assert "groups.market" in app.refusal(*GROUP)
    app.broker.create_topic(other := f"{app.topic}-other")
    assert f"reads topic {app.topic}" in app.refusal("--topic", other)
    assert "one of the app's own topics" in app.refusal("--topic", f"{app.name}.bars")
    assert read_run(app.export())["config"]["bars"]["ticks_per_bar"] == 10


@pytest.mark.parametrize(
    ("topic", "partitions", "settings", "cause"),
    [
        ("labels", 2, {"cleanup.policy": "compact"}, "is compacted"),
        ("state", 2, {}, "Set its retention.ms to -1"),
        ("positions", 2, {}, "each symbol's position, which must not expire"),
        ("bars", 1, {}, "needs a partition for each of the 2"),
    ],
)
def test_a_topic_made_beforehand_with_unsafe_settings(app, topic, partitions, settings, cause):
    app.broker.create_topic(app.topic, 2)
    app.broker.create_topic(f"{app.name}.{topic}", partitions, settings)
    assert cause in app.refusal()


def test_a_recovery_that_computes_other_rows_stops_unless_the_drift_is_accepted(app, tmp_path, monkeypatch):
    (tmp_path / "drifting.py").write_text(OWN_FEATURE)
    monkeypatch.chdir(tmp_path)
    own = ("--set", "features.custom.mine=drifting:feature")
    ticks = tape(4000, symbols=["AAA"])
    killed_after_its_last_snapshot(
        app, ticks[:2000], *own, "--session-timeout", "1s", env={"FEATURE_VALUE": "1"}
    )
    committed = app.rows("signals")

    assert "never runs code by itself" in app.refusal()
    assert "never runs code by itself" in app.command("export", "--out", tmp_path / "out").err
    # The last commit may or may not have passed the publisher's commit marker.
    assert re.search("offsets 0 to [45] gave other rows than were committed", app.refusal(*own))
    app.publish(ticks[2000:])
    app.run(*own, "--accept-drift")
    signals = read_table(app.export(*own), "signals").to_pandas()
    assert signals["id"].is_unique and signals["f_mine"].is_monotonic_decreasing
    assert 0 < signals["f_mine"].sum() == len(committed) < len(signals)


def test_after_an_accepted_drift_followers_are_told_the_positions_of_the_new_state(
    app, tmp_path, monkeypatch
):
    (tmp_path / "one_sided.py").write_text(OWN_PRIMARY)
    monkeypatch.chdir(tmp_path)
    own = ("--set", "primary.kind=one_sided:side", "--set", "meta.model=none")
    killed_after_its_last_snapshot(
        app, tape(2000, symbols=["AAA"]), *own, "--session-timeout", "1s", env={"SIDE": "1"}
    )
    committed = app.rows("positions")
    assert committed[-1]["position"] == 1

    app.run(*own, "--accept-drift")
    (stated,) = app.rows("positions")[len(committed) :]
    assert stated["position"] == 0 and stated["ts"] >= committed[-1]["ts"]
    assert_followed(app, app.export(*own))


def test_a_worker_whose_sends_keep_failing_gives_up_with_the_cause_and_loses_nothing(app):
    ticks = tape(2000)
    app.publish(ticks)
    app.broker.create_topic(f"{app.name}.labels", 1, {"max.message.bytes": "100"})

    assert "labels needs a higher max.message.bytes" in app.refusal(*BUSY, "--give-up-after", "1s")
    assert app.rows("labels") == []
    app.broker.set_topic(f"{app.name}.labels", {"retention.ms": "-1"})
    app.run()
    assert_same_results(app.export(), app.replay(ticks, *BUSY))
