"""Small synthetic tick files, and checks on what a replay made of them."""

from functools import cache

import firsttouch as ft
from firsttouch.connectors.storage.output import read_run, read_table
from firsttouch.engine.tables import TABLES
from firsttouch.replay_data.generate import generate
from support import first_release
from support.awkward_tables import assert_same_table

SHORT_BARS = {"bars": {"ticks_per_bar": 10}}
"""Gives a hundred labels or so on `tape()`."""


@cache
def _tape():
    return generate(seed=3, days=1).to_pandas().drop(columns=["bid", "ask"])


def tape():
    """About 10,000 ticks of three symbols, with shared timestamps and some that the screen rejects."""
    return _tape().copy()


def write_csv(path, ticks, junk=None):
    """`junk` maps a tick's index to a line that goes in before it."""
    header, *lines = ticks.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S.%fZ").splitlines()
    rows = [header]
    for index, line in zip(ticks.index, lines, strict=True):
        rows += [junk[index], line] if junk and index in junk else [line]
    path.write_text("\n".join(rows) + "\n")
    return path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_results(folder, expected_folder):
    """The same rows in the same order, a reject's place aside, and the same counts and evaluation."""
    for name in TABLES:
        found, expected = read_table(folder, name), read_table(expected_folder, name)
        if name == "rejects":
            # Unreadable rows have no place in time, so they stand ahead of the batch that they came with.
            keys = [(key, "ascending") for key in ("symbol", "seq", "raw")]
            found, expected = (t.drop_columns(["file", "line"]).sort_by(keys) for t in (found, expected))
        assert_same_table(found, expected)
    run, expected_run = read_run(folder), read_run(expected_folder)
    for key in ("counts", "symbols", "evaluation", "config"):
        assert run[key] == expected_run[key], key


def trades_and_quotes():
    """The first release's stored ticks, each followed by a quote."""
    trades = first_release.ticks().query("price > 0").sort_values("ts")
    return trades, trades[["ts", "symbol"]].assign(bid=trades.price - 0.004, ask=trades.price + 0.004)


def write_state_fixture(folder):
    """Makes tests/fixtures/state/v2.state, with waiting quotes."""
    path = folder / "v2.state"
    path.unlink(missing_ok=True)
    trades, quotes = trades_and_quotes()
    ft.replay(trades[:1_500], SHORT_BARS, quotes=quotes[:2_000], state=path)
