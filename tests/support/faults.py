"""A seeded run of faults against workers that are kept busy with a steady feed of ticks."""

import asyncio
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import msgpack
import pandas as pd
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from support.workers import wait_until

PARTITIONS = 3
COMMIT_STEPS = (
    "before_rows",
    "after_rows",
    "inside_snapshot",
    "before_commit",
    "during_commit",
    "after_commit",
    "before_trim",
)
FAULTS = (
    "kill",
    *(f"kill {step}" for step in (*COMMIT_STEPS, "restore")),
    "freeze",
    "freeze after_rows",
    "freeze before_commit",
    "join",
    "leave",
    "join_during_restore",
    "leave_during_restore",
    "kill_broker",
    "restart_broker",
    "refuse_send",
)

_OPTIONS = ["--session-timeout", "2s", "--snapshot-interval", "1.5s"]
# So small that every snapshot is several times the limit.
_STATE_TOPIC = {"max.message.bytes": "2000", "retention.ms": "-1"}


class Feed(threading.Thread):
    """Sends the ticks in small frames. It slows down so as never to run dry, until told to finish."""

    def __init__(self, app, ticks):
        super().__init__(daemon=True)
        self.sent = 0
        self.finishing = False
        self._app = app
        self._ticks = ticks.assign(ts=pd.to_datetime(ticks["ts"], utc=True).dt.as_unit("ns").astype("int64"))
        self._partitions = {symbol: n % PARTITIONS for n, symbol in enumerate(sorted(set(ticks["symbol"])))}

    def run(self):
        asyncio.run(self._send())

    async def _send(self):
        async with AIOKafkaProducer(
            bootstrap_servers=self._app.broker.address, enable_idempotence=True
        ) as producer:
            while left := len(self._ticks) - self.sent:
                count = min(left, 10_000 if self.finishing else min(300, left // 1000 + 1))
                for symbol, ticks in self._ticks[self.sent : self.sent + count].groupby(
                    "symbol", observed=True
                ):
                    frame = msgpack.packb(ticks.to_dict("list") | {"symbol": symbol})
                    await producer.send_and_wait(
                        self._app.topic, frame, symbol.encode(), self._partitions[symbol]
                    )
                self.sent += count
                await asyncio.sleep(0 if self.finishing else 0.08)


class FaultRun:
    """Each method named in FAULTS returns only once its fault has really happened."""

    def __init__(self, app, ticks, seed, options=()):
        self.done = Counter()
        self._app = app
        self._broker = app.broker
        self._random = random.Random(seed)
        self._feed = Feed(app, ticks)
        self._total = len(ticks)
        self._options = [*_OPTIONS, *options]
        self._traps = app.folder / "traps"
        self._workers = []

    def run(self, faults, report=lambda fault: None):
        self._traps.mkdir()
        self._broker.create_topic(self._app.topic, PARTITIONS)
        self._broker.create_topic(f"{self._app.name}.state", PARTITIONS, _STATE_TOPIC)
        self._feed.start()
        self._keep_two()
        self._wait_for_progress()
        for fault in faults:
            name, *arguments = fault.split()
            time.sleep(self._random.uniform(0, 0.5))
            getattr(self, name)(*arguments)
            self.done[fault] += 1
            report(fault)
            self._keep_two()
            # The other half of the faults strike while the last one is still being repaired.
            if self._random.random() < 0.5:
                self._wait_for_progress()
        assert self._feed.sent < self._total, "the ticks ran out before the faults"
        self._wait_for_progress()
        self._feed.finishing = True
        self._feed.join()
        assert self._feed.sent == self._total
        self._app.run(*self._options)
        while self._workers:
            self.leave()

    def kill(self, step=None):
        if step == "restore":
            victim = self._spring("restore.kill", self._force_a_restore)
        else:
            victim = self._spring(f"{step}.kill") if step else self._any_at_work()
        victim.kill()
        self._workers.remove(victim)

    def freeze(self, step=None):
        zombie = self._spring(f"{step}.freeze") if step else self._any_at_work()
        zombie.send_signal(signal.SIGSTOP)
        self._wait_for_progress()
        zombie.send_signal(signal.SIGCONT)

    def join(self):
        self._start().wait_for("partitions of this worker")
        if len(self._workers) > PARTITIONS + 1:
            self.leave()

    def leave(self):
        leaver = self._random.choice(self._workers)
        leaver.wait_for("partitions of this worker")
        self._workers.remove(leaver)
        assert leaver.stop() == 0, leaver.output

    def join_during_restore(self):
        newcomer = self._start()
        newcomer.wait_for("metrics at")
        newcomer.send_signal(signal.SIGSTOP)
        self._spring("restore.linger", lambda: self._force_a_restore(sparing=newcomer))
        newcomer.send_signal(signal.SIGCONT)

    def leave_during_restore(self):
        restorer = self._spring("restore.linger", self._force_a_restore)
        self._workers.remove(restorer)
        assert restorer.stop() == 0, restorer.output

    def kill_broker(self):
        self._wait_for_all()
        self._broker.kill()
        self._broker.start()

    def restart_broker(self):
        self._wait_for_all()
        self._broker.stop()
        self._broker.start()

    def refuse_send(self):
        def refusals():
            return sum(worker.output.count("MessageSizeTooLarge") for worker in self._workers)

        table, before = self._random.choice(["bars", "signals", "labels", "positions"]), refusals()
        topic = f"{self._app.name}.{table}"
        self._broker.set_topic(topic, {"max.message.bytes": "100", "retention.ms": "-1"})
        self._wait(lambda: refusals() > before, "a refused send")
        self._broker.set_topic(topic, {"retention.ms": "-1"})

    def _start(self):
        self._workers.append(self._app.start(*self._options, env={"TRAPS": str(self._traps)}))
        return self._workers[-1]

    def _keep_two(self):
        while len(self._workers) < 2:
            self._start()

    def _any_at_work(self, sparing=None):
        def at_work():
            started = [w for w in self._workers if w is not sparing and "ready at offset" in w.output]
            return [worker for worker in started if worker.metric("firsttouch_streaming")]

        return self._random.choice(self._wait(at_work, "a worker with a partition"))

    def _force_a_restore(self, sparing=None):
        victim = self._any_at_work(sparing)
        victim.kill()
        self._workers.remove(victim)

    def _spring(self, trap, provoke=lambda: None):
        provoke()
        (self._traps / trap).touch()
        (sprung,) = self._wait(lambda: list(self._traps.glob(f"{trap}.*")), trap, springing=True)
        sprung.unlink()
        return next(worker for worker in self._workers if sprung.suffix == f".{worker.pid}")

    def _wait_for_all(self):
        """A worker that starts while there is no broker rightly refuses to."""
        for worker in self._workers:
            worker.wait_for("partitions of this worker")
        self._wait_for_progress()

    def _wait_for_progress(self):
        def offsets():
            with suppress(KafkaError):
                return self._broker.group_offsets(self._app.name)
            return {}

        # Twice, since the first step may be a commit that was already on its way.
        for _ in range(2):
            before = self._wait(offsets, "the group's offsets")
            self._wait(
                lambda before=before: (
                    sum(now > before.get(n, 0) for n, now in offsets().items()) == PARTITIONS
                ),
                "progress on every partition",
            )

    def _wait(self, condition, what, springing=False):
        def checked():
            for worker in self._workers:
                assert worker.code in (None, -signal.SIGKILL if springing else None), worker.output
            return condition()

        def logs():
            return "\n".join([what, *(f"--- {w.pid}\n{w.output[-3000:]}" for w in self._workers)])

        return wait_until(checked, logs, every=0.15)
