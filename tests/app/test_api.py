import json

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.storage.output import read_run, read_table
from firsttouch.engine.tables import TABLES
from firsttouch.replay_data import EXAMPLE_CONFIGS, SAMPLE
from support.awkward_tables import assert_same_table
from support.replays import SHORT_BARS, contents, tape, write_csv


@pytest.mark.parametrize("config", [None, *EXAMPLE_CONFIGS.values()], ids=["default", *EXAMPLE_CONFIGS])
def test_each_example_config_labels_every_symbol_of_the_sample(config):
    labels = ft.replay(SAMPLE, config).labels
    assert labels.symbol.nunique() == 3
    assert labels.symbol.value_counts().min() >= 10


def test_a_replay_gives_what_the_engine_gives():
    result, engine = ft.replay(tape(), SHORT_BARS), ft.Engine(SHORT_BARS)
    step = engine.process(tape())
    for name in ("bars", "signals", "labels"):
        assert len(getattr(result, name)) > 50
        pd.testing.assert_frame_equal(getattr(result, name), getattr(step, name))
    assert sorted(result.open.id) == sorted(set(result.signals.id) - set(result.labels.id))
    assert result.config.bars.ticks_per_bar == 10


def test_every_row_is_used_rejected_or_pending(tmp_path):
    ticks = tape()
    ticks.loc[ticks.index[-1], "price"] *= 1.5
    result = ft.replay(write_csv(tmp_path / "ticks.csv", ticks, {50: "?,AURUM,?,?,1"}))
    assert result.pending == 1
    assert result.counts["used"] + len(result.rejects) + result.pending == len(ticks) + 1
    assert result.run["this_run"]["rows_read"] == len(ticks) + 1


@pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])
def test_the_folder_holds_the_result(tmp_path, out_format):
    result = ft.replay(tape(), SHORT_BARS, out=tmp_path, out_format=out_format)
    for name in TABLES:
        assert_same_table(read_table(tmp_path, name), result.table(name))
    run = read_run(tmp_path)
    assert (run["version"], run["format_version"]) == (ft.__version__, 3)
    assert ft.Config.from_dict(run["config"]).to_dict() == result.config.to_dict()
    assert run["evaluation"]["labels"] == run["counts"]["labels"] == len(result.labels)
    assert str(tmp_path) not in json.dumps(run)


@pytest.mark.slow
def test_many_small_files_are_written_whole_and_in_order(tmp_path):
    ticks, junk = tape()[:8_000], {5_100: "?,AURUM,?,?,1"}
    files = [write_csv(tmp_path / f"{at}.csv", ticks[at : at + 200], junk) for at in range(0, 8_000, 200)]
    result = ft.replay(files, SHORT_BARS, out=tmp_path / "out")
    for name in TABLES:
        assert_same_table(read_table(tmp_path / "out", name), result.table(name))
    assert_same_table(result.table("labels"), ft.replay(ticks, SHORT_BARS).table("labels"))


def test_empty_results_keep_their_columns():
    result = ft.replay(tape()[:5])
    assert len(result.labels) == 0
    assert result.labels.dtypes.equals(ft.replay(tape(), SHORT_BARS).labels.dtypes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"job": 2}, "the nearest is jobs"),
        ({"sorce": "kraken"}, "the nearest is source"),
        ({"bars": {}}, "a section of the config"),
        ({"max_rejected_share": 20}, "a share from 0 to 1"),
        ({"out_format": "csv"}, "needs --out"),
        ({"out": "unused", "out_format": "json"}, "the nearest is 'jsonl'"),
    ],
)
def test_a_mistaken_keyword_is_refused(keywords, message):
    with pytest.raises(ft.FirsttouchError, match=message):
        ft.replay(tape(), **keywords)


def test_an_unsorted_file_fails_by_its_cause_and_spares_the_earlier_run(tmp_path):
    ft.replay(tape(), out=tmp_path / "out")
    before = contents(tmp_path / "out")
    swapped = write_csv(tmp_path / "swapped.csv", pd.concat([tape()[4_000:], tape()[:4_000]]))
    with pytest.raises(
        ft.InputError, match=r"(?s)were rejected.*cause is late.*swapped\.csv, line \d.*--sort"
    ):
        ft.replay(swapped, out=tmp_path / "out")
    assert contents(tmp_path / "out") == before
    assert len(ft.replay(swapped, max_rejected_share=1).rejects) > 3_900
    assert len(ft.replay(swapped, sort=True).rejects) < 50


@pytest.mark.parametrize(
    ("ticks", "bad", "runs"), [(110, 100, True), (1_000, 200, True), (1_000, 201, False)]
)
def test_the_reject_limit_spares_small_inputs_and_shares_up_to_a_fifth(ticks, bad, runs):
    frame = pd.DataFrame(
        {"ts": pd.date_range("2024-01-02", periods=ticks, freq="s"), "price": 10.0, "size": 1.0}
    )
    frame.loc[: bad - 1, "price"] = 0
    if runs:
        assert ft.replay(frame).counts["rejected"] == {"bad_price": bad}
    else:
        with pytest.raises(ft.InputError, match=r"201 of 1,000 ticks.*bad_price"):
            ft.replay(frame)


def test_ready_made_bars_stay_one_bar_each_unless_the_config_says_otherwise():
    closes = pd.DataFrame({"ts": pd.date_range("2024-01-02", periods=60), "close": 10.0, "volume": 1.0})
    assert len(ft.replay(closes, {"barriers": {"horizon": "5d"}}, from_bars=True).bars) == 60
    result = ft.replay(closes, {"bars": {"kind": "volume", "threshold": 2}}, from_bars=True)
    assert (len(result.bars), result.config.ticks.spike_filter) == (30, False)
