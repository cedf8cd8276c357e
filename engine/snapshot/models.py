"""Copies a symbol's or a pool's models into plain data, and back."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from firsttouch.engine.config.changes import MetaChange
from firsttouch.engine.models.evaluation import ModelTotals
from firsttouch.engine.models.memory import MetaModel, ModelMemory
from firsttouch.engine.models.meta import PREDICTED
from firsttouch.engine.operators.orders import FILLED
from firsttouch.engine.operators.record import Records, take
from firsttouch.engine.snapshot import meta_records
from firsttouch.engine.snapshot.meta_records import StoredBets, StoredModel, StoredPrediction


class _StoredSet(msgspec.Struct, omit_defaults=True):
    """What a snapshot holds of a symbol's models. A pool's meta-model is held apart."""

    meta: Any = None
    bets: StoredBets | None = None
    of_former_models: dict[int, StoredPrediction] = {}
    totals: ModelTotals | None = None
    primary: Any = None
    in_sample: dict[str, int] = {}


def save_model(memory: ModelMemory, model: MetaModel) -> StoredModel:
    return meta_records.save_model(memory.record_of(model.owner), model.scorer.to_state())


def save_symbol(memory: ModelMemory, index: int, signals: Records) -> Any:
    if (models := memory.sets.get(index)) is None:
        return {}
    stored = _StoredSet(
        of_former_models={int(signals["key"][row]): one for row, one in models.of_former_models.items()},
        totals=models.totals if models.totals.labels else None,
        primary=models.online.to_state() if models.online else None,
        in_sample=models.in_sample,
    )
    if models.scorer:
        rows = np.array(list(models.inputs), np.int64)
        predictions, on_signals = take(memory.predictions, rows), take(signals, rows)[["key", *PREDICTED]]
        opened = {
            key: StoredPrediction(score, probability, size, base_rate, bool(trusted), fitted, inputs.tolist())
            for (key, score, probability, size, base_rate, trusted), fitted, inputs in zip(
                on_signals.tolist(), predictions["fitted"].tolist(), models.inputs.values(), strict=True
            )
        }
        stored.bets = meta_records.save_bets(memory.labellers[index], opened, predictions)
        if memory.pool_of(index) is None:
            stored.meta = save_model(memory, MetaModel(models.scorer, index))
    return stored


def load_model(memory: ModelMemory, model: MetaModel | None, state: Any, change: MetaChange) -> None:
    """A pool's comes before its members' own states."""
    if model and not change.model:
        stored = msgspec.convert(state, StoredModel)
        meta_records.load_model(memory.record_of(model.owner), stored, costs_changed=change.costs)
        model.scorer.load_state(stored.scorer)


def load_symbol(
    memory: ModelMemory,
    index: int,
    state: Any,
    change: MetaChange,
    signals: Records,
    open_rows: list[NDArray[np.int64]],
) -> None:
    """`open_rows` has the rows of the symbol's open signals, and those of its primary's open labels."""
    keys, primary_label_keys = (signals["key"][rows].tolist() for rows in open_rows)
    if not (state or primary_label_keys):
        return
    stored, models = msgspec.convert(state, _StoredSet), memory.set_of(index)
    row_of, bets = dict(zip(keys, open_rows[0].tolist(), strict=True)), stored.bets or StoredBets({}, {})
    predicted = stored.of_former_models | bets.open
    if not predicted.keys() <= row_of.keys():
        raise ValueError("the model's open signals are not the symbol's")
    for key, one in predicted.items():
        chances = (*signals[row_of[key]][PREDICTED].item(), *one[:4], one.fitted)
        if not all(0 <= chance <= 1 for chance in chances):
            raise ValueError("a probability is out of range")
    if not all(abs(until) < 2**63 for until in stored.in_sample.values()):
        raise ValueError("a time is out of range")

    models.totals, models.in_sample = stored.totals or models.totals, stored.in_sample
    former = predicted if change.model else stored.of_former_models
    models.of_former_models = {row_of[key]: one for key, one in former.items()}
    memory.has_models |= bool(former)
    if models.scorer and not change.model:
        if memory.pool_of(index) is None:
            load_model(memory, MetaModel(models.scorer, index), stored.meta, change)
        models.inputs = {row_of[key]: np.array(one.inputs) for key, one in bets.open.items()}
        memory.grow()
        predictions = [memory.predictions[row] for row in models.inputs]
        meta_records.load_bets(memory.labellers[index], bets, predictions, costs_changed=change.costs)
        for row, prediction in zip(models.inputs, predictions, strict=True):
            has_filled = signals[row]["entry_order"]["status"] == FILLED
            if prediction["is_proposed"] and has_filled and np.isnan(prediction["bet"]["entry_fill"]):
                raise ValueError("a bet that has filled has no price")
    if models.online:
        models.online.load_state(stored.primary, primary_label_keys)


def check_running_bets(memory: ModelMemory) -> None:
    """Once all symbols are loaded: each gate must count just the bets that its symbols hold."""
    labellers = memory.labellers
    gates, running = labellers["model"]["gate"], labellers["holdings"]["running"]
    bets, symbols = (np.bincount(labellers["owner"], one, len(labellers)) for one in (running, running > 0))
    if (gates["running"] != bets).any() or (gates["pool"]["symbols"] != symbols * gates["is_pooled"]).any():
        raise ValueError("a gate's running bets are not its symbols'")
