"""Compiled code goes on in silence with inf and NaN, so neither input nor a snapshot may bring them."""

import math
from functools import reduce

import numpy as np
import pytest
from river import linear_model

import firsttouch as ft
from firsttouch.engine.snapshot import format as snapshot
from support.tapes import brisk_config, merged, rough_tape, with_events

POOL = {"groups": {"pair": {"symbols": ["A", "B"], "pool": True}}}
CONFIG = brisk_config("dollar", "ticks", "40s", events={"kind": "every_bar"}, primary={"kind": "long"})
# It rises, so that bets are proposed.
TAPE = rough_tape(0, 2600, "ABC", faults=False)
TAPE["price"] *= np.exp(1e-4 * np.arange(len(TAPE)))
BEFORE, AFTER = TAPE[:2300], TAPE[2300:]
FIRST = object()


def damaged(data, path, value):
    """The snapshot with one value replaced, under a good checksum. FIRST stands for a table's first key."""
    contents = snapshot.read(data)[0]

    def key_in(table, key):
        return next(iter(table)) if key is FIRST else key

    place = reduce(lambda table, key: table[key_in(table, key)], path[1:-1], getattr(contents, path[0]))
    place[key_in(place, path[-1])] = value
    return snapshot.write(contents)


def snapshot_of(config, **own):
    engine = ft.Engine(config, **own)
    engine.process(BEFORE)
    return engine.snapshot()


@pytest.fixture(scope="module")
def data():
    return snapshot_of(CONFIG | POOL)


@pytest.mark.parametrize("groups", [{}, POOL], ids=["alone", "pooled"])
@pytest.mark.parametrize("target", [5e-324, 1e-200])
def test_a_target_next_to_zero_leaves_evidence_that_is_a_number_and_a_state_that_opens(groups, target):
    rows = with_events(TAPE, 0, share=0.3)
    rows["target"] = rows.target.mask((rows.kind == "event") & (np.arange(len(rows)) % 5 == 0), target)
    config = merged(CONFIG, events={"kind": "given"}, fills={"kind": "print"}, meta={"gate": False})
    engine = ft.Engine(config | groups)
    labels = engine.process(rows).labels
    assert (labels.bet_size[labels.target == target] > 0).sum() > 10
    assert all(math.isfinite(status.gate.evidence) for status in engine.status().values())
    assert ft.Engine.restore(engine.snapshot()).status() == engine.status()


GATE, BET = ("pools", "pair", "gate"), ("models", "C", "bets", "holdings", "running", FIRST)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("pools", "pair", "calibration", "base_rate", 1), -1.0, "'base_rate' is malformed or out of range"),
        (GATE, {}, "running bets are not its symbols'"),
        ((*GATE, "symbols"), 7, "running bets are not its symbols'"),
        (("models", "C", "meta", "gate", "running"), 0, "running bets are not its symbols'"),
        ((*GATE, "wealths", 0), math.nan, "'wealths' is malformed or out of range"),
        ((*GATE, "labelled"), 2**63 - 1, "'labelled' is malformed or out of range"),
        ((*GATE, "wealths"), [1e308] * 4, "evidence is out of range"),
        ((*GATE, "held_back"), -1.0, "evidence is out of range"),
        ((*GATE, "squared_size", 0), -1.0, "evidence is out of range"),
        ((*BET, 0), math.nan, "at C: the model's 'running' is malformed"),
        ((*BET, 3), 0.0, "at C: the model's 'running' is malformed"),
        ((*BET, 3), None, "at C: a bet that has filled has no price"),
        (("models", "C", "bets", "open", FIRST, 5), 0.0, "at C: a probability is out of range"),
    ],
)
def test_a_damaged_meta_model_is_refused_by_name(data, path, value, message):
    with pytest.raises(ft.SnapshotError, match=message):
        ft.Engine.restore(damaged(data, path, value))


@pytest.mark.parametrize(
    "model", ["logistic", "forest", "adaptive", linear_model.LogisticRegression()], ids=str
)
def test_an_open_signal_whose_inputs_are_cut_short_gets_a_clear_error(model):
    own = {} if isinstance(model, str) else {"model": model, "allow_pickle": True}
    data = snapshot_of(CONFIG if own else merged(CONFIG, meta={"model": model}), **own)
    engine = ft.Engine.restore(damaged(data, ("models", "C", "bets", "open", FIRST, 6), [0.0]), **own)
    with pytest.raises(ft.SnapshotError, match="inputs do not fit"):
        engine.process(AFTER)
