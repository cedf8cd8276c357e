"""Settings that change while other workers of the app go on."""

import msgpack
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import firsttouch as ft
from firsttouch.connectors.config_file import load_config
from firsttouch.connectors.kafka.apps.meta_topic import MetaTopic
from firsttouch.connectors.kafka.apps.records import Claim
from firsttouch.connectors.storage.folder import read_run, read_table
from firsttouch.connectors.storage.formats import with_nulls
from firsttouch.engine.step import Step
from support.live import BUSY, as_messages, assert_same_results, tape, with_quotes
from support.workers import wait_until

OVERRIDE = ("--set", "symbols.NEW.bars.ticks_per_bar=25")
EARLY, LATE = tape(symbols=["AAA"], ticks=2000), tape(symbols=["NEW"], ticks=2000, seed=1)


def test_a_running_worker_gives_a_new_symbol_the_override_that_a_later_worker_brought(app):
    app.publish(EARLY)
    old = app.start(*BUSY)
    old.wait_for("ready at offset")
    # The partition may go to either worker, and is the old one's again afterwards.
    app.run(*OVERRIDE)
    app.publish(LATE)
    wait_until(lambda: old.code is not None or old.metric("firsttouch_ticks_total") == 4000, "all ticks")
    assert old.stop() == 0, old.output

    app.run()
    assert_same_results(app.export(), app.replay(pd.concat([EARLY, LATE]), *BUSY, *OVERRIDE))


def test_a_running_worker_follows_settings_whose_own_worker_never_joined(app):
    app.publish(EARLY)
    old = app.start(*BUSY)
    old.wait_for("ready at offset")
    taken = old.wait_for(r"metrics at http://127\.0\.0\.1:(\d+)")
    assert "cannot serve metrics" in app.refusal(*OVERRIDE, "--metrics-port", taken)
    # With ids, which must not count as seen when the messages are read again.
    app.broker.produce(app.topic, as_messages(LATE.assign(trade_id=LATE.index)))
    wait_until(lambda: old.code is not None or old.metric("firsttouch_ticks_total") == 4000, "all ticks")
    assert old.metric("firsttouch_failures_total") == 0
    assert old.stop() == 0, old.output

    app.run()
    assert_same_results(app.export(), app.replay(pd.concat([EARLY, LATE]), *BUSY, *OVERRIDE))


def test_an_override_that_its_symbol_just_beats_is_refused_and_not_stored(app, monkeypatch):
    app.publish(EARLY)
    app.run(*BUSY)
    append = MetaTopic.append

    async def append_after_a_claim(meta_topic, record):
        await append(meta_topic, Claim(0, ["NEW"]))
        await append(meta_topic, record)

    with monkeypatch.context() as patch:
        patch.setattr(MetaTopic, "append", append_after_a_claim)
        assert "symbols.NEW.bars.ticks_per_bar" in app.refusal(*OVERRIDE)

    app.publish(LATE)
    app.run()
    assert_same_results(app.export(), app.replay(pd.concat([EARLY, LATE]), *BUSY))


def test_a_swap_with_a_kill_on_each_side_of_it_loses_and_changes_no_row(app, tmp_path):
    ticks, options = (
        with_quotes(tape()),
        (*BUSY, "--set", "meta.gate=false", "--set", "symbols.BBB.meta.cost_bps=1"),
    )
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["return_5", "band_20"])
    ft.save_model(
        LogisticRegression().fit(X, X.band_20 > 0), path := tmp_path / "m.ftm", trained_until="2020"
    )
    swap = ("--set", f"meta.model=file:{path}", "--set", "meta.cost_bps=2", "--set", "fills.latency=300ms")

    def send(start, stop):
        app.broker.produce(app.topic, as_messages(ticks[start:stop], lambda row: msgpack.packb(given(row))))

    def given(row):
        return {key: value for key, value in row.items() if value == value}

    def labels_come(worker):
        wait_until(lambda: worker.metric("firsttouch_rows_total", table="labels"), "labels")

    app.broker.create_topic(app.topic)
    send(0, 4000)
    worker = app.start(*options, "--session-timeout", "3s")
    labels_come(worker)
    worker.kill()
    worker = app.start("--session-timeout", "3s")
    worker.wait_for("ready at offset")
    for start in range(4000, 12_000, 500):
        send(start, start + 500)
        if start == 7000:
            assert "has the new settings" in app.command("change", *swap).out
    offset = int(worker.wait_for(r"from offset (\d+) on, meta\.model was 'logistic'"))
    send(12_000, 14_000)
    wait_until(
        lambda: any(row["model"] != "logistic" for row in app.rows("labels")), "the new model's labels"
    )
    worker.kill()
    send(14_000, len(ticks))
    assert "is unchanged" in app.command("change", *swap).out
    app.run()

    engine = ft.Engine(load_config(None, options[1::2]))
    first = engine.process(ticks[:offset])
    engine = ft.Engine.restore(engine.snapshot(), load_config(engine.config, swap[1::2]))
    expected, exported = Step.join([first, engine.process(ticks[offset:])]), app.export()
    for name in ("bars", "signals", "labels", "positions"):
        assert read_table(exported, name).equals(with_nulls(expected.table(name))), name
    assert expected.signals.model.nunique() == 2


