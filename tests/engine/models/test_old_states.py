"""A state from before the gate asked about profit keeps what it learned, and must earn its trust again."""

from pathlib import Path

import pytest

import firsttouch as ft
from firsttouch.engine.models.evaluation import Evaluation
from firsttouch.replay_data import planted
from support import snapshot_fixture

TRUSTED_MODEL = Path(__file__).parents[2] / "fixtures" / "river-0.22" / "logistic.bin"


def report(engine):
    return Evaluation.total(status.evaluation for status in engine.status().values()).report()


@pytest.mark.parametrize("version", [1, 2])
def test_open_signals_keep_their_size_and_are_added_to_the_totals(version):
    engine = ft.Engine.restore((snapshot_fixture.FOLDER / f"v{version}.bin").read_bytes())
    assert {status.gate for status in engine.status().values()} == {(False, 1.0, 20.0, 0)}
    before, was_open = report(engine), engine.open_signals()["id"].to_pylist()
    assert before["meta"]["cumulative_return"] == before["primary"]["cumulative_return"] != 0

    labels = engine.process(snapshot_fixture.ticks_before_and_after()[1]).labels
    assert set(labels.bet_size[labels.id.isin(was_open)]) == {1}
    assert report(engine)["meta"]["cumulative_return"] == pytest.approx(
        before["meta"]["cumulative_return"] + (labels.bet_size * labels.net_ret).sum()
    )
    assert all(one.evaluation.model.labels == sum(one.labels.values()) for one in engine.status().values())


def test_a_trusted_model_stays_calibrated_and_soon_opens_its_gate_again():
    signals = ft.Engine.restore(TRUSTED_MODEL.read_bytes()).process(planted.spells(0, 8000)[600_000:]).signals
    assert not signals.trusted[0] and not signals.bet_size[~signals.trusted].any()
    assert (signals.probability - signals.base_rate)[:5].abs().mean() > 0.15
    assert signals.trusted.iloc[-1]
