"""The user's own model, primary and features."""

import sys

import numpy as np
import pandas as pd
import pytest
from river import forest, linear_model, preprocessing

import firsttouch as ft
from firsttouch.engine.models import own_model
from support.tapes import brisk_config, merged, rough_tape, run, ticks

CONFIG = brisk_config("dollar", "ticks", "6 bars")
TAPE = rough_tape(0, 6000, "A")


def spy_on(calls):
    class Spy:
        def predict_proba_one(self, x):
            calls.append(("predict", x))
            return {True: 0.7, False: 0.3}

        def learn_one(self, x, y, w=1.0):
            calls.append(("learn", x, y, w))

    return Spy()


class WinRate:
    """A model with a codec, which takes any keyword and ignores it."""

    def __init__(self, wins=1, seen=2):
        self.wins, self.seen = wins, seen

    def predict_proba_one(self, x):
        return {True: self.wins / self.seen}

    def learn_one(self, x, y, **ignored):
        self.wins, self.seen = self.wins + y, self.seen + 1

    def to_state(self):
        return [self.wins, self.seen]

    @classmethod
    def from_state(cls, state):
        return cls(*state)


def test_a_model_predicts_once_at_entry_and_learns_at_resolution_from_the_same_features():
    calls = []
    # With no tick held, each input row is one step of the engine.
    tape, config = rough_tape(0, 6000, "A", faults=False), CONFIG | {"ticks": {"spike_filter": False}}
    step = ft.Engine(config, model=spy_on(calls)).process(tape)

    def features(table):
        return table.filter(regex="^f_").rename(columns=lambda name: name[2:]).to_dict("records")

    predictions = [("predict", x) for x in features(step.signals)]
    labels = step.labels
    learned = [
        ("learn", *row) for row in zip(features(labels), labels.meta_label, labels.uniqueness, strict=True)
    ]
    order = np.argsort(np.r_[step.input_rows("labels"), step.input_rows("signals")], kind="stable")
    assert calls == [(learned + predictions)[position] for position in order]
    assert set(step.signals.score) == {0.7}


@pytest.mark.parametrize("own", [{}, {"primary": lambda event: 1}])
def test_a_time_bars_signal_is_predicted_before_the_revealing_tick_teaches_anything(own):
    calls = []
    config = {"bars": {"kind": "time", "threshold": "1min"}, "events": {"kind": "every_bar"}}
    config |= {"barriers": {"target": 0.01}, "fills": {"kind": "print"}, "primary": {"kind": "long"}}
    step = ft.Engine(config, model=spy_on(calls), **own).process(ticks([100, 100, 105], [0, 60, 120]))
    assert [call[0] for call in calls] == ["predict", "predict", "learn"]
    assert step.signals.entry_price.tolist() == [100, 105]


def test_a_model_that_ignores_weights_learns_in_proportion_to_uniqueness():
    engine = ft.Engine(CONFIG, model=WinRate)
    labels = engine.process(TAPE).labels
    assert engine._models.sets[0].scorer._model.seen - 2 == round(labels.uniqueness.sum()) < 0.8 * len(labels)


def test_a_pipeline_gets_weights_and_a_river_forest_runs():
    def scores(model):
        return ft.Engine(CONFIG, model=model).process(TAPE)

    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    step = scores(model)
    assert model["LogisticRegression"].weights == {}, "the user's own object is copied, not trained"
    features = step.labels.filter(regex="^f_").rename(columns=lambda name: name[2:]).to_dict("records")
    last = step.signals.iloc[-1]
    for x, label in zip(features, step.labels.itertuples(), strict=True):
        if label.exit_seq <= last.entry_seq:
            model.learn_one(x, bool(label.meta_label), w=label.uniqueness)
    assert model.predict_proba_one({name: last[f"f_{name}"] for name in features[0]})[True] == last.score
    assert scores(forest.ARFClassifier(n_models=2, seed=1)).signals.score.between(0, 1).all()


