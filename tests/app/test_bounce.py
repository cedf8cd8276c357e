"""The bounce between bid and ask must never pass for a gain, in the summary or the report."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.summary import summarise
from support.bounce import SPREAD, bouncing_walk
from support.browser import unpacked
from support.command_line import firsttouch
from support.tapes import merged

PRIMARIES = ["bollinger", "long", "crossover"]
SHORT_BARS = {"bars": {"ticks_per_bar": 20}}


def words(result):
    return " ".join(result.summary().split())


def shows_a_loss(page):
    index, views = unpacked(page)
    assert "helped" not in json.dumps([index, views])
    assert views[0]["verdict"]["headline"].startswith("After fills, the primary's mean bet lost")
    assert views[0]["equity"]["lines"][0]["equity"][-1] < 0


@pytest.mark.parametrize("gate", [True, False])
@pytest.mark.parametrize("primary", PRIMARIES)
@pytest.mark.slow
def test_no_report_of_a_bouncing_walk_says_helped(primary, gate, tmp_path):
    result = ft.replay(bouncing_walk(0), SHORT_BARS | {"primary": {"kind": primary}, "meta": {"gate": gate}})
    shows_a_loss(ft.write_report(result, tmp_path / "report.html"))


@pytest.mark.parametrize("ticks_per_bar", [50, 100])
@pytest.mark.parametrize("primary", PRIMARIES)
@pytest.mark.slow
def test_no_report_of_bac_says_helped(primary, ticks_per_bar, real_data, tmp_path):
    settings = ["--set", f"primary.kind={primary}", "--set", f"bars.ticks_per_bar={ticks_per_bar}"]
    ticks = real_data / "us_equities.parquet"
    assert firsttouch("replay", ticks, "--symbol", "BAC", *settings, "--out", tmp_path, "--report").code == 0
    shows_a_loss(tmp_path / "report.html")


def test_the_summary_of_the_real_equities_opens_on_a_loss(real_data):
    text = words(ft.replay(real_data / "us_equities.parquet"))
    assert re.match(r"Mean bet The prints showed \+[\d.]+ bp, .*? leaving -[\d.]+ bp\. Model", text)
    assert "real fills are likely worse" in text


def test_a_gain_at_the_prints_is_called_out_of_reach(tmp_path):
    config = SHORT_BARS | {"fills": {"kind": "print"}}
    result = ft.replay(bouncing_walk(0), config, state=tmp_path / "state")
    verdict = unpacked(ft.write_report(result, tmp_path / "report.html"))[1][0]["verdict"]
    assert verdict["headline"].startswith("At the prints, the primary's mean bet made")
    assert verdict["outcome"] == "prints only"
    for text in (words(result), verdict["reasons"][0]):
        assert "not prices that a trader could get" in text and '"auto".' in text


def test_the_kinds_of_fill_are_named_with_their_shares():
    quoted = bouncing_walk(1, 20_000, quotes=True, symbol="QUOTED")
    alone = words(ft.replay(quoted, SHORT_BARS))
    assert "Fills are at quotes." in alone and "optimistic" not in alone
    result = ft.replay(pd.concat([quoted, bouncing_walk(2, 40_000)]), SHORT_BARS)
    share = (result.labels.fill_kind == "quotes").mean()
    assert f"Fills are {share:.0%} at quotes, {1 - share:.0%} estimated from trades." in words(result)
    assert "real fills are likely worse" in words(result)


@pytest.mark.parametrize(
    ("config", "advice", "follow"),
    [
        (
            {"bars": {"ticks_per_bar": 90}},
            r"min_target = ([\d.]+\d)",
            lambda n: {"barriers": {"min_target": n}},
        ),
        ({}, r"ticks_per_bar \(now 20\) to ([\d,]+)", lambda n: {"bars": {"ticks_per_bar": int(n)}}),
        (
            {"bars": {"kind": "tick", "threshold": 20}},
            r"bars.threshold ([\d,.]+) times",
            lambda n: {"bars": {"threshold": 20 * n}},
        ),
        (
            {"volatility": {"lookback": "80s"}},
            r'lookback \(now "80s"\), volatility.span and barriers.horizon ([\d,.]+) times',
            lambda n: {
                "volatility": {"lookback": f"{80 * n:.0f}s", "span": 100 * n},
                "barriers": {"horizon": f"{40 * n:.0f} bars"},
            },
        ),
        (
            {"barriers": {"target": 1e-3}},
            r"target \(now 0.001\) to ([\d.]+)",
            lambda n: {"barriers": {"target": n}},
        ),
    ],
)
def test_following_the_advice_widens_targets_to_ten_spreads(config, advice, follow):
    ticks, config = bouncing_walk(3, 1_000_000), merged(SHORT_BARS | {"meta": {"model": "none"}}, **config)
    sigma = 8e-5 * (1 + 0.5 * np.sin(np.arange(len(ticks)) / 20_000))
    ticks["price"] *= np.exp(np.cumsum(np.random.default_rng(4).normal(0, sigma)))
    found = re.search(advice, words(ft.replay(ticks, config)))
    result = ft.replay(ticks, merged(config, **follow(float(found[1].replace(",", "")))))
    assert len(result.labels) > 20 and result.labels.target.mean() > 9 * SPREAD


def test_the_advice_measures_the_spread_by_quotes_or_else_by_slippage():
    result = ft.replay(bouncing_walk(3, 30_000, quotes=True), SHORT_BARS)
    assert f"They are about {result.labels.target.mean() / SPREAD:.1f}: raise" in words(result)
    without_rows = " ".join(summarise(result.run, result.config).split())
    assert "going by the slippage: raise bars.ticks_per_bar" in without_rows


def test_wide_barriers_get_no_advice():
    config = SHORT_BARS | {"barriers": {"profit_take": 30, "stop_loss": 30}}
    assert "Targets are" not in words(ft.replay(bouncing_walk(3, 30_000), config))
