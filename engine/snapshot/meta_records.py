"""The meta-model's records as the plain data of a snapshot, and back."""

import math
import sys
from collections.abc import Mapping
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from firsttouch.engine.models import gate, sizing
from firsttouch.engine.models.means import MEAN
from firsttouch.engine.operators.record import FLOAT, Record, Records

StoredRecord = dict[str, Any]

# Compiled code goes on in silence with inf, NaN or a count that has wrapped around, so loading refuses those.
_FINITE = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_WEIGHT = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
_PRICE = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
_COUNT = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
# The fields of `gate.BET` by the signal's key, with None for an entry that has not filled.
_RUNNING_BETS = dict[int, tuple[_FINITE, Literal[1, -1], _FINITE, _PRICE | None]]


class StoredPrediction(NamedTuple):
    """What was predicted for an open signal. The first five are also on the signal."""

    score: float
    probability: float
    bet_size: float
    base_rate: float
    trusted: bool
    fitted: float
    inputs: list[float]


class StoredModel(msgspec.Struct):
    """A symbol's or a pool's meta-model."""

    scorer: Any
    calibration: StoredRecord
    payoffs: StoredRecord
    gate: StoredRecord


class StoredBets(msgspec.Struct):
    """One symbol's open signals and proposed bets, by their keys. Only a pool's member has `payoffs`."""

    open: dict[int, StoredPrediction]
    holdings: StoredRecord
    payoffs: StoredRecord | None = None


def save_model(model: Record, scorer: Any) -> StoredModel:
    """A pool's fields are stored among its gate's."""
    stored_gate = _plain(model["gate"]) | {"trusted": bool(model["gate"]["trusted"])}
    del stored_gate["pool"]
    if stored_gate.pop("is_pooled"):
        stored_gate |= _plain(model["gate"]["pool"])
    return StoredModel(scorer, _plain(model["calibration"]), _plain(model["payoffs"]), stored_gate)


def load_model(model: Record, stored: StoredModel, *, costs_changed: bool) -> None:
    """Into an untaught model. What bets made under other fills or costs is no evidence for these."""
    _load(model["calibration"], stored.calibration)
    _load(model["payoffs"], stored.payoffs)
    if costs_changed:
        sizing.forget_slippage(model["payoffs"])
    else:
        _load(model["gate"], stored.gate)
        _load(model["gate"]["pool"], stored.gate)
    if not (0 <= model["calibration"]["base_rate"]["value"] <= 1 and gate.is_sound(model["gate"])):
        raise ValueError("the base rate or the gate's evidence is out of range")


def save_bets(labeller: Record, opened: dict[int, StoredPrediction], records: Records) -> StoredBets:
    """`records` has the PREDICTION of each open signal."""
    bets = {key: one["bet"].item() for key, one in zip(opened, records, strict=True) if one["is_proposed"]}
    running = {key: (*bet, None if math.isnan(fill) else fill) for key, (*bet, fill) in bets.items()}
    sizer = labeller["sizer"]
    own_payoffs = _plain(sizer["own"]) if sizer["is_pooled"] else None
    return StoredBets(opened, _plain(labeller["holdings"]) | {"running": running}, own_payoffs)


def load_bets(labeller: Record, stored: StoredBets, records: list[Record], *, costs_changed: bool) -> None:
    """`records` has the PREDICTION of each open signal."""
    for record, prediction in zip(records, stored.open.values(), strict=True):
        if not 0 < prediction.fitted < 1:
            raise ValueError("a probability is out of range")
        record["is_open"], record["fitted"] = True, prediction.fitted
    _load(labeller["sizer"]["own"], stored.payoffs or {})
    if costs_changed:
        sizing.forget_slippage(labeller["sizer"]["own"])
        return
    running = _checked("running", stored.holdings.get("running", {}), _RUNNING_BETS)
    if not running.keys() <= stored.open.keys():
        raise ValueError("the model's open signals are not the symbol's")
    _load(labeller["holdings"], stored.holdings | {"running": len(running)})
    for record, key in zip(records, stored.open, strict=True):
        if key in running:
            *bet, fill = running[key]
            record["is_proposed"], record["bet"] = True, (*bet, math.nan if fill is None else fill)


def _plain(record: Record) -> StoredRecord:
    values = (value.tolist() if isinstance(value, np.ndarray) else value for value in record.item())
    return dict(zip(record.dtype.names, values, strict=True))


def _load(record: Record, stored: Mapping[str, Any]) -> None:
    """A field that was not stored stays as it is."""
    for name in record.dtype.names:
        if name in stored:
            value = _checked(name, stored[name], _plain_type(record.dtype[name]))
            record[name] = list(value) if record.dtype[name].shape else value


def _checked(name: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise ValueError(f"the model's {name!r} is malformed or out of range") from None


@cache
def _plain_type(dtype: np.dtype[Any]) -> Any:
    if dtype.shape:
        return GenericAlias(tuple, (_plain_type(dtype.base),) * dtype.shape[0])
    if dtype == MEAN.dtype:
        return tuple[_FINITE, _WEIGHT]
    if dtype.names:
        return GenericAlias(tuple, tuple(_plain_type(dtype[name]) for name in dtype.names))
    return _FINITE if dtype == FLOAT else _COUNT | bool
