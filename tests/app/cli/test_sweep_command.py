import pandas as pd
import pytest

import firsttouch as ft
from support.bounce import bouncing_walk
from support.command_line import firsttouch

GRID = ["--grid", "barriers.profit_take=1,2", "--grid", "barriers.horizon=20 bars,1h"]
BUSY = ["--set", "bars.ticks_per_bar=20"]


@pytest.fixture
def file(tmp_path):
    bouncing_walk(0, 12_000).to_csv(tmp_path / "ticks.csv", index=False)
    return tmp_path / "ticks.csv"


def test_the_table_is_pythons_and_the_best_config_replays_to_its_row(file, tmp_path):
    finished = firsttouch("sweep", file, *GRID, *BUSY, "--out", tmp_path / "out")
    assert finished.code == 0 and "The best of 4 settings" in finished.out
    grid = {"barriers.profit_take": [1, 2], "barriers.horizon": ["20 bars", "1h"]}
    expected = ft.sweep(file, grid, {"bars": {"ticks_per_bar": 20}})
    table = pd.read_csv(tmp_path / "out/sweep.csv", index_col="row")
    pd.testing.assert_frame_equal(table, expected.rename_axis("row"), check_index_type=False)
    best = tmp_path / "out/best.toml"
    assert "deflated Sharpe" in " ".join(best.read_text().replace("#", "").split())
    result = ft.replay(file, best)
    assert result.config.to_dict() == ft.Config(expected.attrs["best_config"]).to_dict()
    assert result.equity_stats().sharpe["primary"] == pytest.approx(table.sharpe.max())


def test_a_second_sweep_leaves_nothing_of_the_first_but_keeps_an_edited_config(file, tmp_path):
    out = tmp_path / "out"
    for grid, rows in ((GRID, 4), (GRID[:2], 2)):
        assert firsttouch("sweep", file, *grid, *BUSY, "--out", out, "--keep-labels").code == 0
        assert len(list((out / "sweep_labels").iterdir())) == rows
    assert {path.name for path in out.iterdir()} == {"best.toml", "sweep.csv", "sweep.html", "sweep_labels"}
    (out / "best.toml").write_text(edited := (out / "best.toml").read_text() + "# mine\n")
    finished = firsttouch("sweep", file, *GRID, "--out", out)
    assert finished.code == 1 and "edited by hand" in finished.err and not finished.out
    assert (out / "best.toml").read_text() == edited


def test_lists_are_written_as_they_were_given(file, tmp_path):
    grid = [
        "--grid",
        "groups.g.symbols=*",
        "--grid",
        "meta.model=none",
        "--grid",
        'features.columns=[],["=1+1"]',
    ]
    pd.read_csv(file).assign(**{"=1+1": 1.0}).to_csv(file, index=False)
    assert firsttouch("sweep", file, *grid, "--out", tmp_path).code == 0
    assert list(pd.read_csv(tmp_path / "sweep.csv")["features.columns"]) == ["[]", '["=1+1"]']


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "needs --grid KEY=A,B"),
        (["--grid", "barriers.horizon"], "expected KEY=A,B"),
        (["--grid", "barriers.horizon=1h,"], "expected KEY=A,B"),
        ([*GRID, *GRID], "given twice"),
        (["--grid", "barriers.horizon=1h,5"], "with barriers.horizon = 5"),
        (GRID, "missing.csv"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(arguments, words, tmp_path):
    finished = firsttouch("sweep", tmp_path / "missing.csv", *arguments, "--out", tmp_path / "out")
    assert finished.code == 1 and words in finished.err and not (tmp_path / "out").exists()
