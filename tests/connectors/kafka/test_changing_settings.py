"""Settings that change while other workers of the app go on."""

import pandas as pd

from firsttouch.connectors.kafka.meta_topic import MetaTopic
from firsttouch.connectors.kafka.records import Claim
from support.live import BUSY, as_messages, assert_same_results, tape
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
