"""What an operator sees: rejects, logs, metrics, health, topic settings and back-pressure."""

import json
import signal
import time

import msgpack
import pytest

from firsttouch.connectors.kafka.apps.topics import topic_settings
from firsttouch.connectors.kafka.processing import admission
from firsttouch.connectors.storage.output import read_run, read_table
from support.live import BETTING, BUSY, as_messages, assert_same_results, tape, with_quotes
from support.workers import wait_until


@pytest.mark.parametrize("out_format", ["msgpack", "json"])
def test_unreadable_messages_go_to_the_rejects_with_their_bytes_and_the_stream_goes_on(app, out_format):
    ticks = tape(900)
    good, huge = as_messages(ticks), b"\x01" * 1_040_000
    bad = {100: b"\xc1 junk", 201: None, 302: b"x" * 200_000, 403: huge, 504: good[0][:-2]}
    messages = list(good)
    for offset, message in bad.items():
        messages.insert(offset, message)
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, messages)

    assert "NEARLY ALL" not in app.run(*BUSY, "--out-format", out_format).err

    exported = app.export()
    rejects = {row["offset"]: row for row in read_table(exported, "rejects").to_pylist()}
    assert list(rejects) == list(bad) and {row["partition"] for row in rejects.values()} == {0}
    assert "cut short: the message has 1,040,000 bytes" in rejects[403]["detail"]
    assert huge.startswith(rejects.pop(403)["payload"]) and rejects[201]["reason"] == "empty_message"
    assert all(row["payload"] == bad[offset] for offset, row in rejects.items())
    assert read_run(exported)["symbols"] == read_run(app.replay(ticks, *BUSY))["symbols"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"when": 1, "what": "\x1b[2J"}, "The commonest cause is unknown_layout at offset"),
        ({"ts": 2 * 10**18, "symbol": "A", "price": 0, "size": 1}, "The commonest cause is bad_price"),
        ({"type": "heartbeat", "sequence": 1}, "passed over as not_a_trade"),
    ],
)
def test_the_log_is_loud_when_nearly_everything_is_rejected(app, message, cause):
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, [json.dumps(message).encode()] * 50)
    log = app.run().err
    assert "ERROR partition 0: NEARLY ALL INPUT IS REJECTED, 50 of the last 50" in log
    assert cause in log and "\x1b" not in log


def test_symbols_past_the_limit_are_rejected_and_the_others_go_on(app, monkeypatch):
    monkeypatch.setattr(admission, "MAX_SYMBOLS", 3)
    ticks = tape(900)
    fourth = ticks["symbol"].unique()[3]
    app.publish(ticks, "--format", "msgpack")
    app.run(*BUSY)

    run, kept = read_run(app.export()), ticks[ticks["symbol"] != fourth]
    assert run["counts"]["unreadable"] == {"too_many_symbols": len(ticks) - len(kept)}
    assert run["symbols"] == read_run(app.replay(kept, *BUSY))["symbols"]


def test_the_metrics_agree_with_the_replay_and_the_worker_is_healthy(app):
    ticks = tape()
    app.publish(with_quotes(ticks), "--partitions", 1)
    worker = app.start(*BETTING)
    run = read_run(app.replay(with_quotes(ticks), *BETTING))
    counts, evaluation = run["counts"], run["evaluation"]
    wait_until(lambda: worker.metric("firsttouch_ticks_total") == len(ticks), "all ticks")
    wait_until(lambda: worker.metric("firsttouch_lag") == 0, "the last commit")

    assert worker.get("/health") == (200, "ok\n") and worker.get("/other")[0] == 404
    assert worker.metric("firsttouch_rows_total", table="labels") == counts["labels"] > 0
    assert worker.metric("firsttouch_open_barriers", app=app.name) == counts["open"] > 0
    late = counts["rejected"]["late"] + counts["rejected_quotes"]["late"]
    assert worker.metric("firsttouch_rejects_total", reason="late") == late
    assert worker.metric("firsttouch_quotes_total") == counts["quotes"] > 0
    assert (
        worker.metric("firsttouch_fills_total", kind="quotes") == evaluation["fills"]["kinds"]["quotes"] > 0
    )
    assert (
        worker.metric("firsttouch_evaluation", measure="mean_net_ret") == evaluation["fills"]["mean_net_ret"]
    )
    assert worker.metric("firsttouch_evaluation", model="primary", measure="auc") is None
    symbols = run["symbols"].values()
    assert worker.metric("firsttouch_gate_evidence") == max(
        one["gate"]["evidence"] for one in symbols if one["gate"]
    )
    for side, sign in (("long", 1), ("short", -1)):
        exposure = sum(max(sign * one["position"], 0) for one in symbols)
        assert worker.metric("firsttouch_exposure", side=side) == pytest.approx(exposure)
    assert worker.metric("firsttouch_exposure") > 0
    assert worker.metric("firsttouch_commit_seconds_count") >= 2
    for model, measure in [("primary", "precision"), ("meta", "log_loss"), ("meta", "tp"), ("meta", "auc")]:
        assert (
            worker.metric("firsttouch_evaluation", model=model, measure=measure) == evaluation[model][measure]
        )
    assert worker.metric("firsttouch_evaluation", measure="auc_score") == evaluation["auc_score"]
    assert worker.stop() == 0 and f"{counts['labels']:,} labels" in worker.output


