"""A proposed size is 0 up to break-even after fills and costs, and rises to 1."""

import math

import pytest

from firsttouch.engine.models.sizing import LABELS_TO_PROPOSE
from support.meta_models import Sizer

TARGET, NO_QUOTE = 0.01, math.nan


def taught(win, loss, *, cost_bps=0, slippage=0.0, spread=NO_QUOTE, labels=LABELS_TO_PROPOSE, **barriers):
    sizer = Sizer(meta={"cost_bps": cost_bps}, barriers=barriers)
    for number in range(labels):
        ret = TARGET * (win if number % 2 else loss)
        sizer.learn(number % 2, ret, ret - slippage - cost_bps / 10_000, TARGET, spread)
    return sizer


@pytest.mark.parametrize(("cost_bps", "slippage"), [(50, 0), (0, 0.005), (20, 0.003)])
def test_size_rises_from_zero_at_break_even_after_costs_and_slippage(cost_bps, slippage):
    sizer = taught(2, -1, cost_bps=cost_bps, slippage=slippage, profit_take=2)
    sizes = [sizer.size(chance, TARGET, NO_QUOTE) for chance in (0.3, 0.5, 0.6, 0.75, 0.9)]
    assert sizes == pytest.approx([0, 0, 0.4, 1, 1])


def test_nothing_is_proposed_while_nothing_is_known():
    assert taught(1, -1, labels=LABELS_TO_PROPOSE - 1).size(0.99, TARGET, NO_QUOTE) == 0


def test_slippage_weighs_more_on_a_small_target_and_on_a_wide_quote():
    sizer = taught(1, -1, slippage=0.001, spread=0.001)
    usual = sizer.size(0.7, TARGET, 0.001)
    assert usual == pytest.approx(2 * 0.3 / 0.9) == sizer.size(0.7, TARGET, NO_QUOTE)
    assert sizer.size(0.7, TARGET / 2, 0.001) == pytest.approx(2 * 0.2 / 0.8)
    assert sizer.size(0.7, TARGET, 0.003) == pytest.approx(2 * 0.1 / 0.7)


def test_a_profit_barrier_that_cannot_cover_the_known_costs_gets_nothing():
    # Wins have jumped far past the barrier, which the next one need not do.
    sizer = taught(4, -1, cost_bps=60, spread=0.004)
    assert sizer.size(0.9, TARGET, 0.0041) == 0
    assert sizer.size(0.9, TARGET, 0.0039) == 1
    assert taught(4, -1, cost_bps=60, spread=0.004, profit_take=0).size(0.9, TARGET, 0.0041) == 1


def test_bets_that_gain_without_a_meta_label_of_1_get_a_size():
    assert taught(1, 0.2).size(0.01, TARGET, NO_QUOTE) == pytest.approx(2 * 0.208)
