import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import firsttouch as ft
from firsttouch.connectors.storage import formats
from firsttouch.connectors.storage.disk import locked
from firsttouch.connectors.storage.folder import FORMAT_VERSION
from firsttouch.connectors.storage.older_tables import with_later_columns
from firsttouch.connectors.storage.output import OutputError, OutputWriter, read_run, read_table
from firsttouch.engine.tables import TABLES, schemas
from support.awkward_tables import AWKWARD_NAMES, SCHEMAS, assert_same_table, awkward_table, write_awkward_run
from support.tapes import brisk_config, rough_tape

FIXTURES = Path(__file__).parents[2] / "fixtures" / "output"

every_format = pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@every_format
@pytest.mark.parametrize("rows", [0, 40])
def test_tables_read_back_exactly(tmp_path, out_format, rows):
    write_awkward_run(tmp_path, out_format, rows)
    assert set(contents(tmp_path)) == {"run.json", *(f"{name}.{out_format}" for name in TABLES)}
    for name in TABLES:
        assert_same_table(read_table(tmp_path, name), awkward_table(name, rows))
    assert read_table(tmp_path, "labels", ["ret", "id"]).column_names == ["ret", "id"]


@every_format
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_output_format_still_opens(out_format, version):
    folder = FIXTURES / f"v{version}-{out_format}"
    stored = read_run(folder)["tables"]
    for name in TABLES:
        table = read_table(folder, name)
        assert table.schema == SCHEMAS[name] and len(table) == (15 if name in stored else 0)
        if name in stored:
            table = table.select(list(stored[name]["columns"]))
            assert_same_table(table, awkward_table(name, schema=table.schema))


@pytest.mark.parametrize("path", ["ticks", "closes"])
@pytest.mark.parametrize("horizon", ["3 bars", "10s"])
def test_labels_from_before_fills_get_what_the_engine_gives_at_the_print(path, horizon):
    sections = {"meta": {"model": "none", "cost_bps": 2}, "fills": {"kind": "print"}}
    config = brisk_config("tick", path, horizon, **sections) | {"symbols": {"B": {"meta": {"cost_bps": 7}}}}
    result = ft.replay(rough_tape(0), config)
    labels, half = result.table("labels"), len(result.labels) // 2
    assert len(result.labels[:half].query("barrier == 'vertical'").symbol.unique()) == 2

    added = ["spread", "exit_order_ts", "entry_fill", "exit_fill", "entry_spread", "exit_spread", "fill_kind"]
    added += ["adjustment", "exit_adjustment", "event_ts", "model", "cost"]
    older = formats.conform(labels[:half].drop_columns([*added, "net_ret"]), labels.schema)
    assert_same_table(with_later_columns(pa.concat_tables([older, labels[half:]]), result.config), labels)


def test_rows_from_before_given_events_get_what_the_engine_gives_for_its_own():
    config = brisk_config("tick", "ticks", "3 bars") | {"symbols": {"B": {"meta": {"model": "none"}}}}
    result = ft.replay(rough_tape(0), config)
    assert set(result.table("labels")["model"].to_pylist()) == {"logistic", None}
    for name in ("signals", "labels", "open"):
        rows = result.table(name)
        added = {"event_ts", "event_id", "model", "ambiguous"}.intersection(rows.column_names)
        older = formats.conform(rows[1:].drop_columns(list(added)), rows.schema)
        assert_same_table(with_later_columns(pa.concat_tables([rows[:1], older]), result.config), rows)


@every_format
def test_a_feature_may_have_any_name(tmp_path, out_format):
    tables = schemas(AWKWARD_NAMES)
    for _ in range(2):
        with OutputWriter(tmp_path, out_format, tables, continuing=True) as out:
            if out.earlier:
                out.keep_earlier_rows()
            out.write("labels", labels := awkward_table("labels", schema=tables["labels"]))
            out.commit({})
    assert_same_table(read_table(tmp_path, "labels"), pa.concat_tables([labels, labels]))
    assert read_table(tmp_path, "labels", ["f_a"]).column_names == ["f_a"]
    if out_format == "csv":
        assert list(pd.read_csv(tmp_path / "labels.csv", nrows=0)) == labels.column_names


def test_no_text_in_a_csv_starts_like_a_formula(tmp_path):
    write_awkward_run(tmp_path, "csv")
    with (tmp_path / "rejects.csv").open(newline="", encoding="utf-8") as file:
        cells = [row[name] for row in csv.DictReader(file) for name in ("symbol", "raw", "payload")]
    assert {"'=A1", "'+/8A"} <= set(cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_json_lines_are_strict_json(tmp_path):
    write_awkward_run(tmp_path, "jsonl")
    lines = (tmp_path / "labels.jsonl").read_bytes().splitlines()
    rows = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert rows[0]["entry_ts"] == "2023-11-14T22:13:20.123456789Z"
    assert [row["ret"] for row in rows[4:7]] == [None, "inf", "-inf"]


def test_pandas_reads_the_times_of_a_csv_as_utc(tmp_path):
    write_awkward_run(tmp_path, "csv", rows=2)
    bars = pd.read_csv(tmp_path / "bars.csv", parse_dates=["ts"])
    assert bars.ts[0] == pd.Timestamp(1_700_000_000_123_456_789, tz="UTC")


@every_format
def test_a_file_does_not_depend_on_how_its_rows_were_handed_over(tmp_path, out_format, monkeypatch):
    monkeypatch.setattr(formats, "CHUNK_ROWS", 16)
    bars = awkward_table("bars", 100)
    for size in (7, 100):
        with OutputWriter(tmp_path / str(size), out_format, SCHEMAS) as out:
            for start in range(0, 100, size):
                out.write("bars", bars.slice(start, size))
            out.commit({})
    assert contents(tmp_path / "7") == contents(tmp_path / "100")
    assert_same_table(read_table(tmp_path / "7", "bars"), bars)


def test_a_failure_leaves_the_earlier_run_as_it_was(tmp_path):
    write_awkward_run(tmp_path, "parquet")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), OutputWriter(tmp_path, "parquet", SCHEMAS) as out:
        out.write("bars", awkward_table("bars", 40_000))
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with OutputWriter(tmp_path / "a" / "b", "csv", SCHEMAS) as out:
        out.write("bars", awkward_table("bars"))
    assert list(tmp_path.iterdir()) == []


