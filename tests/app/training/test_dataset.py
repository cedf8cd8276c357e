import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import SAMPLE
from firsttouch.training.weights import return_attribution, time_decay
from support.bounce import bouncing_walk
from support.browser import unpacked

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def result():
    return ft.replay(SAMPLE, {"barriers": {"horizon": "3h"}})


def test_x_holds_the_features_at_entry_and_nothing_from_later(result):
    data = ft.training_set(result)
    signals = result.signals.set_index("id").loc[data.X.index]
    assert list(data.X) == list(result.config.features.use)
    np.testing.assert_array_equal(data.X, signals.filter(regex="^f_"))
    assert data.y.equals(result.labels.set_index("id").meta_label.loc[data.X.index])
    assert len(data.y) == len(result.labels) and data.spans.start.is_monotonic_increasing


def test_a_span_lasts_until_the_label_was_known_which_can_be_a_night_after_its_exit(result):
    data = ft.training_set(result)
    assert data.spans.start.equals(data.labels.entry_ts) and data.spans.end.equals(data.labels.resolved_ts)
    assert (data.spans.end - data.labels.exit_ts).max() > pd.Timedelta("12h")


@pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])
def test_a_folder_gives_the_same_set_as_the_result(out_format, tmp_path):
    expected = ft.training_set(ft.replay(SAMPLE, out=tmp_path, out_format=out_format))
    found = ft.training_set(tmp_path)
    for name in ("X", "weights", "spans", "labels"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), check_exact=True)


def test_a_move_is_shared_among_the_signals_that_were_open_for_it():
    at = np.exp([0.0, 0.1, 0.5, 0.2])
    labels = pd.DataFrame(
        {
            "entry_seq": [0, 1, 3],
            "exit_seq": [2, 3, 3],
            "entry_price": at[[0, 1, 3]],
            "exit_price": at[[2, 3, 3]],
            "adjustment": 1.0,
            "exit_adjustment": 1.0,
            "barrier": "vertical",
        }
    )
    unresolved = pd.DataFrame({"entry_seq": [2], "entry_price": at[[2]], "adjustment": 1.0})
    expected = np.array([0.1 + 0.4 / 2, abs(0.4 / 2 - 0.3 / 2), 0])
    np.testing.assert_allclose(return_attribution(labels, unresolved, net=False), expected / expected.mean())


def test_attribution_equals_a_sum_over_every_bar():
    result = ft.replay(SAMPLE, {"barriers": {"path": "closes"}})
    data = ft.training_set(result, y="label")
    for symbol, bars in result.bars.groupby("symbol"):
        labels = data.labels[data.labels.symbol == symbol]
        seq, moves = bars.end_seq.to_numpy()[:, None], np.log(bars.close).diff().fillna(0).to_numpy()
        alive = (seq > labels.entry_seq.to_numpy()) & (seq <= labels.exit_seq.to_numpy())
        unresolved = seq > result.open.entry_seq[result.open.symbol == symbol].to_numpy()
        expected = np.abs((moves / np.maximum(alive.sum(axis=1) + unresolved.sum(axis=1), 1)) @ alive)
        np.testing.assert_allclose(
            data.weights.attribution[labels.index], expected / expected.mean(), atol=1e-9
        )


def test_a_meta_label_is_weighted_by_what_its_bet_made_after_fills():
    config = {"bars": {"ticks_per_bar": 500}, "barriers": {"horizon": "10s"}, "events": {"kind": "every_bar"}}
    data = ft.training_set(ft.replay(bouncing_walk(0), config))
    made = data.labels.net_ret.abs()
    assert (data.weights.uniqueness == 1).all()
    np.testing.assert_allclose(data.weights.attribution, made / made.mean(), atol=0.01)


@pytest.mark.parametrize(
    ("oldest", "expected"),
    [(1, [1, 1, 1, 1]), (0.5, [0.55, 0.65, 0.8, 1]), (0, [0.1, 0.3, 0.6, 1]), (-0.5, [0, 0, 0.2, 1])],
)
def test_decay_is_linear_in_cumulative_uniqueness(oldest, expected):
    np.testing.assert_allclose(time_decay(np.array([0.25, 0.5, 0.75, 1.0]), oldest), expected)


