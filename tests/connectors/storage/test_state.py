import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import firsttouch as ft
from firsttouch.connectors.storage import seen_unreadable
from firsttouch.connectors.storage.output import OutputError, read_run, read_table
from firsttouch.connectors.storage.run_storage import RunStorage
from firsttouch.connectors.storage.state import MAGIC, read_state
from support.command_line import firsttouch
from support.replays import SHORT_BARS, assert_same_results, contents, tape, trades_and_quotes, write_csv

FIXTURE = Path(__file__).parents[2] / "fixtures" / "state" / "v1.state"
JUNK = "n/a,AURUM,n/a,n/a,1"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def feed(ticks, config=SHORT_BARS, **keywords):
    return ft.replay(ticks, config, **{"out": "out", "state": "state", **keywords})


def assert_as_one_run(ticks, config=SHORT_BARS):
    assert len(ft.replay(ticks, config, out="whole").labels) > 50
    assert_same_results("out", "whole")


def refused(error, match, *arguments, **keywords):
    """A refusal must also leave every file as it was."""
    before = contents(Path())
    with pytest.raises(error, match=match):
        feed(*arguments, **keywords)
    assert contents(Path()) == before


@pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])
def test_three_runs_give_the_tables_of_one(out_format):
    ticks = tape()
    betting = SHORT_BARS | {"meta": {"gate": False}, "symbols": {"CINDER": {"meta": {"model": "none"}}}}
    feed(ticks[:3_000], betting, out_format=out_format)
    feed(ticks[3_000:7_001], None)
    feed(ticks[7_001:], betting)
    assert_as_one_run(ticks, betting)
    assert read_run("out")["out_format"] == out_format
    assert len(read_table("out", "positions")) > 10


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([(0, None), (0, None)], id="the same file"),
        pytest.param([(0, 5_000), (0, None)], id="a grown file"),
        pytest.param([(0, 5_000), (3_000, None)], id="an overlapping file"),
        pytest.param([(0, 5_000), (5_000, None), (0, 5_000)], id="yesterday's file again"),
        pytest.param([(0, 3_000), (3_000, 6_000), (5_000, None)], id="junk that every day's file has"),
    ],
)
@pytest.mark.slow
def test_rows_fed_again_count_once_whether_readable_or_not(pieces):
    ticks, junk = tape(), dict.fromkeys([0, 10, 3_000, 4_000, 4_999, 5_000, 9_000], JUNK)
    for start, end in pieces:
        feed(write_csv(Path("today.csv"), ticks[start:end], junk))
    assert_as_one_run(write_csv(Path("all.csv"), ticks, junk))
    assert read_table("out", "rejects")["raw"].drop_null().to_pylist() == [JUNK] * len(junk)


def test_the_same_junk_in_new_files_counts_each_time_however_files_are_grouped_into_runs():
    ticks, junk = tape(), dict.fromkeys(range(0, 10_000, 1_000), JUNK)
    days = [
        write_csv(Path(f"{start}.csv"), ticks[start : start + 2_000], junk)
        for start in range(0, 8_000, 2_000)
    ]
    for files in (days[:1], days[1:3], days, days[2:]):
        feed(files)
    assert_as_one_run(days)
    assert read_run("out")["counts"]["unreadable"] == {"unreadable_time": 8}


def test_trades_known_by_their_ids_count_once_and_so_does_the_junk_among_them():
    ticks, junk = tape().assign(trade_id=lambda ticks: ticks.index), {100: JUNK + ",1", 6_000: JUNK + ",1"}
    for piece in (ticks[:5_000], ticks[:5_000], ticks[4_000:], ticks):
        result = feed(write_csv(Path("today.csv"), piece, junk))
    assert sum(result.run["this_run"]["skipped"].values()) == len(ticks) + 2
    assert_as_one_run("today.csv")


def test_the_memory_of_unreadable_rows_is_bounded_and_a_file_fed_again_still_counts_once(monkeypatch):
    monkeypatch.setattr(seen_unreadable, "REMEMBERED_ROWS", 5)
    path = write_csv(
        Path("ticks.csv"), tape(), {row: f"{row}?,AURUM,?,?,1" for row in range(100, 9_000, 100)}
    )
    first, again = feed(path), feed(path)
    assert len(read_state("state").unreadable_marks) == 5 * 24
    assert (again.counts, len(again.rejects)) == (first.counts, 0)


def test_a_split_inside_one_timestamp_loses_no_tick():
    ticks = tape()
    cut = ticks.index[ticks.duplicated(["ts", "symbol"]) & (ticks.index > 5_000)][0]
    feed(ticks[:cut])
    feed(ticks[cut:])
    assert_as_one_run(ticks)


def test_another_format_converts_the_earlier_rows():
    feed(tape()[:5_000], out_format="csv")
    feed(tape()[5_000:], out_format="parquet")
    assert_as_one_run(tape())
    assert not list(Path("out").glob("*.csv"))


def test_a_new_folder_gets_the_rows_from_there_on_and_the_old_one_is_then_behind():
    first, second = feed(tape()[:5_000]), feed(tape()[5_000:8_000], out="second")
    assert len(read_table("second", "bars")) == second.counts["bars"] - first.counts["bars"] > 0
    refused(OutputError, "out: is behind state.*gap", tape()[8_000:])