def test_a_run_in_another_format_leaves_no_stale_tables_and_spares_other_files(tmp_path):
    write_awkward_run(tmp_path, "parquet")
    (tmp_path / "bars.jsonl").write_text("mine")
    write_awkward_run(tmp_path, "csv")
    assert set(contents(tmp_path)) == {"run.json", "bars.jsonl", *(f"{name}.csv" for name in TABLES)}


@pytest.mark.parametrize("name", ["bars.csv", "run.json"])
def test_a_file_that_is_not_ours_is_replaced_only_on_request(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(OutputError, match=rf"{name}: exists"):
        write_awkward_run(tmp_path, "csv")
    assert contents(tmp_path) == {name: b"{}"}
    write_awkward_run(tmp_path, "csv", overwrite=True)
    assert read_run(tmp_path)["out_format"] == "csv"


def test_a_second_writer_is_refused_and_the_first_is_unharmed(tmp_path):
    with OutputWriter(tmp_path, "csv", SCHEMAS) as first:
        first.write("bars", awkward_table("bars"))
        with pytest.raises(OutputError, match="another firsttouch run"):
            write_awkward_run(tmp_path, "csv")
        first.commit({})
    assert_same_table(read_table(tmp_path, "bars"), awkward_table("bars"))


HOLDS_THE_LOCK_FORKS_AND_DIES = """
import os, signal, sys
from pathlib import Path
from firsttouch.connectors.storage.disk import locked
with locked(Path("lock"), Path("out")):
    if os.fork() == 0:
        print("forked", flush=True)
        sys.stdin.read()
        os._exit(0)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_forked_child_does_not_keep_the_lock_of_its_killed_parent(tmp_path):
    command = [sys.executable, "-c", HOLDS_THE_LOCK_FORKS_AND_DIES]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"forked\n"
        assert parent.wait() == -signal.SIGKILL
        assert (tmp_path / "lock").exists()
        with locked(tmp_path / "lock", tmp_path):
            pass
    assert list(tmp_path.iterdir()) == []


def test_a_file_where_the_folder_should_be_is_named(tmp_path):
    (tmp_path / "taken").touch()
    for folder in ("taken", "taken/below"):
        with pytest.raises(OutputError, match="taken: is a file"):
            write_awkward_run(tmp_path / folder, "csv")


@every_format
@pytest.mark.parametrize("features", [["return_1", "new"], []])
def test_earlier_rows_keep_their_features_when_the_columns_change(tmp_path, out_format, features):
    write_awkward_run(tmp_path, out_format, rows=2)
    with OutputWriter(tmp_path, None, schemas(features), continuing=True) as out:
        out.keep_earlier_rows()
        out.write("signals", awkward_table("signals", 1, schemas(features)["signals"]))
        out.commit({})
    signals = read_table(tmp_path, "signals").to_pandas()
    assert signals.f_return_1.notna().tolist() == [True, True, bool(features)]
    assert not features or signals.f_new.notna().tolist() == [False, False, True]


@every_format
def test_a_cut_table_is_not_taken_for_a_whole_one(tmp_path, out_format):
    write_awkward_run(tmp_path, out_format, rows=4)
    path = tmp_path / f"bars.{out_format}"
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"\n", 0, -1) + 1] if out_format != "parquet" else data[:-9])
    with pytest.raises(OutputError, match=rf"bars\.{out_format}: (has 3 rows, but 4|damaged)"):
        read_table(tmp_path, "bars")


def test_a_later_format_is_refused_by_name_and_never_replaced(tmp_path):
    write_awkward_run(tmp_path, "csv")
    (tmp_path / "run.json").write_text(json.dumps(read_run(tmp_path) | {"format_version": 99}))
    for attempt in (lambda: read_run(tmp_path), lambda: write_awkward_run(tmp_path, "csv")):
        with pytest.raises(OutputError, match="output format 99 is from a later release"):
            attempt()


def test_a_folder_without_a_run_says_so(tmp_path):
    with pytest.raises(OutputError, match=r"holds no run\.json"):
        read_table(tmp_path, "bars")
    with pytest.raises(OutputError, match="no such folder"):
        read_run(tmp_path / "absent")


def test_rows_with_an_unknown_column_are_refused_rather_than_trimmed(tmp_path):
    rows = awkward_table("bars", 1).append_column("extra", pa.array([1]))
    with pytest.raises(ValueError, match="extra"), OutputWriter(tmp_path, "csv", SCHEMAS) as out:
        out.write("bars", rows)
