"""The summary and the report of a state whose model, costs or fills have changed."""

import pytest

import firsttouch as ft
from support.browser import unpacked
from support.replays import SHORT_BARS, tape


@pytest.mark.parametrize("models", [("logistic", "none"), ("none", "logistic")])
def test_signals_that_had_no_model_are_not_put_down_to_one(models, tmp_path):
    ticks, where = tape(), {"out": tmp_path / "out", "state": tmp_path / "state"}
    first = {"meta": {"model": models[0], "gate": False}, "fills": {"kind": "print"}}
    second = {"meta": {"model": models[1], "cost_bps": 0.3}, "fills": {"kind": "auto"}}
    ft.replay(ticks[: len(ticks) // 2], SHORT_BARS | first, **where)
    result = ft.replay(ticks[len(ticks) // 2 :], SHORT_BARS | second, **where)
    labels = ft.read_table(where["out"], "labels").to_pandas()
    scored, text = labels.dropna(subset="model"), " ".join(result.summary().split())
    assert 0 < len(scored) == result.run["evaluation"]["scored_labels"] < len(labels)
    assert f"It sized {(scored.bet_size > 0).sum():,} of the {len(scored):,} signals that it scored" in text
    assert f"the bets made {labels.bet_size @ labels.net_ret:+.2%}" in text and text.count("Meta-model") == 2
    assert "at the print" in text and 'replay with fills.kind = "auto"' not in text

    view = unpacked(ft.write_report(where["out"]))[1][0]
    former = "no" if models[0] == "none" else models[0]
    assert view["pipeline"][-1] == f"earlier: cost 0 bp, {former} meta-model"
    assert f"leaves out {len(labels) - len(scored):,} signals with no" in view["verdict"]["reasons"][-1]
