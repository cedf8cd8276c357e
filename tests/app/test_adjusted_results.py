"""What is worked out from the tables allows for splits, breaks and sessions."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.compare import bar_kinds, fractional
from firsttouch.compare.trials import TicksInMemory
from firsttouch.connectors.sources import table_to_batch
from firsttouch.summary import summarise
from firsttouch.summary.lines import WIDTH
from support import tapes
from support.browser import signals_of, unpacked
from support.market_days import NEW_YORK, market_days, split, stated

CONFIG = {
    "bars": {"kind": "tick", "threshold": 20},
    "barriers": {"horizon": "30 bars", "profit_take": 3, "stop_loss": 3},
    "primary": {"kind": "crossover", "fast": 2, "slow": 5},
    "features": {"use": ["return_1", "side"]},
    "meta": {"cost_bps": 1.5, "gate": False},
}
LAST_TICK_OF_THE_DAY = {"events": {"kind": "every_bar"}}


def words(result):
    return " ".join(result.summary().split())


def with_splits(ticks, ratio):
    for day in (2, 4):
        ticks = stated(split(ticks, day, ratio), day, ratio)
    return ticks


@pytest.mark.parametrize(("fills", "quotes"), [("print", False), ("trades", False), ("quotes", True)])
@pytest.mark.parametrize("horizon", ["30 bars", "20min"])
def test_a_tape_with_stated_splits_gives_the_equity_and_weights_of_the_tape_without(fills, quotes, horizon):
    """Each day's last tick makes a signal, whose orders fill on the next morning, after the split."""
    config = tapes.merged(
        CONFIG, fills={"kind": fills}, barriers={"horizon": horizon}, **LAST_TICK_OF_THE_DAY
    )
    config["meta"] |= {"model": "none"} if "bars" in horizon else {}
    plain = market_days(quotes=quotes)
    expected, found = ft.replay(plain, config), ft.replay(with_splits(plain, 0.5), config)
    labels = found.labels
    assert set(labels.adjustment) == {1, 0.5, 0.25} and expected.equity().iloc[-1].all()
    assert fills != "trades" or (labels.entry_fill < 0.6 * labels.entry_price).any()
    pd.testing.assert_frame_equal(found.equity(), expected.equity(), atol=1e-9, rtol=0)
    pd.testing.assert_frame_equal(ft.training_set(found).weights, ft.training_set(expected).weights)
    assert words(found).split(" Read ")[0] == words(expected).split(" Read ")[0]


def test_the_report_of_a_tape_with_stated_splits_is_that_of_the_tape_without(tmp_path):
    config, plain = tapes.merged(CONFIG, **LAST_TICK_OF_THE_DAY), market_days()
    expected, found = (
        unpacked(ft.write_report(ft.replay(ticks, config), tmp_path / "report.html"))[1][0]
        for ticks in (plain, with_splits(plain, 0.5))
    )
    assert (found["verdict"], found["outcomes"]) == (expected["verdict"], expected["outcomes"])
    assert found["series"]["adjusted"] and not expected["series"]["adjusted"]
    np.testing.assert_allclose(found["series"]["close"], np.array(expected["series"]["close"]) / 4, rtol=1e-6)
    for name in ("entry", "profit", "stop", "exit"):
        ours, theirs = (np.array(view["series"]["signals"][name], float) for view in (found, expected))
        np.testing.assert_allclose(ours, theirs / 4, rtol=1e-6)


@pytest.mark.parametrize("meta", [{"model": "none"}, {}])
def test_nothing_is_held_across_a_break(meta):
    """The jump is 2% off the split's ratio, and that much stays in the adjusted closes."""
    config = tapes.merged(
        CONFIG, bars={"threshold": 1}, primary={"kind": "long"}, fills={"kind": "print"}, meta=meta
    )
    result = ft.replay(split(market_days(3, 300), 2, 0.51), config)
    assert (result.labels.barrier == "break").any()
    assert np.log(result.bars.close / result.bars.adjustment).diff().max() > 0.019
    assert result.equity().diff().abs().max(axis=None) < 0.003


@pytest.fixture(scope="module")
def broken():
    return ft.replay(split(market_days(), 3, 0.5), tapes.merged(CONFIG, **LAST_TICK_OF_THE_DAY))


def test_nothing_learns_from_or_counts_labels_that_a_break_ended(broken, tmp_path):
    kept = broken.labels[broken.labels.barrier != "break"]
    ended, data = len(broken.labels) - len(kept), ft.training_set(broken)
    assert ended > 1 and set(data.y.index) == set(kept.id)
    assert data.weights.attribution.mean() == pytest.approx(1)

    page = ft.write_report(broken, tmp_path / "report.html", beside={"mine": data.y * 0.5})
    index, [view] = unpacked(page)
    figures = dict(view["verdict"]["figures"])
    assert (figures["Labels"], figures["Primary alone, total"]) == (
        f"{len(kept)}",
        f"{kept.net_ret.sum():+.2%}",
    )
    assert [row[0] for row in view["outcomes"]["table"][1]] == ["Profit take", "Stop loss", "Vertical", "All"]
    assert f"Breaks ended {ended} bets" in index["notes"][-1]
    assert len(view["series"]["signals"]["x"]) == len(broken.signals)

    text = words(broken)
    assert f"Labels {len(kept)}: " in text and f"vertical; {ended} more ended by a break;" in text
    assert f"leaving {1e4 * kept.net_ret.mean():+.2f} bp" in text
    assert text.count("A had a break at 2024-01-11T14:30") == 1 and "with ratio 0.5, or 1 if" in text

    trial = TicksInMemory([table_to_batch(split(market_days(), 3, 0.5))], broken.config, 10**9, 1)
    assert len(trial.run(broken.config).labels()) == len(kept)


