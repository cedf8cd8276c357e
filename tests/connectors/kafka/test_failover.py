"""One broker of three hangs or dies. Workers go on, every command works, and new topics are no weaker."""

import json
import time

import pytest

from firsttouch.connectors.kafka.client import cluster_size, tasks
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.storage.output import read_run
from support.broker import ThreeBrokers
from support.command_line import firsttouch
from support.live import BUSY, App, as_messages, assert_same_results, tape
from support.workers import wait_until


def printed_rows(process):
    return [json.loads(line) for line in process.output.splitlines() if line[:1] + line[-1:] == "{}"]


def assert_three_replicas(brokers, topics):
    assert topics
    for topic in topics:
        assert {len(one["replicas"]) for one in brokers.partitions(topic).values()} == {3}, topic
        assert brokers.own_settings(topic)["min.insync.replicas"] == "2", topic


@pytest.mark.parametrize("fault", ["hang", "kill"])
def test_workers_and_every_command_go_on_with_the_bad_broker_listed_first(three_brokers, tmp_path, fault):
    ticks = tape(4000, symbols=["AAA"])
    ticks[:100].to_parquet(file := tmp_path / "few.parquet")
    with App(three_brokers, tmp_path) as app, App(three_brokers, tmp_path) as newcomer:
        # With a partition led by each broker, all readers depend on the one that fails.
        three_brokers.create_topic(app.topic, 3)
        three_brokers.produce(app.topic, as_messages(ticks[:2000]), b"AAA")
        newcomer.topic = app.topic
        worker = app.start(*BUSY)
        worker.wait_for("ready at offset", times=3)
        wait_until(lambda: worker.metric("firsttouch_ticks_total") == 2000, "the first ticks", every=0.5)
        bad = three_brokers.group_coordinator(app.name)
        app.connection = newcomer.connection = ["--brokers", three_brokers.address_with_first(bad)]
        follower = app.start_command("tail", "bars", "--app", app.name, "--from-start")
        wait_until(lambda: printed_rows(follower), "the first bars")

        getattr(bad, fault)()
        began = time.monotonic()
        # These start before the cluster has noticed.
        commands = [
            app.start_command("tail", "bars", "--app", app.name, "--until-end"),
            app.start_command("export", "--app", app.name, "--out", tmp_path / "out"),
            app.start_command("publish", file, "--topic", f"{app.topic}-new"),
            newcomer.start("--until-end"),
        ]
        three_brokers.wait_until_fenced(bad)
        three_brokers.produce(app.topic, as_messages(ticks[2000:]), b"AAA")
        while worker.metric("firsttouch_ticks_total") != 4000 or worker.metric("firsttouch_lag"):
            assert time.monotonic() - began < 45, worker.output
            time.sleep(0.5)

        for command in commands:
            assert command.wait() == 0, command.output
        assert len(printed_rows(commands[0])) == 10 and read_run(tmp_path / "out")["counts"]["ticks"] >= 2000
        assert f"created topic {newcomer.name}.state (partitions 3, replicas 3)" in commands[3].output
        made = [name for name in three_brokers.topics() if name.startswith(newcomer.name)]
        assert_three_replicas(three_brokers, [*made, f"{app.topic}-new"])
        ends = [row["end_seq"] for row in app.rows("bars")]
        wait_until(lambda: len(printed_rows(follower)) >= len(ends), lambda: follower.output[-2000:])
        assert [row["end_seq"] for row in printed_rows(follower)] == ends
        assert worker.stop() == 0
        assert_same_results(app.export(), app.replay(ticks, *BUSY))


def test_a_fenced_broker_is_counted_without_any_right_to_see_settings(three_brokers):
    async def count():
        async with Cluster(three_brokers.address).admin() as admin:
            return len((await admin.describe_cluster())["brokers"]), await cluster_size._registered(admin)

    down = three_brokers.nodes[0]
    down.stop()
    three_brokers.wait_until_fenced(down)
    assert tasks.run(count()) == (2, [3])


def test_topics_wait_for_a_broker_that_has_never_started(kafka_installed, tmp_path):
    # As in Kafka's sample config, so that only the list of voters tells of a third broker.
    alone = [f"--set={name}=1" for name in (*cluster_size._DEFAULTS, "transaction.state.log.min.isr")]
    brokers = ThreeBrokers(tmp_path / "cluster", *alone)
    *early, late = brokers.nodes
    tape(500).to_parquet(file := tmp_path / "ticks.parquet")
    try:
        for node in early:
            node.launch()
        for node in early:
            node.wait_until_started()
        with App(brokers, tmp_path) as app:
            refused = firsttouch("publish", file, *app.connection, "--topic", app.topic)
            assert refused.code == 1 and f"cannot create topic {app.topic} with 3 replicas" in refused.err
            assert "pass a lower --replicas" in refused.err and app.topic not in brokers.topics()
            assert "replicas 1)" in app.publish(file, "--replicas", 1).err

            worker = app.start("--wait", "3min", "--until-end")
            worker.wait_for(r"waiting: cannot create topic \S+ with 3 replicas")
            late.start()
            assert worker.wait() == 0 and worker.output.count(f" replicas in {app.topic}, so one") == 1
            assert_three_replicas(brokers, [name for name in brokers.topics() if name.startswith(app.name)])
    finally:
        for node in brokers.nodes:
            node.kill()
