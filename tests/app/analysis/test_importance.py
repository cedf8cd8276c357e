"""Importance finds a feature that was planted, and nothing where there is nothing."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

from firsttouch.analysis.importance import FEWEST_LABELS, importance, shuffle_features
from firsttouch.analysis.surrogate import Surrogate


def made_up(seed, effect=lambda features: 0.0, *, count=1500, overlap=1):
    """Features that wander, and outcomes that share their noise, both over `overlap` labels."""
    random = np.random.default_rng(seed)
    shocks = random.normal(size=(count + overlap - 1, 7))
    slow = np.lib.stride_tricks.sliding_window_view(shocks, overlap, axis=0).sum(axis=2) / overlap**0.5
    features, steps = slow[:, 1:], np.arange(count)
    columns = [steps, steps + overlap, (slow[:, 0] + effect(features) > 0) * 1]
    return np.asarray(np.rec.fromarrays(columns, names="entry_ts,resolved_ts,meta_label")), features


def mattered(labels, features, forecasts):
    found = importance([shuffle_features(labels, features, forecasts)])
    return [number for number, one in enumerate(found.features) if one.direction > 0]


@pytest.mark.parametrize(
    ("effect", "planted"),
    [
        (lambda features: features[:, 2], [2]),
        (lambda features: features[:, 4] ** 2 - 1, [4]),
        (lambda features: features[:, 0] * features[:, 5], [0, 5]),
    ],
)
def test_a_planted_feature_is_found_and_one_that_the_model_uses_in_vain_is_not(effect, planted):
    labels, features = made_up(0, effect)
    assert mattered(labels, features, effect(features) + features[:, 1]) == planted


def test_a_feature_that_predicts_but_that_the_model_ignores_did_not_matter_to_it():
    labels, features = made_up(0, lambda features: features[:, 2] + features[:, 3])
    assert mattered(labels, features, features[:, 3]) == [3]


@pytest.mark.parametrize("overlap", [1, 20])
def test_on_noise_a_feature_rarely_passes(overlap):
    """At a rate of one run in twenty, more than 4 of 40 would pass once in twenty tries."""
    passed = 0
    for seed in range(40):
        labels, features = made_up(seed, count=900, overlap=overlap)
        forecasts = cross_val_predict(LinearRegression(), features, labels["meta_label"])
        passed += bool(mattered(labels, features, forecasts))
    assert passed <= 4


def test_overlap_widens_the_intervals():
    def width(overlap):
        labels, features = made_up(0, overlap=overlap)
        one = importance([shuffle_features(labels, features, features[:, 0])]).features[0]
        return one.high - one.low

    assert width(20) > 2 * width(1)


def test_a_label_is_scored_with_no_forecast_of_its_own_stretch_or_later():
    labels, features = made_up(0, count=2000)
    peeking = np.where(np.arange(2000) >= 1900, labels["meta_label"], features[:, 0])
    honest, found = (shuffle_features(labels, features, one) for one in (features[:, 0], peeking))
    np.testing.assert_array_equal(found.losses, honest.losses)


def test_missing_constant_and_huge_values_do_no_harm():
    labels, features = made_up(0, lambda features: features[:, 2])
    forecasts = features[:, 2].copy()
    features[:, 0], features[:, 1], features[::3, 3], features[7, 4] = np.nan, 0.1, np.nan, np.inf
    features[:, 2] *= 1e90
    assert mattered(labels, features, forecasts) == [2]
    assert mattered(labels, features, np.full(len(labels), 0.5)) == []


def test_too_few_labels_or_one_outcome_give_nothing():
    labels, features = made_up(0, count=FEWEST_LABELS - 1)
    assert shuffle_features(labels, features, features[:, 0]) is None
    labels, features = made_up(0, lambda features: 100)
    assert shuffle_features(labels, features, features[:, 0]) is None


def test_the_surrogates_swaps_are_its_forecasts_for_the_swapped_inputs():
    inputs, others = np.random.default_rng(0).normal(size=(2, 50, 4))
    surrogate = Surrogate.fit(inputs, inputs[:, 0] * inputs[:, 1] + inputs[:, 2] ** 2)
    expected = [surrogate.predict(np.where(np.arange(4) == one, others, inputs)) for one in range(4)]
    np.testing.assert_allclose(surrogate.predict_swapped(inputs, others).T, expected, atol=1e-12)
