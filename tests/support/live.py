"""An app on a real broker, and the comparison of its rows with a replay's."""

import json
import math
import uuid
from collections import Counter, defaultdict
from typing import NamedTuple

import msgpack
import numpy as np
import pandas as pd

from firsttouch.connectors.storage.output import read_run, read_table
from firsttouch.engine.tables import STREAMED_TABLES, TABLES, to_rows
from support.command_line import firsttouch
from support.workers import Process

START = 1_700_000_000 * 10**9
BUSY = ("--set", "bars.ticks_per_bar=10")
"""Settings that get labels out of a few thousand ticks."""

_PLACE = ["file", "line", "partition", "offset"]
_IDENTITY = {"bars": "end_seq", "signals": "entry_seq", "labels": "entry_seq", "rejects": "seq"}


def tape(ticks=12_000, symbols=("AAA", "BBB", "CCC", "DDD"), seed=0):
    """Made-up random walks, with a few spikes, late ticks and bad prices for the screen."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "ts": START + np.cumsum(random.integers(0, 400_000_001, ticks)),
            "symbol": random.choice(symbols, ticks),
            "price": random.normal(0, 4e-4, ticks),
            "size": random.integers(1, 500, ticks).astype(float),
            "side": random.integers(-1, 2, ticks),
        }
    )
    frame["price"] = (100 * np.exp(frame.groupby("symbol")["price"].cumsum())).round(3)
    spikes, late, bad = random.choice(np.arange(ticks // 4, ticks), (3, ticks // 1000), replace=False)
    frame.loc[spikes, "price"] *= 1.25
    frame.loc[late, "ts"] -= 600 * 10**9
    frame.loc[bad, "price"] = -1.0
    return frame


def as_messages(frame, pack=msgpack.packb):
    return [pack(tick) for tick in frame.to_dict("records")]


class App:
    """Runs commands against its own topic and app name. Those that return at once run in this process."""

    def __init__(self, broker, folder):
        self.broker = broker
        self.folder = folder
        self.name = f"app-{uuid.uuid4().hex[:8]}"
        self.topic = f"ticks-{self.name}"
        self.connection = ["--brokers", broker.address]
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def _new_path(self, suffix=""):
        return self.folder / f"{uuid.uuid4().hex[:8]}{suffix}"

    def _file(self, ticks):
        if not isinstance(ticks, pd.DataFrame):
            return ticks
        ticks.to_parquet(path := self._new_path(".parquet"))
        return path

    def run_arguments(self, *options):
        where = ["--topic", self.topic, "--app", self.name]
        return ["run", *self.connection, *where, "--metrics-port", "0", *options]

    def publish(self, ticks, *options):
        return succeeded("publish", self._file(ticks), *self.connection, "--topic", self.topic, *options)

    def run(self, *options):
        return succeeded(*self.run_arguments("--until-end", *options))

    def refusal(self, *options):
        finished = firsttouch(*self.run_arguments("--until-end", *options))
        assert finished.code == 1 and "Traceback" not in finished.err, finished.err
        return finished.err.splitlines()[-1]

    def start(self, *options, **how):
        self.processes.append(Process(self._new_path(".log"), *self.run_arguments(*options), **how))
        return self.processes[-1]

    def command(self, *arguments):
        return firsttouch(*arguments, *self.connection, "--app", self.name)

    def export(self, *options):
        succeeded("export", *self.connection, "--app", self.name, "--out", out := self._new_path(), *options)
        return out

    def replay(self, ticks, *options):
        succeeded("replay", self._file(ticks), "--out", out := self._new_path(), *options)
        return out

    def rows(self, table):
        """A table's topic as a downstream consumer reads it, with none of our own code."""
        values = [record.value for record in self.broker.consume(f"{self.name}.{table}")]
        return [json.loads(value) if value[:1] == b"{" else msgpack.unpackb(value) for value in values]


def succeeded(*arguments):
    finished = firsttouch(*arguments)
    assert finished.code == 0, finished.err
    return finished


def assert_same_results(live, replayed):
    """Bit for bit, with each symbol's rows in the same order. Only where a reject came from may differ."""
    for name in TABLES:
        tables = [read_table(folder, name) for folder in (live, replayed)]
        assert tables[0].schema == tables[1].schema
        frames = [
            table.sort_by("symbol").to_pandas().drop(columns=_PLACE, errors="ignore") for table in tables
        ]
        pd.testing.assert_frame_equal(*frames, check_exact=True, obj=name)
    ours, theirs = read_run(live), read_run(replayed)
    for key in ("config", "counts", "evaluation", "symbols"):
        assert ours[key] == theirs[key], key


class Damage(NamedTuple):
    expected: int
    lost: int
    doubled: int
    changed: int


def damage(app, replayed):
    """The topics against a replay. A row that should not exist, or stands out of order, counts as changed."""
    expected = lost = doubled = changed = 0
    for name in STREAMED_TABLES:
        wanted, found = (
            _comparable(name, rows) for rows in (to_rows(read_table(replayed, name)), app.rows(name))
        )
        by_identity, copies = dict(wanted), Counter(identity for identity, _ in found)
        expected += len(wanted)
        lost += sum(identity not in copies for identity in by_identity)
        doubled += sum(copies.values()) - len(copies)
        changed += sum(by_identity.get(identity) != row for identity, row in found)
        rank, last = {identity: n for n, identity in enumerate(by_identity)}, defaultdict(int)
        for identity in copies:
            changed += rank.get(identity, math.inf) < last[identity[0]]
            last[identity[0]] = rank.get(identity, last[identity[0]])
    return Damage(expected, lost, doubled, changed)


def _comparable(name, rows):
    ignored = {*_PLACE, "schema_version"}
    return [
        ((row["symbol"], row[_IDENTITY[name]]), {key: repr(row[key]) for key in row.keys() - ignored})
        for row in rows
    ]
