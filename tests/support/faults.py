"""A seeded run of faults against workers and three brokers that are kept busy with a steady feed of ticks."""

import random
import re
import signal
import threading
import time
from collections import Counter, defaultdict

import msgpack
import numpy as np
import pandas as pd
from confluent_kafka import KafkaException, Producer

from support.broker import ThreeBrokers
from support.live import BETTING, SHORT_SESSIONS, tape, with_market_time, with_quotes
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
ROLES = ("leader", "group_coordinator", "transaction_coordinator")
SLOW_FAULTS = ("rolling_restart", "kill_cluster")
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
    "refuse_send",
    *(f"{fault}_broker {role}" for fault in ("kill", "hang") for role in ROLES),
    "kill_worker_and_coordinator",
    *SLOW_FAULTS,
)

# Short timeouts, since most of a run is spent waiting for them.
_OPTIONS = ["--session-timeout", "1s", "--snapshot-interval", "1.5s", "--wait", "3min"]
_BROKER_OPTIONS = ["--set=broker.session.timeout.ms=2000", "--set=broker.heartbeat.interval.ms=300"]
_DURABLE = {"retention.ms": "-1", "min.insync.replicas": "2"}
# So small that every snapshot is several times the limit.
_STATE_TOPIC = _DURABLE | {"max.message.bytes": "2000"}
_FEED_INTERVAL = 0.15
_TURNS_PER_FAULT = 50


def fault_tape(trades):
    """Synthetic trades with every other kind of row among them, and the settings to run them with."""
    ticks = with_market_time(with_quotes(tape(trades, symbols=["AAA", "BBB", "CCC", "DDD", "EEE"])))
    events = ticks.query("kind == 'trade'")[::80][["symbol"]]
    sides = np.random.default_rng(0).choice([-1, 1], len(events))
    events = events.assign(kind="event", ts=ticks["ts"].cummax(), side=sides)
    ticks = pd.concat([ticks, events]).sort_index(kind="stable", ignore_index=True)
    # EEE finds its own events, and rejects these.
    return ticks, (
        *BETTING,
        *SHORT_SESSIONS,
        "--set",
        "events.kind=given",
        "--set",
        "symbols.EEE.events.kind=cusum",
    )


def schedule(count, seed):
    """Every kind in turn, shuffled. The slow ones are in every third round only."""
    faults = []
    for number in range(count):
        faults += [fault for fault in FAULTS if fault not in SLOW_FAULTS or number % 3 == 0]
    chooser = random.Random(seed)
    return chooser.sample(faults[: max(count, len(FAULTS))], count)


def fault_brokers(folder):
    return ThreeBrokers(folder, *_BROKER_OPTIONS)


def wait_for_progress(traps, wait):
    """Until every partition has committed new input, as the workers note in the folder of their traps."""

    def offsets():
        files = [traps / f"committed-{partition}" for partition in range(PARTITIONS)]
        return np.array([int(file.read_text()) if file.exists() else 0 for file in files])

    # Twice, since the first step may be a commit that was already on its way.
    for _ in range(2):
        before = offsets()
        wait(lambda before=before: all(offsets() > before), "progress on every partition")


class Feed(threading.Thread):
    """Sends the ticks in small frames. It slows down so as not to run dry, until told to finish.

    It sends in transactions. After a long outage librdkafka's idempotence alone lets some frames come twice.
    """

    def __init__(self, app, ticks, faults_to_come):
        super().__init__(daemon=True)
        self.left = len(ticks)
        self.faults_to_come = faults_to_come
        self.finishing = False
        self.errors = []
        self._app = app
        ticks = ticks.assign(ts=pd.to_datetime(ticks["ts"], utc=True).dt.as_unit("ns").astype("int64"))
        self._codes, self._symbols = pd.factorize(ticks["symbol"], sort=True)
        self._columns = {name: ticks[name].to_numpy() for name in ticks.columns if name != "symbol"}

    def run(self):
        try:
            self._send_all()
        except Exception as error:
            self.errors.append(error)

    def _send_all(self):
        producer = Producer(
            {
                "bootstrap.servers": self._app.broker.address,
                "transactional.id": self._app.topic,
                "transaction.timeout.ms": 900_000,
                # So that it leaves a broker that hangs no later than the workers do.
                "topic.metadata.refresh.interval.ms": 500,
                "socket.timeout.ms": 1000,
                "request.timeout.ms": 1000,
                "reconnect.backoff.max.ms": 500,
                "retry.backoff.ms": 20,
                "retry.backoff.max.ms": 200,
                "log_level": 0,
            }
        )
        _retried(producer.init_transactions)
        while self.left:
            start = len(self._codes) - self.left
            # A fair share for each fault that is still to come, however slow the machine.
            share = self.left // (_TURNS_PER_FAULT * (self.faults_to_come + 10)) + 1
            count = min(self.left, 10_000 if self.finishing else share)
            producer.begin_transaction()
            try:
                for code, symbol in enumerate(self._symbols):
                    if len(rows := start + np.flatnonzero(self._codes[start : start + count] == code)):
                        frame = {name: column[rows].tolist() for name, column in self._columns.items()}
                        value = msgpack.packb(frame | {"symbol": symbol})
                        producer.produce(self._app.topic, value, symbol, partition=code % PARTITIONS)
                _retried(producer.commit_transaction)
                self.left -= count
            except KafkaException:
                # This raises too if the error was fatal.
                _retried(producer.abort_transaction)
            time.sleep(0 if self.finishing else _FEED_INTERVAL)