def test_a_partition_that_keeps_failing_makes_the_worker_unhealthy_until_it_is_mended(app):
    app.publish(tape(2000))
    app.broker.create_topic(f"{app.name}.bars", 1, {"max.message.bytes": "100"})
    worker = app.start()

    wait_until(lambda: worker.get("/health")[0] == 503, "bad health", every=0.5)
    assert "max.message.bytes" in worker.get("/health")[1] and worker.metric("firsttouch_failures_total") > 1
    app.broker.set_topic(f"{app.name}.bars", {"retention.ms": "-1"})
    wait_until(
        lambda: worker.get("/health")[0] == 200 and worker.metric("firsttouch_lag") == 0, "good health"
    )


def test_topics_are_created_so_that_nothing_expires_and_the_state_is_trimmed(app):
    ticks = tape(3000)
    for part in (ticks[:1000], ticks[1000:2000], ticks[2000:]):
        app.publish(part)
        app.run()

    names = [f"{app.name}.{name}" for name in ("bars", "signals", "labels", "positions", "state", "meta")]
    settings = app.broker.admin(lambda client: topic_settings(client, names))
    assert [(settings[n]["cleanup.policy"], settings[n]["retention.ms"]) for n in names] == [
        ("delete", "-1")
    ] * 6
    state = [msgpack.unpackb(r.value, strict_map_key=False) for r in app.broker.consume(f"{app.name}.state")]
    assert [record["type"] for record in state] == ["snapshot", "progress"]
    # The last offset is the mark of publish's commit.
    assert app.broker.group_offsets(app.name) == {0: app.broker.consume(app.topic)[-1].offset + 2}


def test_a_commit_that_hangs_stops_the_reading_instead_of_growing_the_backlog(app, tmp_path):
    ticks, every_tick = tape(150_000), ("--set", "bars.kind=tick", "--set", "bars.threshold=1")
    settings = (*every_tick, "--set", "events.threshold=1", "--set", "meta.model=none")
    # A poll can overshoot the limit, by less with small frames.
    app.publish(ticks, "--frame-ticks", 10)
    (tmp_path / "after_rows.stall").touch()
    worker = app.start("--until-end", *settings, env={"TRAPS": str(tmp_path)})
    (stall,) = wait_until(lambda: list(tmp_path.glob("after_rows.stall.*")), "the commit")

    wait_until(lambda: worker.metric("firsttouch_backlog_bytes") > 15 * 2**20, "a full backlog")
    time.sleep(1)
    assert worker.metric("firsttouch_backlog_bytes") < 32 * 2**20 < 150_000 * 500 / 2
    stall.unlink()
    assert worker.wait() == 0
    assert_same_results(app.export(), app.replay(ticks, *settings))


def test_sigterm_ends_a_worker_even_while_the_broker_does_not_answer(app):
    app.publish(tape(1000))
    worker = app.start()
    worker.wait_for("ready at offset")
    app.broker.send_signal(signal.SIGSTOP)
    try:
        assert worker.stop() == 0 and "Traceback" not in worker.output
    finally:
        app.broker.send_signal(signal.SIGCONT)
