"""Models that the first release (commit 3e00286) stored under river 0.22.0, older than any allowed now.

For each model, `ft.Engine({"meta": {"model": model}})` took the synthetic ticks below up to CUT. The
fixtures are its snapshot there, and the scores that it went on to give for the rest.
"""

from pathlib import Path

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.replay_data import planted

FOLDER = Path(__file__).parents[2] / "fixtures" / "river-0.22"
CUT = 600_000


@pytest.mark.parametrize("model", ["logistic", "adaptive"])
def test_a_model_saved_under_an_older_river_goes_on_with_what_it_learned(model):
    engine = ft.Engine.restore((FOLDER / f"{model}.bin").read_bytes())
    upgraded = engine.process(planted.spells(0, 8000)[CUT:]).signals
    stayed = pd.read_parquet(FOLDER / f"{model}-scores.parquet")
    assert upgraded.id.tolist() == stayed.id.tolist()
    # Today's learners take over its weights, and so start where it stood.
    assert (
        (upgraded.score - stayed.score)[:20].abs().mean()
        < 0.04
        < 0.2
        < stayed.score[:20].sub(0.5).abs().mean()
    )
    assert upgraded.score.corr(stayed.score) > 0.95
