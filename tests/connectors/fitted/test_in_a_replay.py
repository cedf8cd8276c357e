"""A fitted model as the meta-model of a replay and of an engine."""

import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import firsttouch as ft
from firsttouch.engine.models.fitted_scorer import FittedScorer
from firsttouch.engine.models.gate import UNTRIED
from firsttouch.replay_data import planted
from support.command_line import firsttouch
from support.live import tape
from support.meta_models import untaught_probability

TICKS = tape(8000)
CONFIG = {"bars": {"ticks_per_bar": 5}}
SOME = ["side", "band_20", "volatility", "return_5"]


def using(path, **sections):
    return CONFIG | {"meta": {"model": f"file:{path}"}} | sections


@pytest.fixture(scope="module")
def data():
    return ft.training_set(ft.replay(TICKS[:4000], CONFIG))


@pytest.fixture(scope="module")
def forest(data):
    return RandomForestClassifier(20, random_state=0).fit(data.X[SOME], data.y)


@pytest.fixture
def path(forest, data, tmp_path):
    ft.save_model(forest, tmp_path / "forest.ftm", trained_on=data)
    return tmp_path / "forest.ftm"


def assert_scored_by(fitted, signals):
    X = pd.DataFrame({name: signals[f"f_{name.removeprefix('f_')}"] for name in fitted.feature_names_in_})
    assert len(signals) > 20
    expected = fitted.predict_proba(X)[:, 1]
    np.testing.assert_allclose(signals.score, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("prefix", ["", "f_"])
@pytest.mark.parametrize(
    "model", [RandomForestClassifier(5, random_state=0), GaussianNB()], ids=["plain", "called"]
)
def test_features_are_matched_by_name_and_the_model_is_never_trained(data, model, prefix):
    fitted = model.fit(data.X[SOME].add_prefix(prefix), data.y)
    assert_scored_by(fitted, ft.replay(TICKS[:3000], CONFIG, model=fitted).signals)
    engine = ft.Engine(CONFIG, model=fitted)
    engine.process(TICKS[:1000])
    assert_scored_by(
        fitted, ft.Engine.restore(engine.snapshot(), model=fitted).process(TICKS[1000:3000]).signals
    )


def test_a_symbol_can_have_a_file_of_its_own(forest, path):
    signals = ft.replay(TICKS, CONFIG | {"symbols": {"BBB": {"meta": {"model": f"file:{path}"}}}}).signals
    assert_scored_by(forest, signals[signals.symbol == "BBB"])
    pd.testing.assert_frame_equal(
        *(one.query("symbol == 'AAA'") for one in (signals, ft.replay(TICKS, CONFIG).signals))
    )


def test_a_missing_or_renamed_feature_is_an_error_at_the_start(data, path):
    use = {"use": ["side", "band_20", "volatility", "return_6"]}
    with pytest.raises(
        ft.ConfigError, match=r"'return_5', which the config .* nearest is 'return_6'. Add it to"
    ):
        ft.Engine(using(path, features=use))
    with pytest.raises(ft.ConfigError, match=r"file:forest.ftm@\w{12} was fitted .* which ZZZ does not have"):
        ft.Engine(using(path, symbols={"ZZZ": {"features": use}}))
    renamed = LogisticRegression().fit(data.X[SOME].rename(columns={"volatility": "volatilty"}), data.y)
    with pytest.raises(ft.ConfigError, match="nearest is 'volatility'"):
        ft.replay(TICKS, CONFIG, model=renamed)


def test_a_name_with_a_space_is_found_although_lightgbm_changes_it():
    ticks = TICKS[:3000].assign(**{"my mood": np.sin(np.arange(3000) / 50)})
    config = CONFIG | {"features": {"columns": ["my mood"]}}
    data = ft.training_set(ft.replay(ticks, config))
    fitted = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(data.X[["my mood"]], data.y)
    signals = ft.replay(ticks, config, model=fitted).signals
    assert signals.score.nunique() > 1
    assert_scored_by(fitted, signals.rename(columns={"f_my mood": "f_my_mood"}))


def test_market_features_are_missing_for_a_symbol_outside_the_groups_and_the_run_says_so():
    config = CONFIG | {"groups": {"all": {"symbols": ["AAA", "BBB", "CCC", "DDD"]}}}
    data = ft.training_set(ft.replay(TICKS[:3000], config))
    fitted = RandomForestClassifier(5, random_state=0).fit(data.X, data.y)
    for ticks, has_outsider in ((TICKS[:3000], False), (TICKS.replace("DDD", "EEE"), True)):
        result = ft.replay(ticks, config, model=fitted)
        assert_scored_by(fitted, result.signals)
        assert result.signals.f_market_return.isna().any() == has_outsider
        assert ("missing for symbols in no group" in " ".join(result.run["warnings"])) == has_outsider
    for known_outsider in (CONFIG, config | {"symbols": {"EEE": {"meta": {"cost_bps": 1}}}}):
        with pytest.raises(ft.ConfigError, match="Only a group's members"):
            ft.Engine(known_outsider, model=fitted)


def test_a_snapshot_holds_the_model_once_and_goes_on_without_its_file(path, caplog):
    whole, engine = ft.Engine(using(path)), ft.Engine(using(path))
    whole.process(TICKS[:4000]), engine.process(TICKS[:4000])
    expected, saved = whole.process(TICKS[4000:]).labels, engine.snapshot()
    assert len(engine.symbols) == 4 and saved.count(path.read_bytes()) == 1

    moved = shutil.move(path, path.with_name("moved.ftm"))
    for config in (None, using(path), using(moved), engine.config):
        labels = ft.Engine.restore(saved, config).process(TICKS[4000:]).labels
        pd.testing.assert_frame_equal(
            *(one.drop(columns="model", errors="ignore") for one in (labels, expected))
        )
    assert caplog.text.count("going on with the stored model") == 1
    with pytest.raises(ft.ConfigError, match=r"other\.ftm: no such file"):
        ft.Engine.restore(saved, using(path.with_name("other.ftm")))


def test_a_config_with_a_digest_is_refused_once_the_file_holds_another_model(forest, path):
    config = ft.Engine(using(path)).config
    assert ft.Engine(config).config == config
    ft.save_model(forest, path)
    with pytest.raises(ft.ConfigError, match="now holds the model"):
        ft.Engine(config)


def test_a_state_made_from_python_goes_on_from_the_command_line_and_with_jobs(forest, tmp_path):
    where = {"out": tmp_path / "out", "state": tmp_path / "state"}
    ft.replay(TICKS[:3000], CONFIG, model=forest, **where)
    TICKS[3000:5000].to_parquet(more := tmp_path / "more.parquet")
    assert firsttouch("replay", more, "--out", where["out"], "--state", where["state"]).code == 0
    ft.replay(TICKS[5000:], jobs=2, **where)
    assert where["state"].read_bytes().count(b"FTMODEL") == 1
    signals = ft.read_table(where["out"], "signals").to_pandas()
    assert_scored_by(forest, signals)
    assert signals.probability.tolist() == ft.replay(TICKS, CONFIG, model=forest).signals.probability.tolist()


def test_signals_before_the_last_training_label_are_said_to_be_in_sample(data, forest, path):
    result = ft.replay(TICKS, using(path), jobs=2)
    [warning] = [one for one in result.run["warnings"] if "in sample" in one]
    assert warning.startswith(
        f"Signals before {data.spans.end.max().ceil('s'):%Y-%m-%dT%H:%M:%S}Z are in sample"
    )
    assert "are in sample" in " ".join(result.summary().split())
    assert "in sample" not in " ".join(ft.replay(TICKS[4000:], using(path)).run["warnings"])
    assert "may be in sample" in " ".join(ft.replay(TICKS[4000:], CONFIG, model=forest).run["warnings"])


@pytest.mark.parametrize("groups", [{}, planted.POOL_CONFIG], ids=["alone", "pooled"])
def test_signals_in_sample_leave_nothing_in_the_calibration_or_the_gate(groups, tmp_path):
    ticks, config = planted.common_factor(0, 2, 400), groups | {"bars": {"ticks_per_bar": 5}}
    early, late = ticks[:60_000], ticks[60_000:]
    data = ft.training_set(ft.replay(early, config))
    by_heart = RandomForestClassifier(10, random_state=0).fit(data.X, data.y)
    assert ft.Engine(config, model=by_heart).process(early).signals.trusted.any()

    saved = ft.save_model(by_heart, tmp_path / "model", trained_until=late.ts.iloc[0])
    engine = ft.Engine(config, model=saved)
    assert not engine.process(early).signals.bet_size.any()
    engine = ft.Engine.restore(engine.snapshot())
    assert {status.gate for status in engine.status().values()} == {UNTRIED}
    first = engine.process(late).signals.iloc[0]
    assert all(status.gate.bets for status in engine.status().values())
    assert first.probability == pytest.approx(untaught_probability(first.score, first.base_rate))


def test_a_state_still_says_what_was_in_sample_after_its_model_is_changed(path, tmp_path):
    ft.replay(TICKS[:4000], using(path), state=tmp_path / "state")
    result = ft.replay(TICKS[4000:], CONFIG | {"meta": {"model": "logistic"}}, state=tmp_path / "state")
    assert "are in sample: the model file:forest.ftm" in " ".join(result.run["warnings"])


def test_the_ways_to_say_when_the_labels_were_known(data, forest, tmp_path):
    def recorded(**how):
        return ft.save_model(forest, tmp_path / "m", **how).trained_until

    early = data.spans.end[:50].max()
    assert recorded(trained_on=data.labels[:50]) == recorded(trained_on=data.spans[:50]) == early.value
    assert recorded(trained_until=early.tz_convert("Asia/Tokyo")) == early.value < recorded(trained_on=data)
    assert recorded(trained_until="1970-01-02") == 86_400 * 10**9 and recorded() is None
    for wrong in (
        {"trained_on": data.X},
        {"trained_until": "soon"},
        {"trained_until": 2024},
        {"trained_until": ""},
    ):
        with pytest.raises(ft.ConfigError, match="expected a"):
            recorded(**wrong)
    with pytest.raises(ft.OutputError, match="cannot write the model"):
        ft.save_model(forest, tmp_path)


def test_a_signal_that_lacks_a_value_which_the_model_needs_gets_the_share_of_wins(data, tmp_path):
    model = ft.save_model(LogisticRegression().fit(data.X[SOME], data.y), tmp_path / "m")
    scorer = FittedScorer(model, "file:m", SOME, "A")
    scorer.learn(np.zeros(0), won=True, weight=1.0)
    assert scorer.predict(np.array([1.0, np.nan, 0.0, 0.0]), 1, False)[0] == pytest.approx(2 / 3, abs=0.001)
    assert "no value of band_20" in " ".join(scorer.warnings())


def test_a_model_fitted_on_the_columns_of_given_events_scores_them_with_their_holes():
    random = np.random.default_rng(0)
    events = TICKS[200:7000:20][["ts", "symbol"]].sort_values("ts")
    events = events.assign(
        ts=pd.to_datetime(events.ts, utc=True), side=1, mood=random.normal(size=len(events))
    )
    events.loc[events.index[::5], "mood"] = np.nan
    first = ft.replay(TICKS, CONFIG, events=events)
    assert first.signals.f_mood.isna().any() and first.signals.score.notna().all()
    data = ft.training_set(first)
    forest = RandomForestClassifier(5, random_state=0).fit(data.X[["mood", "return_5"]], data.y)
    assert_scored_by(forest, ft.replay(TICKS, CONFIG, events=events, model=forest).signals)
    with pytest.raises(ft.ConfigError, match=r"'mood'.* nearest is 'moood'"):
        ft.replay(TICKS, CONFIG, events=events.rename(columns={"mood": "moood"}), model=forest)
