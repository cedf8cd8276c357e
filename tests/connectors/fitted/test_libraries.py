"""Saved models give their own library's scores, on rows that neither the fit nor the probe saw."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import compose, ensemble, feature_selection, linear_model, preprocessing, tree
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import firsttouch as ft
from firsttouch.connectors.fitted.loading import read_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def examples(seed, holes):
    """Columns that are tiny, far from 0, or on a grid, so that rows fall on thresholds."""
    random = np.random.default_rng(seed)
    a, b, c, d = random.normal(size=(4, 600))
    y = (a * b + c + d / 2 + random.logistic(size=600) > 0.3).astype(int)
    X = pd.DataFrame({"a": a, "tiny": b * 1e-4, "far": 5000 + c.round(2), "grid": d.round() / 10})
    if holes:
        # `grid` has holes only after the fit.
        X = X.mask(random.random(X.shape) < [0.2, 0.1, 0.1, 0.1 * seed])
    return X, y


def assert_same_scores(fitted, predict, tmp_path, holes=True):
    ft.save_model(fitted, path := tmp_path / "model.ftm")
    saved, X = read_model(path), examples(1, holes)[0]
    expected = predict(X)
    assert np.ptp(expected) > 0.02
    np.testing.assert_allclose([saved.chance(row) for row in X.values.tolist()], expected, rtol=0, atol=1e-6)


def logistic():
    return linear_model.LogisticRegression(max_iter=1000)


def small_forest():
    return ensemble.RandomForestClassifier(8, min_samples_leaf=3, class_weight="balanced_subsample")


LIGHT = {"n_estimators": 20, "verbose": -1, "n_jobs": 1}
TAKE_NAN = {
    "tree": tree.DecisionTreeClassifier(),
    "forest": small_forest(),
    "extra trees": ensemble.ExtraTreesClassifier(8),
    "bagged trees": ensemble.BaggingClassifier(n_estimators=5, max_features=3, bootstrap_features=True),
    "bagged forests": ensemble.BaggingClassifier(ensemble.RandomForestClassifier(2), 3, max_samples=0.3),
    "histogram boosting": ensemble.HistGradientBoostingClassifier(max_iter=30, early_stopping=True),
    "lightgbm": lgb.LGBMClassifier(**LIGHT, sigmoid=0.7),
    "lightgbm, zero as missing": lgb.LGBMClassifier(**LIGHT, zero_as_missing=True),
    "lightgbm, no missing": lgb.LGBMClassifier(**LIGHT, use_missing=False),
    "lightgbm dart": lgb.LGBMClassifier(**LIGHT, boosting_type="dart"),
    "lightgbm forest": lgb.LGBMClassifier(**LIGHT, boosting_type="rf", subsample=0.5, subsample_freq=1),
    "xgboost": xgb.XGBClassifier(n_estimators=400, max_depth=3, learning_rate=0.8, n_jobs=1),
    "xgboost, pruned": xgb.XGBClassifier(n_estimators=20, tree_method="exact", gamma=2, n_jobs=1),
    "xgboost dart": xgb.XGBClassifier(n_estimators=20, booster="dart", rate_drop=0.3, n_jobs=1),
    "xgboost forest": xgb.XGBRFClassifier(n_estimators=10, n_jobs=1),
    "imputed logistic": make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), preprocessing.StandardScaler(), logistic()
    ),
    "scaled forest": make_pipeline(preprocessing.MinMaxScaler(clip=True), "passthrough", small_forest()),
    "scaled xgboost": make_pipeline(
        preprocessing.RobustScaler(), xgb.XGBClassifier(n_estimators=9, n_jobs=1)
    ),
    "scaled lightgbm": make_pipeline(preprocessing.MaxAbsScaler(), lgb.LGBMClassifier(**LIGHT)),
    "by column": make_pipeline(
        compose.make_column_transformer(
            (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["far", "a"]),
            ("drop", ["tiny"]),
            remainder="passthrough",
        ),
        small_forest(),
    ),
    "search": GridSearchCV(
        make_pipeline(SimpleImputer(), preprocessing.StandardScaler(), logistic()),
        {"logisticregression__C": [0.01, 1]},
        cv=2,
    ),
}
REFUSE_NAN = {
    "logistic": logistic(),
    "sgd": make_pipeline(preprocessing.StandardScaler(), linear_model.SGDClassifier("log_loss")),
    "selected": make_pipeline(feature_selection.SelectKBest(k=2), preprocessing.StandardScaler(), logistic()),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=30, n_iter_no_change=2),
    "exponential boosting": ensemble.GradientBoostingClassifier(n_estimators=9, loss="exponential"),
    "boosting from zero": ensemble.GradientBoostingClassifier(n_estimators=9, init="zero"),
}


ON_FLOAT32 = ["imputed logistic", "scaled forest", "scaled xgboost", "scaled lightgbm", "sgd", "boosting"]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, "float64") for name in TAKE_NAN | REFUSE_NAN), *((name, "float32") for name in ON_FLOAT32)],
)
def test_a_classifier_gives_its_own_scores(name, dtype, tmp_path):
    np.random.seed(0)
    X, y = examples(0, name in TAKE_NAN)
    fitted = (TAKE_NAN | REFUSE_NAN)[name].fit(X.astype(dtype), y)
    assert_same_scores(fitted, lambda X: fitted.predict_proba(X)[:, 1], tmp_path, name in TAKE_NAN)


@pytest.mark.parametrize("classes", [[False, True], [-1, 1], [0.0, 1.0], [-1, 1, 0]])
def test_the_score_is_the_chance_of_class_1(classes, tmp_path):
    X, y = examples(0, holes=True)
    labels = np.array(classes)[np.where(np.arange(600) % 9, y, len(classes) - 1)]
    fitted = small_forest().fit(X, labels)
    assert_same_scores(fitted, lambda X: fitted.predict_proba(X)[:, -1], tmp_path)


def test_lightgbm_stops_at_its_best_iteration(tmp_path):
    (X, y), later = examples(0, holes=True), examples(2, holes=True)
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "early_stopping_round": 5}
    booster = lgb.train(settings, lgb.Dataset(X, y), 200, [lgb.Dataset(*later)], keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    assert_same_scores(booster, booster.predict, tmp_path)


def test_xgboost_stops_where_its_own_predict_does(tmp_path):
    fitted = xgb.XGBClassifier(n_estimators=200, early_stopping_rounds=5, n_jobs=1)
    fitted.fit(*examples(0, holes=True), eval_set=[examples(2, holes=True)], verbose=False)
    booster = fitted.get_booster()
    assert fitted.best_iteration + 1 < booster.num_boosted_rounds()
    assert_same_scores(fitted, lambda X: fitted.predict_proba(X)[:, 1], tmp_path)
    assert_same_scores(booster, lambda X: booster.predict(xgb.DMatrix(X)), tmp_path)


def test_only_the_features_in_which_the_original_refuses_nan_leave_it_with_no_score(tmp_path):
    some = compose.make_column_transformer((SimpleImputer(), ["a"]), ("passthrough", ["grid"]))
    saved = ft.save_model(make_pipeline(some, logistic()).fit(*examples(0, holes=False)), tmp_path / "m")
    assert 0 < saved.chance([np.nan, np.nan, np.nan, 0.1]) < 1
    assert np.isnan(saved.chance([0.0, 0.0, 0.0, np.nan]))


class Doubtful(linear_model.LogisticRegression):
    def predict_proba(self, X):
        return 0.999 * super().predict_proba(X)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (GaussianNB(), "no plain form of GaussianNB"),
        (make_pipeline(PCA(2), logistic()), "its step PCA"),
        (Doubtful(max_iter=1000), "scores a probe row 0.00"),
        (LinearSVC(), "no classifier that gives probabilities"),
        (linear_model.Ridge(), "no classifier that gives probabilities"),
        (ensemble.BaggingClassifier(GaussianNB(), 2), "it bags GaussianNB"),
        (lgb.LGBMClassifier(**LIGHT, linear_tree=True), "linear leaves"),
        (xgb.XGBClassifier(n_estimators=2, missing=0.0, n_jobs=1), "takes 0.0 as missing"),
        (xgb.XGBClassifier(n_estimators=2, booster="gblinear", n_jobs=1), "gblinear"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_no_file_is_made(model, words, tmp_path):
    with pytest.raises(ft.ConfigError, match=words):
        ft.save_model(model.fit(*examples(0, holes=False)), tmp_path / "model.ftm")
    assert not list(tmp_path.iterdir())


def test_boosters_that_are_not_binary_classifiers_of_numbers_are_refused(tmp_path):
    X, y = examples(0, holes=False)
    coded = lgb.Dataset(X.assign(grid=y), y, categorical_feature=["grid"])
    for booster, words in [
        (lgb.train({"verbose": -1}, lgb.Dataset(X, y), 2), "objective is regression"),
        (xgb.train({}, xgb.DMatrix(X, y), 2), "objective is reg:squarederror"),
        (lgb.train({"verbose": -1, "objective": "binary"}, coded, 2), "categorical"),
    ]:
        with pytest.raises(ft.ConfigError, match=words):
            ft.save_model(booster, tmp_path / "model.ftm")


@pytest.mark.parametrize(
    "make", [small_forest, lgb.LGBMClassifier, xgb.XGBClassifier, lambda: make_pipeline(logistic())]
)
def test_an_unfitted_model_is_refused(make, tmp_path):
    with pytest.raises(ft.ConfigError, match="is not fitted"):
        ft.save_model(make(), tmp_path / "model.ftm")


@pytest.mark.parametrize(
    "model", [small_forest(), lgb.LGBMClassifier(**LIGHT), xgb.XGBClassifier(n_estimators=5)]
)
def test_a_model_fitted_without_names_needs_them_given(model, tmp_path):
    X, y = examples(0, holes=False)
    model.fit(X.values, y)
    for features, words in [(None, "without the names"), (["a"], "4 features, not 1"), ([*"abca"], "twice")]:
        with pytest.raises(ft.ConfigError, match=words):
            ft.save_model(model, tmp_path / "m", features=features)
    saved = ft.save_model(model, tmp_path / "m", features=X.columns)
    assert saved.features == list(X)
    assert saved.chance(X.values[0].tolist()) == pytest.approx(model.predict_proba(X.values)[0, 1], abs=1e-6)


def test_classes_that_are_not_wins_and_losses_are_refused(tmp_path):
    X, y = examples(0, holes=False)
    with pytest.raises(ft.ConfigError, match=r"classes \[1, 2\]. Fit it on meta_label"):
        ft.save_model(small_forest().fit(X, y + 1), tmp_path / "m")
