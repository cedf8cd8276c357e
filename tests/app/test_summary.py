import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import firsttouch as ft
from firsttouch.summary import summarise
from firsttouch.summary.lines import WIDTH
from support.replays import SHORT_BARS, tape, write_csv
from support.tapes import rough_tape, with_quotes


def words(result):
    return " ".join(result.summary().split())


def test_the_summary_gives_the_counts_of_the_tables(tmp_path):
    result = ft.replay(
        write_csv(tmp_path / "ticks.csv", tape(), {50: "?,AURUM,?,?,1"}),
        SHORT_BARS | {"meta": {"cost_bps": 2}},
    )
    text, labels = words(result), result.labels
    reasons = result.rejects.dropna(subset="seq").reason.value_counts()
    expected = [
        f"Read {len(tape()) + 1:,} rows",
        f"{len(tape()) - reasons.sum():,} used, {reasons.sum()} rejected, 0 pending",
        *(f"{count} {reason}" for reason, count in reasons.items()),
        "1 row unreadable",
        f"Bars {len(result.bars):,} dollar bars",
        f"Signals {len(result.signals):,} from",
        f"Labels {len(labels):,}: {(labels.barrier == 'profit_take').mean():.0%} profit_take",
        f"{len(result.open)} still open",
        f"Primary alone {labels.meta_label.sum()}/{(labels.meta_label == 0).sum()}/0/0",
        f"/0/0 {labels.meta_label.mean():.3f} 1.000",
        f"Mean bet The prints showed {1e4 * labels.ret.mean():+.2f} bp",
        f"the spread took {1e4 * (labels.ret - labels.net_ret).mean() - 2:.2f} bp and costs took 2.00 bp",
        f"leaving {1e4 * labels.net_ret.mean():+.2f} bp",
        f"at size 1 made {labels.net_ret.sum():+.2%}",
        "Primary alone {0.total_return:+.2%} {0.sharpe:+.2f}".format(result.equity_stats().loc["primary"]),
        "Meta-model",
        *(" ".join(sentence.split()) for sentence in result.run["assumptions"]),
    ]
    assert [part for part in expected if part not in text] == []
    assert "No labels" not in text and "Warning" not in text


def test_the_only_auc_is_taken_within_symbols():
    result = ft.replay(tape(), SHORT_BARS | {"symbols": {"BOREAL": {"barriers": {"stop_loss": 0.2}}}})
    labels = result.labels
    own = [len(one) * roc_auc_score(one.meta_label, one.score) for _, one in labels.groupby("symbol")]
    within = sum(own) / len(labels)
    assert roc_auc_score(labels.meta_label, labels.score) > within + 0.02
    [shown] = re.findall(r"AUC\D+([\d.]+)", words(result))
    assert float(shown) == pytest.approx(within, abs=0.005)


def test_only_an_input_that_was_skipped_whole_is_said_to_add_nothing(tmp_path):
    ft.replay(tape()[:5_000], state=tmp_path / "state")
    again, grown = (words(ft.replay(tape()[:end], state=tmp_path / "state")) for end in (5_000, 5_001))
    assert "skipped 5,000 already_seen" in again and "Nothing was added" in again
    assert "skipped 5,000 already_seen" in grown and "Nothing was added" not in grown


def test_quotes_are_counted():
    ticks = with_quotes(rough_tape(0, faults=False), 0)
    ticks.loc[ticks.index[ticks.kind == "quote"][-3:], ["bid", "ask"]] = np.nan
    result = ft.replay(ticks)
    assert f"Quotes {(ticks.kind == 'quote').sum() - 3:,} used, 3 rejected: 3 bad_quote" in words(result)


def test_equity_is_left_out_where_the_rows_were_not_kept_or_are_many(monkeypatch):
    result = ft.replay(tape(), SHORT_BARS)
    assert "Sharpe" in result.summary() and "Equity" not in summarise(result.run, result.config)
    monkeypatch.setattr("firsttouch.summary.MOST_ROWS_TO_READ", len(result.bars))
    assert "Sharpe" not in result.summary() and "ft.equity_stats" in result.summary()


