"""How long a worker stands still when one broker of three hangs or dies, with default timeouts throughout.

python benchmarks/live_failover.py
"""

import tempfile
import time
from pathlib import Path

import live_setup  # noqa: F401 (finds the tests' support)
from measuring import print_table

from support.broker import ThreeBrokers
from support.faults import PARTITIONS, Feed, fault_tape, wait_for_progress
from support.live import App
from support.workers import wait_until

KAFKA_DEFAULTS = (
    "--set=broker.session.timeout.ms=9000",
    "--set=broker.heartbeat.interval.ms=2000",
    "--set=group.initial.rebalance.delay.ms=3000",
)


def main() -> None:
    ticks, settings = fault_tape(200_000)
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreeBrokers(f"{folder}/cluster", *KAFKA_DEFAULTS) as brokers,
        App(brokers, Path(folder)) as app,
    ):
        brokers.create_topic(app.topic, PARTITIONS)
        Feed(app, ticks, faults_to_come=50).start()
        app.start(*settings, env={"TRAPS": folder})
        roles = {
            "the group's coordinator": lambda: brokers.group_coordinator(app.name),
            "a transaction coordinator": lambda: brokers.transaction_coordinator(f"{app.name}.0"),
        }
        for fault in ("hang", "kill"):
            for role, find in roles.items():
                brokers.heal()
                wait_for_progress(Path(folder), wait_until)
                getattr(find(), fault)()
                began = time.monotonic()
                wait_for_progress(Path(folder), wait_until)
                rows.append([fault, role, f"{time.monotonic() - began:.0f} s"])
    print_table(["fault", "broker", "until every partition commits again"], rows)


if __name__ == "__main__":
    main()
