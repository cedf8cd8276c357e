"""An app on a real broker, and the comparison of its rows with a replay's."""

import json
import math
import uuid
from collections import Counter, defaultdict
from typing import NamedTuple

import msgpack
import numpy as np
import pandas as pd

from firsttouch.connectors.sources import ReadOptions, open_ticks
from firsttouch.connectors.storage.output import read_run, read_table
from firsttouch.engine.config.config import Config
from firsttouch.engine.tables import STREAMED_TABLES, TABLES, to_rows
from firsttouch.engine.ticks import ROW_KINDS
from support.command_line import firsttouch
from support.workers import Process

START = 1_700_000_000 * 10**9
BUSY = ("--set", "bars.ticks_per_bar=10")
"""Settings that get labels out of a few thousand ticks."""
BETTING = (*BUSY, "--set", "meta.gate=false", "--set", "symbols.AAA.meta.model=none")
"""Also positions that change: AAA bets 1 on every signal, and the others what their models propose."""
SHORT_SESSIONS = (
    *("--set", "session.hours=22:45-23:30, 23:35-22:40", "--set", "session.tz=UTC"),
    *("--set", "session.flat_at_close=true"),
)
"""A close and a lunch break early in a `tape`."""

_PLACE = ["file", "line", "partition", "offset"]
_IDENTITY = {
    "bars": ["end_seq"],
    "signals": ["entry_seq"],
    "labels": ["entry_seq"],
    "rejects": ["seq", "ts"],
    "positions": ["ts", "position"],
}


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


def with_quotes(trades, unquoted="DDD"):
    """A quote after every other trade. Some give one side, and those of bad trades are bad too."""
    quoted = trades[::2].query("symbol != @unquoted")
    quotes = quoted[["ts", "symbol"]].assign(
        kind="quote",
        side=0,
        bid=(quoted["price"] - 0.004).where(quoted.index % 10 != 2),
        ask=(quoted["price"] + 0.004).where(quoted.index % 10 != 4),
    )
    return pd.concat([trades.assign(kind="trade"), quotes]).sort_index(kind="stable", ignore_index=True)


def with_market_time(ticks):
    """Clock rows for each symbol, and an early stated split of AAA. For use with SHORT_SESSIONS."""
    middle = len(ticks) // 20
    time = ticks["ts"].cummax()
    after_split = (ticks.index >= middle) & (ticks["symbol"] == "AAA")
    ticks = ticks.assign(
        **{name: ticks[name].mask(after_split, ticks[name] / 2) for name in ("price", "bid", "ask")}
    )
    clocks = ticks[1000::97][["symbol"]].assign(kind="clock", ts=time, side=0)
    split = {"symbol": "AAA", "kind": "adjustment", "ts": time[middle - 1] + 1, "ratio": 0.5, "side": 0}
    rows = [ticks, clocks, pd.DataFrame([split], index=[middle - 1])]
    return pd.concat(rows).sort_index(kind="stable", ignore_index=True)


def merged(trades, quotes):
    """Files of trades and of quotes as one frame in our own columns, in a replay's order."""
    frames = [
        pd.DataFrame(
            {name: batch.column(name) for name in ("ts", "kind", "price", "size", "side", "bid", "ask")}
        ).assign(symbol=np.array(batch.symbols, object)[batch.symbol_codes()])
        for batch in open_ticks(trades, ReadOptions(), Config(), quotes=quotes)
    ]
    frame = pd.concat(frames, ignore_index=True).astype({"symbol": "category"})
    return frame.assign(kind=pd.Categorical.from_codes(frame["kind"], [kind.name for kind in ROW_KINDS]))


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

    def start_command(self, *arguments):
        self.processes.append(Process(self._new_path(".log"), *arguments, *self.connection))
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


def assert_followed(app, exported):
    """A consumer that keeps each symbol's last position has those of the app."""
    followed = {row["symbol"]: row["position"] for row in app.rows("positions")}
    for symbol, one in read_run(exported)["symbols"].items():
        assert followed.get(symbol, 0) == one["position"], symbol


class Damage(NamedTuple):
    expected: int
    lost: int
    doubled: int
    changed: int


def damage(app, replayed):
    """The topics against a replay. A row that should not exist, or stands out of order, counts as changed."""
    expected = lost = doubled = changed = 0
    for name in STREAMED_TABLES:
        wanted = _comparable(name, to_rows(read_table(replayed, name)))
        found = _comparable(name, app.rows(name), known=dict(wanted))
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


def _comparable(name, rows, known=None):
    """Positions and rejected quotes can rightly be alike, so those that are `known` get numbers."""
    ignored, numbers, comparable = {*_PLACE, "schema_version"}, Counter(), []
    for row in rows:
        alike = (row["symbol"], *(row[column] for column in _IDENTITY[name]))
        numbers[alike] += known is None or (*alike, numbers[alike] + 1) in known
        # An unknown value is NaN in a message, and null in a table.
        values = {key: repr(None if row[key] != row[key] else row[key]) for key in row.keys() - ignored}
        comparable.append(((*alike, numbers[alike]), values))
    return comparable
