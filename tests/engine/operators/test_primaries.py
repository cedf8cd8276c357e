import numpy as np
import pytest

import firsttouch as ft
from firsttouch.replay_data import planted
from support.tapes import run, ticks

NONE = np.nan


def sides(step):
    return dict(zip(step.signals.entry_seq, step.signals.side, strict=True))


@pytest.mark.parametrize("level", [0.07, 13.87, 60_000.1])
def test_a_close_exactly_on_the_band_counts(level):
    # The last of four closes, three of them equal, lies exactly 1.5 sample deviations from their mean.
    band = {"kind": "bollinger", "window": 4, "width": 1.5}
    assert sides(run(ticks([level] * 3 + [level + 0.01]), primary=band)[0]) == {3: -1}
    assert sides(run(ticks([level] * 3 + [level - 0.01]), primary=band)[0]) == {3: 1}
    assert sides(run(ticks([level] * 9), primary=band)[0]) == {}


def test_an_outside_call_stands_until_the_next_and_survives_a_bad_print():
    frame = ticks([100, 100, 100, np.nan, 100, 100, 100], primary_side=[NONE, 1, NONE, -1, NONE, 0, NONE])
    assert sides(run(frame, primary={"kind": "external"})[0]) == {1: 1, 2: 1, 4: -1}


def test_a_time_bar_does_not_see_the_call_on_the_tick_that_closes_it():
    frame = ticks([100] * 3, [0, 60, 120], primary_side=[1, -1, NONE])
    step, _ = run(frame, primary={"kind": "external"}, bars={"kind": "time", "threshold": "1min"})
    assert sides(step) == {1: 1, 2: -1}


def test_the_online_primary_learns_the_side_and_tells_the_meta_model_how_sure_it_is():
    labels = ft.Engine({"primary": {"kind": "online"}}).process(planted.spells(0, 12_000)).labels
    later = labels[len(labels) // 2 :]
    assert (later.ret > 0).mean() > 0.65
    assert later.f_confidence.between(0.5, 1).all()
    assert (
        later.groupby(later.f_confidence > later.f_confidence.median()).meta_label.mean().diff()[True] > 0.05
    )


@pytest.mark.slow
def test_the_online_primary_has_no_skill_on_noise():
    labels = ft.Engine({"primary": {"kind": "online"}}).process(planted.random_walk(0, 20_000)).labels
    assert (labels.ret > 0).mean() == pytest.approx(0.5, abs=0.04)


def test_lopsided_labels_do_not_make_the_online_primary_always_long():
    frame = planted.random_walk(0, 12_000)
    frame["price"] *= np.exp(np.arange(len(frame)) * 3e-7)
    labels = ft.Engine({"primary": {"kind": "online"}}).process(frame).labels
    assert (labels.ret * labels.side > 0).mean() > 0.7
    assert (labels.side < 0).mean() > 0.3
