import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import EXAMPLE_CONFIGS, SAMPLE
from support.browser import unpacked
from support.candles import daily
from support.command_line import firsttouch

QUICK = ("--symbol", "CINDER", "--keep-bars")


def compared(*arguments):
    finished = firsttouch("compare", *arguments)
    assert finished.code == 0, finished.err
    return " ".join(finished.out.split())


@pytest.mark.slow
def test_the_suggested_config_gives_what_the_comparison_showed(tmp_path):
    said = compared(SAMPLE, "--out", tmp_path, "--set", "meta.cost_bps=2", "--max-symbols", "2")
    assert "dollar_imbalance, auto" in said and "Only the 2 busiest of 3 symbols" in said
    assert said.endswith(str(tmp_path / "compare.html"))
    assert "chosen on these very ticks" in (tmp_path / "suggested.toml").read_text()

    index, views = unpacked(tmp_path / "compare.html")
    result = ft.replay(SAMPLE, tmp_path / "suggested.toml")
    assert result.config.meta.cost_bps == 2
    for symbol, view in zip(index["names"][1:], views[1:], strict=True):
        counts = result.run["symbols"][symbol]
        assert {row[0]: row[2] for row in view["bars"][1]}[views[0]["best"]["bars"]] == f"{counts['bars']:,}"
        assert {row[0]: row[1] for row in view["balance"][1]}[views[0]["best"]["labelling"]] == str(
            counts["labels"]
        )


@pytest.mark.parametrize("example", ["book", "fixed_horizon", "imbalance_trend"])
@pytest.mark.slow
def test_it_starts_from_a_config_file(example, tmp_path):
    said = compared(SAMPLE, *QUICK, "--config", EXAMPLE_CONFIGS[example], "--out", tmp_path)
    given, suggested = (
        ft.Engine(path).config for path in (EXAMPLE_CONFIGS[example], tmp_path / "suggested.toml")
    )
    assert "bar kinds were not compared" in said
    assert (suggested.bars, suggested.primary) == (given.bars, given.primary)


@pytest.mark.slow
def test_reader_flags_apply_and_a_symbol_stays_text_in_the_terminal_and_the_config(tmp_path):
    ticks = pd.read_parquet(SAMPLE).query("symbol == 'CINDER'")[["ts", "price", "size"]]
    ticks.set_axis(["when", "p", "q"], axis=1).to_csv(tmp_path / "ticks.csv", index=False)
    flags = ["--columns", "ts=when,price=p,size=q", "--symbol", '[red]"#', "--max-ticks", "50000"]
    said = compared(tmp_path / "ticks.csv", *flags, "--out", tmp_path)
    assert '[red]"#' in said and "first 50,000 ticks" in said
    assert list(ft.Engine(tmp_path / "suggested.toml").config.symbols) == ['[red]"#']


def test_a_config_that_gives_no_labels_still_gets_its_other_comparisons():
    said = compared(SAMPLE, *QUICK, "--set", "primary.width=50")
    assert "no method gave any" in said and "the lowest stationary order is" in said and "nan" not in said


def test_a_flat_price_is_compared_without_a_crash(tmp_path):
    pd.read_parquet(SAMPLE)[:60_000].assign(price=5.0, bid=5.0, ask=5.0).to_parquet(tmp_path / "flat.parquet")
    assert "No kind of bar could be ranked" in compared(tmp_path / "flat.parquet", "--out", tmp_path)


def test_too_few_ticks_are_refused_with_what_to_change(tmp_path):
    finished = firsttouch("compare", SAMPLE, "--max-ticks", "3000", "--out", tmp_path / "out")
    assert finished.code == 1 and "needs 200 bars" in finished.err and "bars.ticks_per_bar" in finished.err
    assert not (tmp_path / "out").exists()


def test_mostly_rejected_ticks_are_refused(tmp_path):
    ticks = pd.read_parquet(SAMPLE)[:60_000]
    ticks.assign(size=ticks["size"].mask(ticks.index % 2 == 0, -1)).to_parquet(tmp_path / "signed.parquet")
    assert "commonest cause is bad_size" in firsttouch("compare", tmp_path / "signed.parquet").err


def test_only_an_untouched_suggestion_is_replaced(tmp_path):
    suggestion = tmp_path / "suggested.toml"
    for _ in range(2):
        compared(SAMPLE, *QUICK, "--out", tmp_path)
    for contents in (suggestion.read_text().replace("cost_bps = 0.0", "cost_bps = 1.0"), "[meta]\n"):
        suggestion.write_text(contents)
        finished = firsttouch("compare", SAMPLE, "--out", tmp_path)
        assert finished.code == 1 and "suggested.toml" in finished.err and not finished.out
        assert suggestion.read_text() == contents


@pytest.mark.slow
def test_candles_are_said_to_show_no_spread(tmp_path):
    daily(600).to_csv(tmp_path / "A.csv")
    assert "Candles show no spread" in compared(tmp_path / "A.csv", "--from-bars")
