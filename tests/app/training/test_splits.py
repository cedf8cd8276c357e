from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import firsttouch as ft
from firsttouch.replay_data import SAMPLE, planted

SECOND = pd.Timedelta("1s")


def random_spans(seed, count=300):
    """Unsorted, of very different lengths, with many ties and many of no length."""
    random = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(random.integers(0, 200, count), "s")
    lengths = random.choice([0, 0, 1, 2, 5, 25], count)
    return pd.DataFrame({"start": start, "end": start + pd.to_timedelta(lengths, "s")})


def touching(spans, train, test, embargo=0 * SECOND):
    """For each training row, whether it shares an instant with any one test span or its embargo."""
    start, end = (spans[name].dt.as_unit("ns").to_numpy(np.int64) for name in ("start", "end"))
    return ((start[train, None] <= end[test] + embargo.value) & (end[train, None] >= start[test])).any(axis=1)


@pytest.mark.parametrize("seed", range(20))
def test_no_training_span_touches_a_test_span_or_its_embargo(seed):
    spans, embargo = random_spans(seed), seed % 4 * SECOND
    folds = list(ft.PurgedKFold(spans, 3 + seed % 5, embargo=embargo).split())
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(spans)))
    for train, test in folds:
        assert not touching(spans, train, test, embargo).any()
        before, after = spans.end < spans.start[test].min(), spans.start > spans.end[test].max() + embargo
        assert len(train) == (before | after).sum()


@pytest.mark.parametrize("data", ["sample", "equities"])
def test_nothing_leaks_across_the_symbols_of_a_replay(data, request):
    ticks = SAMPLE if data == "sample" else request.getfixturevalue("real_data") / "us_equities.parquet"
    training = ft.training_set(ft.replay(ticks))
    spans = training.labels[["entry_ts", "resolved_ts"]].set_axis(["start", "end"], axis=1)
    assert any(touching(spans, *fold).any() for fold in KFold(10).split(spans))
    for train, test in training.cv(10, embargo="10min").split(training.X):
        assert len(train) > 0.75 * len(spans)
        assert not touching(spans, train, test, pd.Timedelta("10min")).any()


def test_a_share_embargoes_rows_from_the_end_of_the_longest_test_label_and_takes_ties_along():
    start = pd.to_datetime([0, 1, 2, 3, 4, 5, 6, 7, 7, 8], unit="s")
    spans = pd.DataFrame({"start": start, "end": start + pd.to_timedelta([5, *[0] * 9], "s")})
    first_folds = [next(ft.PurgedKFold(spans, 5, embargo=share).split()) for share in (0, 0.1, 0.2)]
    assert [train.tolist() for train, _ in first_folds] == [[6, 7, 8, 9], [7, 8, 9], [9]]


def test_past_only_trains_on_labels_that_were_known_before_the_fold_began():
    spans = random_spans(0)
    cv = ft.PurgedKFold(spans, 4, past_only=True)
    folds = list(cv.split())
    assert len(folds) == cv.get_n_splits() == 4
    for train, test in folds:
        assert train.tolist() == spans.index[spans.end < spans.start[test].min()].tolist()


def test_purging_takes_away_the_skill_that_shuffled_folds_find_in_noise():
    config = {"events": {"kind": "every_bar"}, "primary": {"kind": "long"}, "meta": {"model": "none"}}
    data = ft.training_set(ft.replay(planted.random_walk(0, 3000), config))
    when, model = np.arange(len(data.y))[:, None], KNeighborsClassifier(3)
    shuffled, purged = (
        cross_val_score(model, when, data.y, cv=cv).mean()
        for cv in (KFold(shuffle=True, random_state=0), data.cv(30))
    )
    assert shuffled > 0.8 and purged < 0.6


@pytest.mark.slow
def test_it_works_in_a_grid_search_with_weights():
    data = ft.training_set(ft.replay(SAMPLE))
    search = GridSearchCV(
        LogisticRegression(max_iter=1000), {"C": [0.1, 1]}, cv=data.cv(3), scoring="neg_log_loss"
    )
    search.fit(data.X, data.y, sample_weight=data.weights.uniqueness)
    assert search.n_splits_ == 3 and -1 < search.best_score_ < -0.5


