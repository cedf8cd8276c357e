"""What the first release left in tests/fixtures/first_release, and how its continuation is judged.

`first_release_writer.py` made those files.
"""

from pathlib import Path

import pandas as pd

import firsttouch as ft
from support.awkward_tables import assert_same_table

FOLDER = Path(__file__).parents[1] / "fixtures" / "first_release"

SNAPSHOT_AT, STOPPED_AT = 1_500, 1_800
"""Counts of ticks: those in the Kafka app's snapshot, and all that the app and the replay had read."""

APP, TOPIC = "first-release", "first-release-ticks"

CONFIG = {"bars": {"ticks_per_bar": 8}, "symbols": {"CCC": {"events": {"kind": "every_bar"}}}}
"""Makes today's code compute what the stored states do. If a default changes, name the old value here."""

NOT_COMPARED = {"file", "line", "partition", "offset"}
"""Columns that may differ from an uninterrupted replay's: these say where a reject was read."""

RUN_KEYS = ("config", "counts", "evaluation", "symbols")
"""The parts of run.json that are compared."""


def ticks():
    """Synthetic, and stored because a later numpy may draw other random numbers."""
    return pd.read_parquet(FOLDER / "ticks.parquet")


def assert_as_uninterrupted(folder, scratch):
    """Each symbol's rows equal those of one replay of all the ticks, in every column of the first release."""
    ft.replay(ticks(), CONFIG, out=scratch)
    for name, stored in ft.read_run(FOLDER / "parquet" / "out")["tables"].items():
        columns = [column for column in stored["columns"] if column not in NOT_COMPARED]
        assert_same_table(
            *(ft.read_table(one, name).select(columns).sort_by("symbol") for one in (folder, scratch))
        )
    found, expected = ft.read_run(folder), ft.read_run(scratch)
    for key in RUN_KEYS:
        assert found[key] == expected[key], key