def test_a_worker_that_restarts_with_its_old_settings_does_not_undo_a_change(app, tmp_path):
    def stored():
        config = read_run(app.export())["config"]
        return config["meta"]["model"], config["meta"]["cost_bps"], list(config["symbols"])

    (path := tmp_path / "old.toml").write_text('bars.ticks_per_bar = 10\nmeta.model = "logistic"')
    app.publish(EARLY)
    app.run("--config", path, "--out-format", "msgpack")
    new = ("--set", "meta.model=none", "--set", "meta.cost_bps=2", *OVERRIDE, "--out-format", "json")
    assert "has the new settings" in app.command("change", *new).out
    app.publish(LATE)
    app.run()

    # The second has a mix of old and new values that the app never had.
    for old in [("--config", path, "--out-format", "msgpack"), ("--set", "meta.model=logistic")]:
        assert "meta.model" in next(
            line for line in app.run(*old).err.splitlines() if "keeps its own" in line
        )
        assert stored() == ("none", 2, ["NEW"])
    app.publish(tape(symbols=["BBB"], ticks=3000))
    app.run("--out-format", "msgpack")
    assert app.broker.consume(f"{app.name}.bars")[-1].value.startswith(b"{")

    refusal = app.refusal("--set", "meta.model=logistic", "--set", "meta.cost_bps=3")
    assert "change meta.cost_bps, and would also undo a change to meta.model" in refusal
    app.run("--set", "meta.cost_bps=3")
    assert stored() == ("none", 3, ["NEW"])

    assert "has the new settings" in app.command("change", "--set", "meta.model=logistic").out
    app.run("--set", "meta.model=none")
    assert stored() == ("logistic", 3, ["NEW"])


def test_reader_flags_that_a_worker_repeats_are_no_change_and_those_from_before_one_undo_nothing(app):
    old = ("--columns", "side=none", "--set", "meta.cost_bps=1")
    app.publish(EARLY)
    app.run(*old)
    app.command("change", "--set", "meta.cost_bps=2")
    assert "has changed meta.cost_bps since" in app.run(*old).err
    app.command("change", "--columns", "size=none")
    assert "has changed meta.cost_bps, the reader flags since" in app.run(*old).err


def test_a_change_that_the_state_cannot_take_is_refused(app):
    app.publish(EARLY)
    app.run(*BUSY)
    refused = app.command("change", "--set", "meta.cost_bps=1", "--set", "barriers.stop_loss=2")
    assert refused.code == 1 and "barriers.stop_loss was 1.0" in refused.err
    assert read_run(app.export())["config"]["meta"]["cost_bps"] == 0


def test_a_pool_of_all_symbols_starts_warm_with_a_new_symbol_first(app, tmp_path):
    pool = (*BUSY, "--set", "groups.all.symbols=*", "--set", "groups.all.pool=true")
    ticks = tape()
    ticks.loc[6000::5, "symbol"] = "ABC"
    ticks["price"] = ticks.price.mask(ticks.symbol == "ABC", tape(symbols=["ABC"]).price)
    app.replay(ticks[:6000], *pool, "--state", state := tmp_path / "state")
    app.publish(ticks[6000:], "--partitions", 2, *pool)
    app.run("--state", state)
    assert_same_results(app.export(), app.replay(ticks[6000:], "--state", state))