def test_a_folder_and_a_state_that_do_not_belong_together_are_refused():
    ticks = tape()
    feed(ticks[:2_000])
    shutil.copy("state", "backup")
    feed(ticks[2_000:4_000])
    feed(ticks[:3_000], out="other", state="other.state")
    ft.replay(ticks, out="plain")
    later = ticks[4_000:]
    refused(OutputError, "holds rows that backup has not seen", later, state="backup")
    refused(OutputError, "continues another state than other.state", later, state="other.state")
    refused(OutputError, "but typo does not exist", later, state="typo")
    refused(OutputError, "made without --state", later, out="plain")
    refused(OutputError, "they would be lost", later, state=None)
    refused(OutputError, "would be lost for good", later, out=None)
    feed(later)
    assert_as_one_run(ticks)


def test_overwrite_starts_a_protected_folder_afresh():
    feed(tape()[:5_000])
    feed(tape(), state="fresh", overwrite=True)
    assert_as_one_run(tape())


def test_a_folder_and_its_state_may_be_moved():
    feed(tape()[:5_000], out="a/out", state="a/out/state")
    Path("a/out").rename("out")
    feed(tape()[5_000:], state="out/state")
    assert_as_one_run(tape())


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second filesystem")
def test_the_state_may_be_on_another_filesystem():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        for ticks in (tape()[:5_000], tape()[5_000:]):
            feed(ticks, state=Path(elsewhere, "state"))
    assert_as_one_run(tape())


def test_a_link_to_the_state_stays_a_link_and_the_state_keeps_its_permissions():
    Path("state").symlink_to("real")
    feed(tape()[:5_000])
    Path("real").chmod(0o600)
    feed(tape()[5_000:])
    assert Path("state").is_symlink()
    assert (read_state("real").runs, Path("real").stat().st_mode & 0o777) == (2, 0o600)


def test_a_table_changed_by_hand_is_not_added_to():
    feed(tape()[:5_000], out_format="csv")
    Path("out/labels.csv").write_text("id\n")
    refused(OutputError, r"labels\.csv: missing or changed", tape()[5_000:])


def test_a_changed_config_is_refused_by_key_and_an_override_for_a_new_symbol_is_not():
    ticks = tape()
    feed(ticks[ticks.symbol != "CINDER"])
    refused(ft.SnapshotError, "(?s)state: .*bars.ticks_per_bar was 10 and is now 100", ticks, {})
    result = feed(ticks, SHORT_BARS | {"symbols": {"CINDER": {"bars": {"kind": "tick", "threshold": 7}}}})
    assert set(result.bars.ticks) == {7}


def test_set_without_a_config_applies_to_the_config_of_the_state():
    feed(tape()[:5_000])
    tape()[5_000:].to_parquet("later.parquet")
    command = ["replay", "later.parquet", "--out", "out", "--state", "state", "--set"]
    assert "barriers.stop_loss was 1.0 and is now 2.0" in firsttouch(*command, "barriers.stop_loss=2").err
    assert firsttouch(*command, "barriers.stop_loss=1").code == 0
    assert_as_one_run(tape())


def test_a_state_in_use_is_refused():
    feed(tape()[:5_000], out=None)
    with RunStorage(state=Path("state")):
        refused(OutputError, "state: another firsttouch run", tape())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data[:20], "damaged or cut short"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "damaged or cut short"),
        (lambda data: MAGIC + b"\x63\0" + data[18:], "state format 99 is from a later release"),
        (lambda data: b"ts,price,size\n", "not a state file"),
        (lambda data: b"", "not a state file"),
    ],
)
def test_a_file_that_is_no_sound_state_is_refused_and_left_alone(spoil, message):
    Path("state").write_bytes(spoil(FIXTURE.read_bytes()))
    refused(ft.SnapshotError, message, tape())


@pytest.mark.parametrize("state", ["out", "out/run.json", "."])
def test_the_state_may_not_take_the_place_of_a_folder_or_a_table(state):
    refused(OutputError, "--state", tape(), state=state)


def test_state_format_1_still_continues():
    shutil.copy(FIXTURE, "state")
    # The last 1,000 of its 5,000 ticks, and 2,000 more.
    result = feed(FIXTURE.with_name("v1-next.parquet"), None)
    assert result.run["this_run"]["skipped"] == {"already_seen": 1_000}
    assert (result.counts["ticks"], result.config.bars.ticks_per_bar) == (7_000, 10)
    assert result.labels.entry_seq.min() > 0


def test_state_format_2_still_continues_with_its_waiting_quotes():
    shutil.copy(FIXTURE.with_name("v2.state"), "state")
    trades, quotes = trades_and_quotes()
    result = feed(trades[1_500:], None, quotes=quotes[2_000:])
    whole = ft.replay(trades, SHORT_BARS, quotes=quotes, state="whole.state")
    assert result.counts == whole.counts and set(result.labels.fill_kind) == {"quotes"}
    assert result.labels.net_ret.tolist() == whole.labels.net_ret.tolist()[-len(result.labels) :]


def test_code_named_in_a_state_runs_only_if_the_user_names_it_again():
    Path("own_feature.py").write_text("def one(event):\n    return 1.0\n")
    tape().to_parquet("ticks.parquet")
    command = ["replay", "ticks.parquet", "--state", "state"]
    naming = ["--set", "features.custom.one=own_feature:one"]
    assert firsttouch(*command, *naming).code == 0
    del sys.modules["own_feature"]
    for options in ([], ["--set", "bars.kind=dollar"]):
        assert "own_feature:one" in firsttouch(*command, *options).err
        assert "own_feature" not in sys.modules
    assert firsttouch(*command, *naming).code == 0
