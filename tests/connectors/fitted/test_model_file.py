"""A model file opens in every later release, and a damaged one gives an error."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.fitted.loading import read_model
from firsttouch.engine.models import fitted_format
from firsttouch.engine.models.fitted import FittedModel
from firsttouch.engine.models.fitted_format import Column, Linear

FOLDER = Path(__file__).parents[2] / "fixtures" / "model"
"""Models that were fitted on the synthetic sample, and rows with the scores that their libraries gave."""
FOREST = FOLDER / "v1-forest.ftm"


def refusal(path):
    with pytest.raises(ft.ConfigError) as caught:
        ft.Engine({"meta": {"model": f"file:{path}"}})
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("kind", ["forest", "lightgbm", "xgboost", "logistic"])
@pytest.mark.parametrize("version", range(1, fitted_format.VERSION + 1))
def test_a_file_of_each_version_gives_the_scores_of_its_library(version, kind):
    model, rows = (
        read_model(FOLDER / f"v{version}-{kind}.ftm"),
        pd.read_parquet(FOLDER / f"v{version}.parquet"),
    )
    scores = [model.chance(row) for row in rows[model.features].values.tolist()]
    np.testing.assert_allclose(scores, rows[kind], rtol=0, atol=1e-6)


@pytest.mark.slow
def test_scoring_imports_none_of_the_libraries():
    script = f"""
import sys, firsttouch as ft
from firsttouch.replay_data import SAMPLE
assert ft.replay(SAMPLE, {{"meta": {{"model": {f"file:{FOREST}"!r}}}}}).signals.score.nunique() > 20
assert not sys.modules.keys() & {{"sklearn", "lightgbm", "xgboost", "river"}}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_is_no_whole_model_file_is_refused(tmp_path):
    data, path = FOREST.read_bytes(), tmp_path / "model.ftm"
    assert "no such file" in refusal(path) and "not a file" in refusal(tmp_path)
    for content, words in [
        (b"", "not a model file"),
        (pickle.dumps([1]), "a pickle"),
        (data[:9], "cut short"),
        (data[:-1], "cut short"),
        (data[:500] + bytes([data[500] ^ 1]) + data[501:], "checksum"),
        (data[:9] + b"\x63" + data[10:], "later release"),
    ]:
        path.write_bytes(content)
        assert words in refusal(path)
    path.write_bytes(data)
    os.truncate(path, fitted_format.MAX_BYTES + 1)
    assert "at most 128 MB" in refusal(path)


def with_root(description, **values):
    nodes = description.classifier.arrays()._asdict()
    for name, value in values.items():
        nodes[name] = np.concatenate([[value], nodes[name][1:]]).astype(nodes[name].dtype)
    description.classifier.nodes = tuple(array.tobytes() for array in nodes.values())


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: with_root(model, left=0),
        lambda model: with_root(model, right=-5),
        lambda model: with_root(model, right=model.classifier.sizes[0]),
        lambda model: with_root(model, column=len(model.columns)),
        lambda model: with_root(model, column=-1),
        lambda model: with_root(model, left=-1, value=np.inf),
        lambda model: model.classifier.sizes.append(2**62),
        lambda model: model.classifier.sizes.extend([5, -5]),
        lambda model: model.classifier.sizes.clear(),
        lambda model: model.required.append(99),
        lambda model: model.columns.append(Column(-1)),
        lambda model: model.columns.append(Column(0, (("divide", -0.0),))),
        lambda model: model.columns.append(Column(0, (("eval", 1.0),))),
        lambda model: setattr(model, "classifier", Linear([1.0], 0.0)),
        lambda model: setattr(model.classifier, "scale", np.nan),
        lambda model: setattr(model, "trained_until", 2**63),
    ],
)
def test_wrong_contents_under_a_good_checksum_are_refused(damage, tmp_path):
    description, _ = fitted_format.read(FOREST.read_bytes())
    damage(description)
    (path := tmp_path / "model.ftm").write_bytes(fitted_format.write(description))
    assert "the model is damaged" in refusal(path)


def test_a_changed_byte_under_a_good_checksum_gives_an_error_or_a_probability():
    body, random, opened = FOREST.read_bytes()[42:], np.random.default_rng(0), 0
    for _ in range(500):
        changed = bytearray(body)
        changed[random.integers(len(body))] = random.integers(256)
        try:
            model = FittedModel(fitted_format.write(msgspec.Raw(bytes(changed))))
        except ValueError:
            continue
        opened += 1
        assert 0 <= model.chance(random.normal(size=len(model.features)).tolist()) <= 1
    assert 50 < opened < 450
