"""The short fault suite. benchmarks/live_faults.py runs the long one."""

import random

import msgpack

from firsttouch.connectors.storage.output import read_run, read_table
from support.faults import FAULTS, FaultRun, fault_brokers, fault_tape, schedule
from support.live import BETTING, App, assert_same_results, damage, tape

SHORT_RUN = [
    "kill after_rows",
    "kill inside_snapshot",
    "kill during_commit",
    "freeze before_commit",
    "join_during_restore",
    "leave_during_restore",
    "kill_broker leader",
    "hang_broker transaction_coordinator",
    "kill_worker_and_coordinator",
    "rolling_restart",
    "refuse_send",
]


def test_no_row_is_lost_doubled_or_changed_by_crashes_zombies_and_failing_brokers(kafka_installed, tmp_path):
    ticks, settings = fault_tape(150_000)
    faults = random.Random(1).sample(SHORT_RUN, len(SHORT_RUN))
    with fault_brokers(tmp_path / "cluster") as brokers, App(brokers, tmp_path) as app:
        FaultRun(app, ticks, seed=1, options=settings).run(faults)

        replayed = app.replay(ticks, *settings)
        run = read_run(replayed)
        assert run["tables"]["positions"]["rows"] > 200 and run["counts"]["rejected_quotes"]
        assert min(run["evaluation"]["fills"]["kinds"][kind] for kind in ("quotes", "trades")) > 200
        assert run["counts"]["outside_session"] and run["counts"]["barriers"]["close"]
        assert run["counts"]["signals"] > 1000 and run["counts"]["rejected_events"]
        assert set(read_table(replayed, "bars")["adjustment"].to_pylist()) == {1, 0.5}
        found = damage(app, replayed)
        assert found.expected > 15_000 and (found.lost, found.doubled, found.changed) == (0, 0, 0)
        assert_same_results(app.export(), replayed)


def test_a_long_run_has_every_kind_of_fault():
    assert len(faults := schedule(300, seed=0)) == 300 and min(map(faults.count, FAULTS)) >= 4


def test_the_comparison_notices_rows_that_are_lost_doubled_or_changed(app):
    ticks = tape(4000, symbols=["AAA"])
    app.publish(ticks[:3900])
    app.run(*BETTING)
    first, second = app.rows("bars")[:2]
    app.broker.produce(f"{app.name}.bars", map(msgpack.packb, [first, second | {"close": 1.0}]))
    app.broker.produce(f"{app.name}.positions", [msgpack.packb(app.rows("positions")[0])])

    found = damage(app, app.replay(ticks, *BETTING))
    assert found.lost >= 5 and (found.doubled, found.changed) == (3, 1)
