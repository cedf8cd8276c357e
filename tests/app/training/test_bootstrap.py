from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import firsttouch as ft
from firsttouch.replay_data import SAMPLE


def next_chances(first, last, drawn):
    """The book's rule, on its matrix of bars by labels."""
    bars = np.arange(max(last) + 1)[:, None]
    covers = (bars >= first) & (bars <= last)
    others = covers[:, list(drawn)].sum(axis=1, keepdims=True)
    uniqueness = (covers / (others + 1)).sum(axis=0) / covers.sum(axis=0)
    return uniqueness / uniqueness.sum()


def test_the_plain_version_gives_the_books_example():
    assert next_chances([0, 2, 4], [2, 3, 5], [1]) == pytest.approx(np.array([5, 3, 6]) / 14)


@pytest.mark.slow
def test_whole_sequences_come_as_often_as_by_the_books_rule():
    first, last, random, runs = [0, 1, 7], [7, 1, 8], np.random.default_rng(0), 6000
    found = Counter(tuple(ft.sequential_bootstrap(first, last, 4, seed=random)) for _ in range(runs))
    sequences = list(product(range(3), repeat=4))
    expected = [np.prod([next_chances(first, last, one[:n])[one[n]] for n in range(4)]) for one in sequences]
    observed = [found[one] for one in sequences]
    assert stats.chisquare(observed, runs * np.array(expected)).pvalue > 0.01
    assert stats.chisquare(observed).pvalue < 1e-9


@pytest.mark.slow
def test_later_draws_follow_the_latest_counts():
    """Each draw's place in its own distribution is uniform. Drawing by a round's first counts fails this."""
    first, last = np.arange(40) * 2, np.arange(40) * 2 + np.resize([0, 1, 4], 40)
    random, places = np.random.default_rng(0), []
    for _ in range(600):
        drawn = ft.sequential_bootstrap(first, last, seed=random)
        for turn in range(10, 40):
            chances = next_chances(first, last, drawn[:turn])
            order = np.argsort(chances, kind="stable")
            below = chances[order[: order.tolist().index(drawn[turn])]].sum()
            places.append(below + random.random() * chances[drawn[turn]])
    assert stats.kstest(places, "uniform").pvalue > 0.01


def test_a_training_set_draws_by_each_symbols_own_bars():
    result = ft.replay(pd.read_parquet(SAMPLE)[:60_000])
    data = ft.training_set(result)
    ranges = data.bar_spans.groupby(data.labels.symbol).agg({"first": "min", "last": "max"})
    assert len(ranges) > 1 and (ranges["first"].to_numpy()[1:] > ranges["last"].to_numpy()[:-1]).all()
    for label, span in zip(data.labels.itertuples(), data.bar_spans.itertuples(), strict=True):
        ends = result.bars.end_seq[result.bars.symbol == label.symbol]
        assert span.last - span.first == ends.between(label.entry_seq, label.exit_seq, "left").sum()
    drawn = data.bootstrap(seed=3)
    assert len(drawn) == len(data.X) > len(set(drawn)) and list(drawn) == list(data.bootstrap(seed=3))
    assert len(data.bootstrap(7)) == 7 and not len(data.bootstrap(0))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([0, 5], [1, 4]), "label 1 ends before"),
        (([0], [1, 2]), "first has 1"),
        ((pd.date_range("2024", periods=2), [1, 2]), "searchsorted"),
        (([0], [1], -1), "size = -1"),
    ],
)
def test_bad_spans_are_named(arguments, words):
    with pytest.raises(ft.FirsttouchError, match=words):
        ft.sequential_bootstrap(*arguments)
