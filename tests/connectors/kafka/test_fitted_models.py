"""A fitted model on a real broker. The app holds it once, so only the first worker needs its file."""

import json
import re
from pathlib import Path

import lightgbm as lgb
import msgpack
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import firsttouch as ft
from support.live import BUSY, assert_same_results, succeeded, tape
from support.workers import wait_until


def test_a_worker_that_never_saw_the_files_goes_on_after_a_kill_with_the_libraries_scores(app, tmp_path):
    random, names = np.random.default_rng(0), ["return_5", "band_20", "flow_5"]
    X, y = pd.DataFrame(random.normal(size=(12_000, 3)), columns=names), random.integers(2, size=12_000)
    models = {
        "AAA": RandomForestClassifier(40, max_features=1, random_state=0),
        "BBB": lgb.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        "CCC": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    options = [*BUSY]
    for symbol, model in models.items():
        ft.save_model(model.fit(X, y), tmp_path / f"{symbol}.ftm", trained_until="2023-11-14 22:30")
        options += ["--set", f"symbols.{symbol}.meta.model=file:{tmp_path / symbol}.ftm"]
    assert (tmp_path / "AAA.ftm").stat().st_size > 4 * 2**20
    ticks = tape()
    replayed = app.replay(ticks, *options)

    app.publish(ticks[:4000], "--partitions", 2)
    app.run(*options)
    held = len(app.broker.consume(f"{app.name}.meta"))
    for symbol in models:
        (tmp_path / f"{symbol}.ftm").unlink()
    worker = app.start("--session-timeout", "3s")
    app.publish(ticks[4000:8000])
    wait_until(lambda: worker.metric("firsttouch_ticks_total") == 4000, "the second part")
    worker.kill()
    app.publish(ticks[8000:])
    assert "going on with the stored model" in app.run(*options).err

    assert_same_results(exported := app.export(), replayed)
    assert sum("are in sample" in warning for warning in ft.read_run(exported)["warnings"]) == 3
    signals = ft.read_table(exported, "signals").to_pandas()
    for symbol, model in models.items():
        own = signals[signals.symbol == symbol]
        assert len(own) > 20
        expected = model.predict_proba(pd.DataFrame({name: own[f"f_{name}"] for name in names}))[:, 1]
        np.testing.assert_allclose(own.score, expected, rtol=0, atol=1e-6)
    later = {msgpack.unpackb(one.value)["type"] for one in app.broker.consume(f"{app.name}.meta")[held:]}
    assert later <= {"claim"}
    assert sum(len(one.value) for one in app.broker.consume(f"{app.name}.state")) < 2**19


def test_an_app_starts_warm_from_a_state_that_holds_its_model(app, tmp_path):
    ticks, config = tape(6000), {"bars": {"ticks_per_bar": 10}}
    data = ft.training_set(ft.replay(ticks[:3000], config))
    ft.replay(ticks[:3000], config, model=LogisticRegression().fit(data.X, data.y), state=tmp_path / "state")
    app.publish(ticks[3000:])
    app.run("--state", tmp_path / "state")
    assert_same_results(app.export(), app.replay(ticks[3000:], "--state", tmp_path / "state"))


def test_the_tutorial_ends_with_its_forest_running_live(app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, page = {}, (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text("utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if "write_report" not in block:
            exec(block, names)
    ours = {"127.0.0.1:9092": app.broker.address, "ticks": app.topic, "forest": app.name}
    for line in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        words = [ours.get(word, word) for word in line.split()[1:]]
        finished = succeeded(*words, *["--metrics-port", "0"] * (words[0] == "run"))
    live = pd.DataFrame(map(json.loads, finished.out.splitlines()))
    assert live.score.tolist() == names["tested"].signals.score[-10:].tolist()
    X = live.filter(regex="^f_").rename(columns=lambda name: name[2:])
    np.testing.assert_allclose(live.score, names["forest"].predict_proba(X)[:, 1], rtol=0, atol=1e-6)
