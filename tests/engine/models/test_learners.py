"""The built-in learners on made-up examples: missing values, scale, state, and river's own tools."""

import math

import msgspec
import numpy as np
import pytest
from river import base, evaluate, linear_model, metrics, preprocessing
from sklearn.metrics import log_loss, roc_auc_score

import firsttouch as ft
from firsttouch.engine.models.adaptive import Adaptive
from firsttouch.engine.models.forest import Forest
from firsttouch.engine.models.logistic import Logistic
from firsttouch.engine.models.online_primary import OnlinePrimary
from firsttouch.engine.models.own_model import OwnModel
from support.tapes import rough_tape

NAMES = ["funding", "other", "return_5"]
every_learner = pytest.mark.parametrize("learner", [Logistic, Forest, Adaptive])


def examples(count=800, strength=2.0, seed=0):
    """A bet wins when `funding` leans its way."""
    random = np.random.default_rng(seed)
    features, sides = random.normal(size=(count, 3)), random.choice([-1, 1], count)
    return features, sides, random.logistic(size=count) < strength * sides * features[:, 0]


def scores(model, features, sides, wins):
    found = []
    for row, side, won in zip(features, sides.tolist(), wins.tolist(), strict=True):
        score, inputs = model.predict(row, side, False)
        model.learn(inputs, won, 0.7)
        found.append(score)
    return np.array(found)


def stored(model):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(model.to_state()))


def with_holes(features):
    holes = np.random.default_rng(1).random(features.shape) < 0.2
    holes[:50] = holes[:, 1] = True
    return np.where(holes, np.nan, features)


@every_learner
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e9, 0), (1, 1e6), (1e-3, -50)])
def test_an_own_features_scale_and_offset_change_nothing(learner, scale, offset):
    features, sides, wins = examples(400)
    moved = features * [scale, scale, 1] + [offset, offset, 0]
    plain = scores(learner(NAMES), features, sides, wins)
    assert roc_auc_score(wins[200:], plain[200:]) > 0.75
    np.testing.assert_allclose(scores(learner(NAMES), moved, sides, wins), plain, atol=1e-6)


@every_learner
def test_it_learns_through_missing_values_and_goes_on_from_its_state_bit_for_bit(learner):
    features, sides, wins = examples()
    features = with_holes(features + np.array([1000, 0, 0]))
    features[100], features[101] = math.inf, -1e300
    whole = scores(learner(NAMES), features, sides, wins)
    known = np.isfinite(features[:, 0]) & (np.arange(800) >= 400)
    assert roc_auc_score(wins[known], whole[known]) > 0.75

    first, second = learner(NAMES), learner(NAMES)
    scores(first, features[:500], sides[:500], wins[:500])
    second.load_state(stored(first))
    assert scores(second, features[500:], sides[500:], wins[500:]).tolist() == whole[500:].tolist()


def test_one_wild_value_does_not_flatten_a_feature():
    features, sides, wins = examples()
    features[60, 0] = 1e12
    assert roc_auc_score(wins[400:], scores(Logistic(NAMES), features, sides, wins)[400:]) > 0.8


def test_the_online_primary_learns_through_missing_values():
    features, sides, wins = examples()
    rises, primary, right = (sides > 0) == wins, OnlinePrimary(Logistic(NAMES)), []
    for key, row in enumerate(with_holes(features)):
        right.append((primary.decide(key, row, False)[0] > 0) == rises[key])
        primary.learn(key, 1 if rises[key] else -1, 1.0)
    assert np.mean(right[400:]) > 0.68


def test_an_own_river_model_is_not_shown_missing_values():
    features, sides, wins = examples()
    river = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    wins = (sides > 0) == wins
    found = scores(OwnModel(river, NAMES, "A", 0, may_pickle=False), with_holes(features), sides, wins)
    assert roc_auc_score(wins[400:], found[400:]) > 0.75


def test_on_noise_the_default_is_as_good_as_the_base_rate():
    features, sides, wins = examples(4000, strength=0)
    assert log_loss(wins, scores(Logistic(NAMES), features, sides, wins)) < math.log(2) + 0.002


def test_adaptive_finds_an_effect_that_rises_and_falls():
    features, sides, _ = examples(1000)
    wins = np.random.default_rng(1).logistic(size=1000) < 2 - 3 * np.abs(features[:, 0])
    found = [scores(learner(NAMES), features, sides, wins) for learner in (Logistic, Adaptive)]
    assert roc_auc_score(wins[500:], found[0][500:]) < 0.6 < 0.75 < roc_auc_score(wins[500:], found[1][500:])


@every_learner
def test_it_is_a_river_classifier(learner):
    features, sides, wins = examples()
    rows = [dict(zip(NAMES, row, strict=True), side=side) for row, side in zip(features, sides, strict=True)]
    model = learner(NAMES)
    accuracy = evaluate.progressive_val_score(zip(rows, wins, strict=True), model, metrics.Accuracy())
    assert isinstance(model, base.Classifier) and accuracy.get() > 0.68
    before = stored(model)
    assert sum(model.predict_proba_one({}).values()) == pytest.approx(1) and stored(model) == before
    assert stored(model.clone()) == stored(learner(NAMES))


@every_learner
def test_it_runs_with_no_features(learner):
    _, sides, _ = examples(200)
    assert scores(learner([]), np.zeros((200, 0)), sides, np.arange(200) % 10 > 0)[-1] > 0.75


def test_an_older_single_model_keeps_its_slope_on_an_own_feature_far_from_0():
    """Its inputs were funding, side x funding, that times the regime, and the regime."""
    model = Logistic(["funding"])
    old = {"count": 900, "means": [3, 0], "variances": [16, 25], "weights": [0, 1.25, 0, 0], "intercept": 0}
    model.load_state(old)
    assert model.predict(np.array([7.0]), 1, False)[0] == pytest.approx(1 / (1 + math.exp(-1)), abs=0.01)


@pytest.mark.parametrize("damage", [{"scaler": b""}, {"losses": [0.0]}, {"losses": [math.nan] * 4}])
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(ValueError):
        Logistic(NAMES).load_state(stored(Logistic(NAMES)) | damage)


def test_an_open_signal_with_too_few_inputs_is_refused():
    with pytest.raises(ft.SnapshotError, match="do not fit"):
        Logistic(NAMES).learn(np.zeros(1), won=True, weight=1.0)


def test_an_own_column_with_a_built_in_features_name_is_not_taken_for_it():
    tape = rough_tape(0, 3000, "A", faults=False)
    column, found = np.random.default_rng(0).normal(50, 1, len(tape)), []
    for name in ("mood", "lag_3"):
        config = {"bars": {"ticks_per_bar": 3}, "features": {"columns": [name]}}
        found.append(ft.replay(tape.assign(**{name: column}), config).signals.score)
    assert found[0].nunique() > 20 and found[0].tolist() == found[1].tolist()