def test_rows_that_are_not_the_spans_are_refused():
    spans = random_spans(1)
    cv = ft.PurgedKFold(spans)
    with pytest.raises(ft.InputError, match="X has 100 rows"):
        next(cv.split(spans[:100]))
    with pytest.raises(ft.InputError, match="another order"):
        next(cv.split(spans[::-1]))


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {"n_splits": 1}, "n_splits"),
        ({}, {"n_splits": 301}, "300 rows"),
        ({}, {"embargo": 5}, "a share"),
        ({}, {"embargo": -SECOND}, "a duration"),
        ({}, {"embargo": "soon"}, "a duration"),
        ({}, {"embargo": "1d"}, "fold 1 of 5 has nothing to train on"),
        ({"end": lambda spans: spans.start - SECOND}, {}, "row 0 ends before it starts"),
        ({"end": lambda spans: spans.end.mask(spans.index == 7)}, {}, "row 7 has no end"),
        ({"start": 3}, {}, "hold times"),
    ],
)
def test_a_mistake_is_named(change, options, words):
    with pytest.raises(ft.FirsttouchError, match=words):
        list(ft.PurgedKFold(random_spans(2).assign(**change), **options).split())


@pytest.mark.parametrize("seed", range(6))
def test_combinatorial_splits_drop_what_each_of_their_folds_would(seed):
    spans, embargo = random_spans(seed), seed % 3 * SECOND
    single = list(ft.PurgedKFold(spans, 8, embargo=embargo).split())
    cv = ft.CombinatorialPurgedKFold(spans, 8, 2, embargo=embargo)
    for (train, test), (one, other) in zip(cv.split(), combinations(single, 2), strict=True):
        assert not touching(spans, train, test, embargo).any()
        assert (set(train), set(test)) == (set(one[0]) & set(other[0]), {*one[1], *other[1]})


@pytest.mark.parametrize(
    ("folds", "tested", "splits", "paths"), [(6, 2, 15, 5), (7, 3, 35, 15), (4, 1, 4, 1)]
)
def test_backtest_paths_use_every_prediction_once_and_in_its_own_row(folds, tested, splits, paths):
    spans = random_spans(0).assign(end=lambda spans: spans.start).set_axis(range(1000, 1300))
    cv = ft.CombinatorialPurgedKFold(spans, folds, tested, embargo=0)
    predictions = [1000 * split + test for split, (_, test) in enumerate(cv.split())]
    found = cv.backtest_paths(predictions)
    assert (cv.get_n_splits(), cv.n_paths, list(found.index)) == (splits, paths, list(spans.index))
    assert (found.to_numpy() % 1000 == np.arange(300)[:, None]).all()
    assert sorted(found.to_numpy().ravel()) == sorted(np.concatenate(predictions))
    assert [set(found[path] // 1000) for path in found] == list(map(set, cv.paths))
    with pytest.raises(ft.InputError, match="split 1 needs one value"):
        cv.backtest_paths([one[1:] for one in predictions])
    with pytest.raises(ft.InputError, match=f"those of {splits} splits"):
        cv.backtest_paths(predictions[1:])


@pytest.mark.parametrize(
    ("counts", "words"), [((4, 4), "n_test_folds = 4"), ((1, 1), "n_folds"), ((40, 20), "more than")]
)
def test_impossible_combinations_are_refused(counts, words):
    with pytest.raises(ft.ConfigError, match=words):
        ft.CombinatorialPurgedKFold(random_spans(0), *counts)


def test_scikit_learn_takes_combinatorial_splits():
    data = ft.training_set(ft.replay(SAMPLE))
    scores = cross_val_score(KNeighborsClassifier(), data.X.fillna(0), data.y, cv=data.combinatorial_cv(4, 2))
    assert len(scores) == 6 and np.isfinite(scores).all()