def test_the_breaks_of_many_symbols_fit_on_a_screen():
    one = split(market_days(2, 100), 1, 0.5)
    result = ft.replay(pd.concat([one.assign(symbol=f"S{number}") for number in range(40)]))
    lines = result.summary().splitlines()
    assert result.counts["breaks"] == 40 and "and 34 more had breaks too" in words(result)
    assert len(lines) <= 40 and max(map(len, lines)) <= WIDTH


def test_compare_sees_no_jump_at_a_stated_split():
    config, found = ft.Config.from_dict(CONFIG), []
    for ticks in (market_days(), with_splits(market_days(), 0.5)):
        held = TicksInMemory([table_to_batch(ticks)], config, 10**9, 1)
        [bars] = held.run(config).bars()
        sampled = bar_kinds._sampled({}, bars, len(bars), np.empty(0, np.int64))
        found.append([*sampled.statistics, *np.ravel(fractional.compare_orders(held, config))])
    np.testing.assert_allclose(*found, rtol=1e-6, atol=1e-9)


def test_rows_outside_the_session_are_skipped_and_bets_end_at_its_close(tmp_path):
    session = NEW_YORK | {"hours": "10:00-16:00", "flat_at_close": True}
    ticks, config = market_days(), CONFIG | {"session": session}
    early = ticks.ts.dt.hour < 15
    ft.replay(ticks[:3000], config, state=tmp_path / "state")
    result = ft.replay(ticks[3000:], state=tmp_path / "state")
    assert result.counts["outside_session"] == early.sum()
    assert result.run["this_run"]["skipped"] == {"outside_session": early[3000:].sum()}
    text = words(result)
    assert f"skipped {early[3000:].sum()} outside_session" in text
    assert "% close;" in text and "break" not in text and "Hint" not in text

    _, [view] = unpacked(ft.write_report(result, tmp_path / "report.html"))
    assert view["outcomes"]["table"][1][3][:2] == ["Close", str((result.labels.barrier == "close").sum())]


def test_the_chart_has_the_vertical_barrier_in_trading_time(tmp_path):
    config = tapes.merged(CONFIG, barriers={"horizon": "3h"}, session=NEW_YORK)
    _, [view] = unpacked(ft.write_report(ft.replay(market_days(), config), tmp_path / "report.html"))
    signals = signals_of(view)
    bars_in_three_hours = 1_200 / 20 * 3 / 6.5
    assert np.allclose(signals.limit[signals.x < 300], bars_in_three_hours, atol=1.5)


@pytest.mark.parametrize(
    ("change", "config", "finding"),
    [
        ({}, {"session": NEW_YORK | {"tz": "Asia/Tokyo"}}, "7,200 rows lay outside the session, and none"),
        ({"kind": "quote"}, {}, 'no trade. Give its trades too, or set ticks.price = "mid"'),
    ],
)
def test_a_symbol_without_a_tick_is_told_why(change, config, finding):
    ticks = market_days(quotes=True).assign(kind="trade")
    text = words(ft.replay(pd.concat([ticks.assign(**change), ticks[:1].assign(symbol="B")]), config))
    assert finding in text


def around_the_clock(outages):
    seconds = np.arange(0, 14 * 86_400, 60)
    return tapes.ticks(np.full(len(seconds), 100.0), seconds + sum(30_000 * (seconds > at) for at in outages))


@pytest.mark.parametrize(
    ("ticks", "hinted"),
    [
        (market_days(3), True),
        (around_the_clock([200_000]), False),
        (around_the_clock([200_000, 500_000, 900_000]), False),
        (tapes.ticks(np.full(100, 100.0), (np.arange(100) + np.arange(100) // 5 * 2) * 86_400), False),
    ],
    ids=["three days", "an outage", "three outages", "daily prices"],
)
def test_only_a_tape_that_pauses_daily_gets_the_hint(ticks, hinted):
    result = ft.replay(ticks)
    hint = summarise(result.run, result.config).splitlines()[-1]
    assert (hint.startswith("Hint") and "session.calendar" in hint) == hinted


def test_real_equities_get_the_hint(real_data):
    assert "session.calendar" in words(
        ft.replay(real_data / "us_equities.parquet", {"meta": {"model": "none"}})
    )


@pytest.mark.parametrize(
    ("seconds", "pointer"),
    [
        (15, "8 ticks were late only because tick 500 of A was stamped 2024-01-02T00:08:35"),
        (3_600, "A row of A (row 501) was rejected for its stamp, 2024-01-02T01:08:20"),
    ],
)
def test_the_summary_points_at_a_wrong_stamp(seconds, pointer):
    stamps = np.arange(1_000) + seconds * (np.arange(1_000) == 500)
    assert pointer in words(ft.replay(tapes.ticks(np.full(1_000, 100.0), stamps)))


def test_the_error_for_too_many_rejects_points_at_a_wrong_stamp():
    stamps = np.arange(3_000) + 15 * (np.arange(3_000) % 100 == 99)
    with pytest.raises(ft.InputError, match="late only because tick 99 of A was stamped"):
        ft.replay(tapes.ticks(np.full(3_000, 100.0), stamps), max_rejected_share=0.01)
