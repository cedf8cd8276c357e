"""Clock rows, adjustments and breaks among the trades of a file, a table or messages."""

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import ReadOptions, open_ticks, table_to_batch
from support.sources import read, write
from support.tapes import EVERY_TICK, SECOND, START, merged

LINES = [
    "ts,symbol,kind,price,size,ratio",
    f"{START},A,trade,100,1,",
    f"{START + 1},,clock,,,",
    f"{START + 2},A,Clock,,,",
    f"{START + 3},A,adjustment,,,0.5",
    f"{START + 4},A,break,,,",
    f"{START + 5},A,,50,2,",
]
EXPECTED = [("A", 0, 0), ("", 2, 0), ("A", 2, 0), ("A", 3, 0.5), ("A", 4, 0), ("A", 0, 0)]


def kinds_of(batches):
    return [
        (batch.symbols[code], kind, ratio if ratio > 0 else 0)
        for batch in batches
        for code, kind, ratio in zip(batch.symbol_codes(), *map(batch.column, ("kind", "ratio")), strict=True)
    ]


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "table", "one row at a time", "one symbol"])
def test_every_kind_is_read(form, tmp_path):
    path = write(tmp_path / "rows.csv", *LINES)
    table = pd.read_csv(path)
    if form == "parquet":
        table.to_parquet(path := tmp_path / "rows.parquet")
    if form == "jsonl":
        path = write(tmp_path / "rows.jsonl", *(row.dropna().to_json() for _, row in table.iterrows()))
    if form == "one row at a time":
        batches = [table_to_batch(table[row : row + 1].dropna(axis=1)) for row in range(len(table) - 1)]
        batches.append(table_to_batch(table[-1:]))
    else:
        options = ReadOptions.of(symbol="A" if form == "one symbol" else None)
        batches = open_ticks(table if form == "table" else path, options)
    assert kinds_of(batches) == EXPECTED


def test_only_a_clock_row_may_lack_its_symbol(tmp_path):
    found = read(write(tmp_path / "rows.csv", *LINES, f"{START + 6},,adjustment,,,2"))
    assert [(one.reason, one.place.line) for one in found.unread] == [("unreadable_symbol", 8)]


def test_the_engine_takes_single_clock_rows_and_adjustments_with_datetimes():
    engine = ft.Engine(merged(EVERY_TICK, barriers={"horizon": "10s"}, ticks={"max_lateness": "0s"}))
    engine.process(ft.Tick(START, "A", 100.0, 1.0))
    engine.process(ft.Adjustment(pd.Timestamp(START + SECOND, tz="UTC"), "A", 0.5))
    assert not engine.process(ft.Tick(START + SECOND, "A", 50.0, 1.0)).count("labels")
    labels = engine.process(ft.Clock(pd.Timestamp(START + 20 * SECOND, tz="UTC"))).labels
    assert (labels.barrier.tolist(), labels.ret.tolist()) == (["vertical"] * 2, [0, 0])