def test_a_model_with_a_codec_goes_on_and_is_never_silently_reset():
    whole = ft.Engine(CONFIG, model=WinRate).process(TAPE).signals
    engine = ft.Engine(CONFIG, model=WinRate)
    engine.process(TAPE[:3000])
    later = ft.Engine.restore(engine.snapshot(), model=WinRate).process(TAPE[3000:]).signals
    pd.testing.assert_frame_equal(later, whole[-len(later) :].reset_index(drop=True))
    with pytest.raises(ft.ConfigError, match="pass that object from Python as model="):
        ft.Engine.restore(engine.snapshot())
    with pytest.raises(ft.SnapshotError, match="is a LogisticRegression, but the snapshot holds a WinRate"):
        ft.Engine.restore(engine.snapshot(), model=linear_model.LogisticRegression())


def test_pickle_needs_the_callers_consent_and_the_same_river(monkeypatch):
    config = merged(CONFIG, meta={"model": "river.linear_model:LogisticRegression"})
    with pytest.raises(ft.SnapshotError, match=r"cannot be stored.*to_state"):
        ft.Engine(config).require_storable()
    consenting = merged(config, meta={"allow_pickle": True})
    engine = ft.Engine(consenting)
    engine.process(TAPE)
    for refused in ({"config": config}, {"model": linear_model.LogisticRegression()}):
        with pytest.raises(ft.SnapshotError, match="as a pickle, which can run code"):
            ft.Engine.restore(engine.snapshot(), **refused)
    assert ft.Engine.restore(engine.snapshot(), consenting).status() == engine.status()
    data = engine.snapshot()
    monkeypatch.setattr(own_model, "version", lambda package: "9.9")
    with pytest.raises(ft.SnapshotError, match=r"pickled with river .* and 9\.9 is installed"):
        ft.Engine.restore(data, consenting)


def test_a_snapshot_imports_nothing_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "my_primary.py").write_text("def short(event):\n    return -1, 0.25\n")
    monkeypatch.syspath_prepend(tmp_path)
    config = merged(CONFIG, primary={"kind": "my_primary:short"})
    engine = ft.Engine(config)
    assert engine.process(TAPE).signals[["side", "f_confidence"]].drop_duplicates().values.tolist() == [
        [-1, 0.25]
    ]
    del sys.modules["my_primary"]
    with pytest.raises(ft.ConfigError, match="a snapshot imports nothing"):
        ft.Engine.restore(engine.snapshot())
    assert "my_primary" not in sys.modules
    assert ft.Engine.restore(engine.snapshot(), config).status() == engine.status()


def test_own_features_see_the_bars_up_to_the_event_and_are_made_finite():
    own = {"sum": lambda event: event.bars["close"].sum(), "broken": lambda event: float("nan")}
    config = run(ticks([]), features={"history": 3})[1].config
    signals = ft.Engine(config, features=own).process(ticks([1, 2, 4, 8, 16])).signals
    assert signals.f_sum.tolist() == [1, 3, 7, 14, 28]
    assert set(signals.f_broken) == {0}


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"primary": lambda event: "buy"}, "your primary for A gave 'buy'"),
        ({"primary": lambda event: 1 / 0}, "your primary for A failed: ZeroDivisionError"),
        (
            {"features": {"mine": lambda event: event.nothing}},
            "your feature mine for A failed: AttributeError",
        ),
        ({"model": WinRate(5, 2)}, "your model for A failed.*a probability of 2.5"),
    ],
)
def test_a_failure_in_own_code_is_named_and_no_half_done_state_can_be_saved(own, message):
    engine = ft.Engine(CONFIG, **own)
    with pytest.raises(ft.ExtensionError, match=message):
        engine.process(TAPE)
    with pytest.raises(ft.FirsttouchError, match="stopped in the middle of a step"):
        engine.snapshot()


def test_a_random_model_named_in_the_config_is_seeded():
    def scores(seed):
        config = merged(CONFIG, meta={"model": "river.forest:ARFClassifier", "seed": seed})
        return ft.Engine(config).process(TAPE).signals.score.tolist()

    assert scores(1) == scores(1) != scores(2)


def test_a_symbols_own_features_add_to_everyones_and_cannot_spoil_the_others():
    config = merged(
        CONFIG, primary={"kind": "online"}, symbols={"A": {"features": {"custom": {"n": "builtins:len"}}}}
    )
    signals = (
        ft.Engine(config, features={"thief": lambda event: event.features.pop("volatility")})
        .process(TAPE)
        .signals
    )
    assert signals.f_thief.equals(signals.f_volatility)
    assert set(signals.f_n) == {len(ft.Event._fields)}
