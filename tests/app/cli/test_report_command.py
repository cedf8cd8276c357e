import importlib.util
import json
from pathlib import Path

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE
from support.browser import unpacked
from support.command_line import firsttouch
from support.live import BUSY, tape


def reported(folder):
    finished = firsttouch("report", folder)
    assert finished.code == 0, finished.err
    assert finished.out.endswith(f"{folder / 'report.html'}\n")
    return unpacked(folder / "report.html")


@pytest.fixture(scope="module")
def result():
    return ft.replay(SAMPLE)


def test_every_format_and_a_result_in_memory_give_the_same_page(result, tmp_path):
    expected = unpacked(ft.write_report(result, tmp_path / "memory.html"))
    for out_format in ("parquet", "csv", "jsonl"):
        ft.replay(SAMPLE, out=tmp_path / out_format, out_format=out_format)
        assert reported(tmp_path / out_format) == expected


def test_an_export_gives_the_same_views_as_a_replay(app):
    ticks = tape()
    app.publish(ticks)
    app.run(*BUSY)
    views = reported(app.export())[1]
    replayed = reported(app.replay(ticks, *BUSY))[1]
    # Only a reject's place differs: an offset for a line.
    for view in [*views, *replayed]:
        for example in view["rejects"]["examples"] if view["rejects"] else []:
            del example["file"], example["line"]
    assert views[0]["outcomes"] and views == replayed


def test_replay_ends_by_naming_the_report(tmp_path):
    finished = firsttouch("replay", "--out", tmp_path, "--report")
    assert finished.out.splitlines()[-1] == f"Open the report in a browser: {tmp_path / 'report.html'}"
    assert unpacked(tmp_path / "report.html")[0]["names"][0] == "All 3 symbols"


def test_the_first_run_finds_the_planted_edge_stays_out_of_the_noise_and_calls_it_synthetic(tmp_path):
    said = firsttouch("replay", "--out", tmp_path, "--report").out
    index, (together, *_) = unpacked(tmp_path / "report.html")
    assert all("synthetic" in text and "planted in AURUM" in text for text in (said, index["sample"]))
    assert "Open for AURUM" in said and "Shut for BOREAL, CINDER" in said and "Sharpe" in said
    assert together["verdict"]["outcome"] == "helped"
    assert [row[-1] for row in together["symbols"][1]] == ["helped", "stayed out", "stayed out"]


def test_a_folder_from_the_first_release_is_said_to_be_at_the_prints(tmp_path):
    folder = Path(__file__).parents[2] / "fixtures" / "first_release" / "parquet" / "out"
    _, (view, *_) = unpacked(ft.write_report(folder, tmp_path / "report.html"))
    assert "not prices that a trader could get" in view["verdict"]["reasons"][0]
    assert ft.equity_stats(folder).turnover.all()


def test_replay_needs_a_folder_for_the_report():
    finished = firsttouch("replay", "--report")
    assert finished.code == 1 and "--out" in finished.err and not finished.out


@pytest.mark.parametrize("command", [["report", "."], ["compare"], ["replay", "--out", "out", "--report"]])
def test_a_missing_extra_is_named_in_one_line_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = importlib.util.find_spec
    monkeypatch.setattr("firsttouch.report.find_spec", lambda name: None if name == "plotly" else found(name))
    finished = firsttouch(*command)
    assert finished.code == 1 and not finished.out and not list(tmp_path.iterdir())
    assert (
        finished.err.count("\n") == 1
        and "plotly" in finished.err
        and 'pip install ".[report]"' in finished.err
    )


def test_a_run_with_no_labels_says_why(tmp_path):
    ft.replay(SAMPLE, {"barriers": {"min_target": 0.5}}, out=tmp_path)
    verdict = reported(tmp_path)[1][0]["verdict"]
    assert "no labels" in verdict["headline"]
    assert "AURUM" in verdict["reasons"][0] and "barriers.min_target (now 0.5)" in verdict["reasons"][0]


def test_tables_that_begin_after_their_state_say_so(tmp_path):
    ticks, state = pd.read_parquet(SAMPLE), tmp_path / "state"
    ft.replay(ticks[:200_000], state=state)
    later = ft.replay(ticks[200_000:], state=state, out=tmp_path / "later")
    index, _ = reported(tmp_path / "later")
    assert f"hold {len(later.labels)} of the {later.counts['labels']} labels" in index["notes"][0]


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    finished = firsttouch("report", tmp_path)
    assert finished.code == 1 and "holds no run.json" in finished.err


def test_a_damaged_folder_is_refused_and_keeps_its_earlier_page(tmp_path):
    ft.replay(SAMPLE, out=tmp_path)
    before = ft.write_report(tmp_path).read_bytes()
    run = json.loads((tmp_path / "run.json").read_text())
    for damage in ({"config": None}, {"symbols": {"AURUM": {"ticks": "many"}}}):
        (tmp_path / "run.json").write_text(json.dumps(run | damage))
        assert "run.json" in firsttouch("report", tmp_path).err
    (tmp_path / "run.json").write_text(json.dumps(run))
    (tmp_path / "labels.parquet").write_bytes(b"cut")
    assert "labels.parquet" in firsttouch("report", tmp_path).err
    assert (tmp_path / "report.html").read_bytes() == before


def test_a_page_is_never_written_over_a_table(result, tmp_path):
    with pytest.raises(ft.ConfigError, match=r"must end in \.html"):
        ft.write_report(result, tmp_path / "labels.parquet")
    with pytest.raises(ft.ConfigError, match="give a path"):
        ft.write_report(result)


def test_your_own_model_is_matched_by_id_and_scored_beside_the_online_one(result, tmp_path):
    oracle = result.labels.set_index("id").meta_label.sample(frac=1, random_state=0) * 0.8 + 0.1
    view = unpacked(ft.write_report(result, tmp_path / "r.html", beside={"oracle": oracle}))[1][0]
    head, rows = view["classification"]["report"]
    ours = {row[0]: row[head.index("oracle")] for row in rows}
    assert (ours["Accuracy"], ours["AUC"], ours["Log-loss"]) == ("1.000", "1.000", "0.105")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda chances: chances[1:], "for 1 label"),
        (lambda chances: chances * 100, "from 0 to 1"),
        (lambda chances: chances.to_numpy(), "expected a Series"),
    ],
)
def test_chances_that_do_not_fit_the_labels_are_refused(result, tmp_path, spoil, words):
    chances = result.labels.set_index("id").score
    with pytest.raises(ft.InputError, match=words):
        ft.write_report(result, tmp_path / "r.html", beside={"mine": spoil(chances)})