def test_a_state_from_the_first_release_is_said_to_fill_at_the_print(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures" / "first_release"
    folder = shutil.copytree(stored / "parquet", tmp_path / "copy")
    text = words(ft.replay(stored / "ticks.parquet", state=folder / "state", out=folder / "out"))
    assert "no spread was paid" in text and "Fills are at the print. Prints are not prices" in text
    assert 'replay with fills.kind = "auto".' in text


def test_without_a_model_there_is_no_word_of_one():
    text = words(ft.replay(tape(), SHORT_BARS | {"meta": {"model": "none"}}))
    assert "Primary alone" in text
    assert "meta-model" not in text.lower() and "Gate" not in text


def test_the_gate_of_each_symbol_is_open_or_shut_with_the_reason():
    result = ft.replay(tape(), SHORT_BARS)
    gates = {symbol: counts["gate"] for symbol, counts in result.run["symbols"].items()}
    gates["AURUM"].update(trusted=True)
    gates["BOREAL"].update(trusted=False, evidence=1.24, evidence_needed=20, bets=9)
    gates["CINDER"].update(trusted=False, bets=0)
    text = summarise(result.run, result.config)
    assert "Open for AURUM" in text
    assert "Shut for BOREAL: the evidence of profit is 1.2, and 20 opens it" in text
    assert "Shut for CINDER: it has had no proposed bet" in text
    assert "Off for AURUM, BOREAL, CINDER" in summarise(result.run, ft.Config(meta={"gate": False}))


@pytest.mark.parametrize(
    ("config", "stage", "advice"),
    [
        ({"bars": {"threshold": 1e15}}, "bars", "Lower bars.threshold (now 1e+15)"),
        ({"bars": {"ticks_per_bar": 1_000}}, "volatility", "Lower bars.ticks_per_bar (now 1,000)"),
        ({"volatility": {"lookback": "1d"}}, "volatility", 'Shorten volatility.lookback (now "1d")'),
        ({"events": {"multiple": 500}}, "events", "Lower events.multiple (now 500)"),
        ({"events": {"threshold": 0.9}}, "events", "Lower events.threshold (now 0.9)"),
        ({"barriers": {"min_target": 0.5}}, "target", "Lower barriers.min_target (now 0.5)"),
        ({"primary": {"width": 50}}, "primary", "Lower primary.width (now 50)"),
        ({"primary": {"kind": "crossover", "slow": 5_000}}, "primary", "Lower primary.slow (now 5000)"),
        ({"barriers": {"target": 0.9, "horizon": "9d"}}, "barriers", 'Shorten barriers.horizon (now "9d")'),
    ],
)
def test_with_no_labels_the_summary_names_the_stage_and_the_setting(config, stage, advice):
    text = words(ft.replay(tape(), SHORT_BARS | config))
    assert f"No labels AURUM, BOREAL, CINDER stopped at the {stage} stage" in text
    assert advice in text


def test_a_late_stage_that_gave_nothing_for_want_of_bars_asks_for_bars_first():
    text = words(
        ft.replay(
            tape().query("symbol == 'AURUM'"), {"bars": {"ticks_per_bar": 130}, "primary": {"width": 50}}
        )
    )
    assert "came after the warm-up. Lower bars.ticks_per_bar (now 130)" in text


def test_one_symbol_without_labels_is_explained_by_its_own_settings():
    text = words(ft.replay(tape(), SHORT_BARS | {"symbols": {"CINDER": {"events": {"multiple": 77}}}}))
    assert "No labels CINDER stopped at the events stage" in text and "(now 77)" in text


def test_ticks_that_were_all_rejected_stop_at_the_screen():
    assert "stopped at the screen stage: none of 1 tick was used. Check that the price" in words(
        ft.replay(tape()[:1].assign(price=0.0))
    )


@pytest.mark.parametrize(
    ("bars", "warned"),
    [({"threshold": 1}, True), ({"kind": "tick", "threshold": 1}, False), ({"ticks_per_bar": 1}, False)],
)
def test_one_tick_bars_get_a_warning_unless_they_were_asked_for(bars, warned):
    result = ft.replay(tape()[:2_000], {"bars": bars, "meta": {"model": "none"}})
    assert ("Bars collapsed to about one tick" in words(result)) == warned


def test_a_thousand_symbols_fit_on_a_screen():
    ticks = tape()
    symbols = np.where(
        ticks.symbol == "AURUM", "AURUM", [f"S{row % 999}" for row in np.cumsum(ticks.symbol != "AURUM")]
    )
    lines = ft.replay(ticks.assign(symbol=symbols), SHORT_BARS).summary().splitlines()
    assert len(lines) <= 45 and max(map(len, lines)) <= WIDTH
    assert any("and 994 more" in line for line in lines)


def test_a_symbol_cannot_act_on_the_terminal():
    result = ft.replay(pd.DataFrame({"ts": [pd.Timestamp("2024")], "symbol": "X", "price": 1.0, "size": 1.0}))
    result.run["symbols"] = {"[red]\x1b[2J\n": result.run["symbols"]["X"]}
    assert "[red]\\x1b[2J\\n" in result.summary() and "\x1b" not in result.summary()


@pytest.mark.parametrize(
    ("column", "advice"),
    [
        ({"size": 0.0}, "Dollar bars need sizes above 0"),
        ({"price": 5.0, "bid": 5.0, "ask": 5.0}, "Check that the price column moves"),
    ],
)
def test_ticks_that_no_setting_would_label_are_blamed_in_its_place(column, advice):
    assert advice in words(ft.replay(tape().assign(**column), SHORT_BARS))


def test_settings_for_a_symbol_that_never_came_are_pointed_out():
    own = {"ticks": {"multiplier": 50}}
    text = words(ft.replay(tape(), SHORT_BARS | {"symbols": {"aurum": own, "BOREAL": own}}))
    assert "The config has settings for aurum, but no tick" in text


def test_a_mean_target_that_covers_only_the_newer_labels_gives_no_advice():
    """As in a state from the first release, whose bets filled at the print."""
    result = ft.replay(tape(), SHORT_BARS | {"barriers": {"target": 0.01}, "meta": {"model": "none"}})
    fills = result.run["symbols"]["AURUM"]["evaluation"]["fills"]
    fills.update(mean_target=1e-6, mean_slippage=1e-4)
    assert "spreads for AURUM" in summarise(result.run, result.config)
    assert "spreads for AURUM" not in result.summary()
    fills["kinds"]["print"] = 100
    assert "spreads for AURUM" not in summarise(result.run, result.config)


def test_a_pool_has_one_gate():
    text = words(ft.replay(tape(), SHORT_BARS | {"groups": {"all": {"symbols": "*", "pool": True}}}))
    assert 'Gate Shut for the pool "all": ' in text and "at best" not in text