def _retried(call):
    for _ in range(60):
        try:
            return call(10)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
            time.sleep(0.1)
    raise TimeoutError(call.__name__)


class FaultRun:
    """Each method named in FAULTS returns only once its fault has really happened."""

    def __init__(self, app, ticks, seed, options=()):
        self.done = Counter()
        self.pauses = defaultdict(list)
        """For each fault that leaves a broker down, the seconds until all partitions committed without it."""
        self._app = app
        self._ticks = ticks
        self._brokers = app.broker
        self._random = random.Random(seed)
        self._options = [*_OPTIONS, *options]
        self._traps = app.folder / "traps"
        self._workers = []

    def run(self, faults, report=lambda fault: None):
        self._traps.mkdir()
        self._brokers.create_topic(self._app.topic, PARTITIONS, _DURABLE)
        self._brokers.create_topic(f"{self._app.name}.state", PARTITIONS, _STATE_TOPIC)
        self._feed = feed = Feed(self._app, self._ticks, len(faults))
        feed.start()
        self._keep_two()
        self._wait_for_progress()
        for self._fault in faults:
            name, *arguments = self._fault.split()
            time.sleep(self._random.uniform(0, 0.3))
            getattr(self, name)(*arguments)
            self.done[self._fault] += 1
            feed.faults_to_come -= 1
            report(self._fault)
            self._keep_two()
            # The other half of the faults strike while the last one is still being repaired.
            if self._random.random() < 0.5:
                self._wait_for_progress()
        self._brokers.heal()
        self._wait_for_progress()
        feed.finishing = True
        feed.join()
        assert not feed.left and not feed.errors, feed.errors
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

    def kill_broker(self, role):
        (node := self._broker_in(role)).kill()
        self._go_on_without(node)

    def hang_broker(self, role):
        (node := self._broker_in(role)).hang()
        self._go_on_without(node)

    def kill_worker_and_coordinator(self):
        """The worker leaves a transaction open, which a new coordinator must then abort."""
        self._brokers.heal()
        victim = self._spring("after_rows.kill")
        partition = int(re.search(r"after_rows.kill on partition (\d+)", victim.output)[1])
        (node := self._brokers.transaction_coordinator(f"{self._app.name}.{partition}")).kill()
        victim.kill()
        self._workers.remove(victim)
        self._keep_two()
        self._go_on_without(node)

    def rolling_restart(self):
        for node in self._brokers.nodes:
            self._brokers.heal()
            node.stop()
            self._go_on_without(node)

    def kill_cluster(self):
        self._brokers.heal()
        self._wait_for_all()
        for node in self._brokers.nodes:
            node.kill()
        self._brokers.heal()

    def refuse_send(self):
        def refusals():
            return sum(worker.output.count("MessageSizeTooLarge") for worker in self._workers)

        table, before = self._random.choice(["bars", "signals", "labels", "positions"]), refusals()
        topic = f"{self._app.name}.{table}"
        self._brokers.heal()
        self._brokers.set_topic(topic, _DURABLE | {"max.message.bytes": "100"})
        self._wait(lambda: refusals() > before, "a refused send")
        self._brokers.set_topic(topic, _DURABLE)

    def _broker_in(self, role):
        """Two brokers must be left, so this first waits for the last one to be back in sync."""
        self._brokers.heal()
        self._wait_for_progress()
        name, partition = self._app.name, self._random.randrange(PARTITIONS)
        if role == "leader":
            topic = self._random.choice([self._app.topic, f"{name}.state", f"{name}.bars"])
            return self._brokers.leader(topic, partition)
        if role == "group_coordinator":
            return self._brokers.group_coordinator(name)
        return self._brokers.transaction_coordinator(f"{name}.{partition}")

    def _go_on_without(self, node):
        """The node comes back while the next faults strike. One that hung still believes in its old roles."""
        began = time.monotonic()
        self._wait_for_progress()
        self.pauses[self._fault].append(time.monotonic() - began)
        node.resume() if node.running else node.launch()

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
        """A worker that is only just starting may rightly exit if its connection is cut."""
        for worker in self._workers:
            worker.wait_for("partitions of this worker")
        self._wait_for_progress()

    def _wait_for_progress(self):
        wait_for_progress(self._traps, self._wait)

    def _wait(self, condition, what, springing=False):
        def checked():
            for worker in self._workers:
                assert worker.code in (None, -signal.SIGKILL if springing else None), worker.output
            assert not self._feed.errors, self._feed.errors
            assert self._feed.left, "the ticks ran out before the faults"
            return condition()

        def logs():
            return "\n".join([what, *(f"--- {w.pid}\n{w.output[-3000:]}" for w in self._workers)])

        return wait_until(checked, logs, every=0.05)