def test_symbols_and_the_three_way_label_can_be_chosen(result):
    data = ft.training_set(result, y="label", symbols="BOREAL", oldest_weight=0)
    assert set(data.labels.symbol) == {"BOREAL"} and {-1, 1} <= set(data.y)
    cumulative = data.weights.uniqueness.cumsum()
    np.testing.assert_allclose(data.weights.decay, cumulative / cumulative.iloc[-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": "ret"}, "meta_label"),
        ({"symbols": "AURUN"}, "nearest is 'AURUM'"),
        ({"oldest_weight": -1}, "above -1"),
    ],
)
def test_a_bad_option_is_named(result, options, words):
    with pytest.raises(ft.ConfigError, match=words):
        ft.training_set(result, **options)


def test_a_source_with_no_labels_is_refused(result):
    with pytest.raises(ft.InputError, match="no labels"):
        ft.training_set(ft.replay(pd.read_parquet(SAMPLE)[:500]))
    with pytest.raises(ft.InputError, match="not DataFrame"):
        ft.training_set(result.labels)


def run_page(name):
    names, page = {}, (DOCS / name).read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    return names, page


def test_the_examples_on_the_training_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, _ = run_page("training.md")
    assert len(names["scores"]) == 5 and np.isfinite(names["scores"]).all()


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, page = run_page("tutorial.md")
    assert not names["tested"].run["warnings"] and names["tested"].signals.trusted.mean() > 0.5
    assert capsys.readouterr().out.count("precision") == 3
    lost, made = map(
        int, re.search(r"alone lost (\d+)%, and that with the model it made (\d+)%", page).groups()
    )
    assert list(100 * names["result"].equity_stats().total_return) == pytest.approx([-lost, made], abs=1)
    _, [view] = unpacked(tmp_path / "tutorial" / "report.html")
    assert view["verdict"]["outcome"] == "helped"
    head, rows = view["classification"]["report"]
    assert head[1:] == ["Primary alone", "Meta-model", "Random forest"]
    on_the_page = {title: cells for title, *cells in rows}
    quoted = re.findall(r"^\| ([^|]+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", page, re.MULTILINE)
    assert len(quoted) >= 3
    for title, *cells in quoted:
        assert list(map(float, on_the_page[title])) == pytest.approx(list(map(float, cells)), abs=0.03)


def test_bets_that_end_in_one_candle_are_each_weighted_by_their_own_exit():
    labels = pd.DataFrame(
        {"entry_seq": 0, "exit_seq": 1, "entry_price": 1.0, "exit_price": np.exp([0.1, -0.3])}
    )
    labels = labels.assign(adjustment=1.0, exit_adjustment=1.0, barrier="stop_loss")
    np.testing.assert_allclose(return_attribution(labels, labels[:0], net=False), [0.5, 1.5])


@pytest.mark.parametrize("out_format", ["parquet", "csv"])
def test_given_events_bring_their_columns_with_their_blanks_and_keep_their_order(tmp_path, out_format):
    ticks = pd.read_parquet(SAMPLE).query("symbol == 'CINDER'")[:20_000]
    times = np.repeat(ticks["ts"].iloc[5000:15_000:2000].array, 12)
    mood = np.where(np.arange(60) % 4, np.arange(60) / 10, np.nan)
    events = pd.DataFrame({"ts": times, "symbol": "CINDER", "side": 1, "id": np.arange(60).astype(str)})
    events = events.assign(target=np.linspace(0.004, 0.001, 60), **{'mood, "1d"': mood, "never": np.nan})
    ft.replay(ticks, events=events, out=tmp_path, out_format=out_format)

    data = ft.training_set(tmp_path)
    assert list(data.labels["event_id"]) == list(events["id"]) and data.X.index.is_unique
    np.testing.assert_array_equal(data.X['mood, "1d"'], mood)
    assert data.X["never"].isna().all() and np.isfinite(data.weights).all(axis=None)
    assert len(list(data.cv(2).split(data.X))) == 2
