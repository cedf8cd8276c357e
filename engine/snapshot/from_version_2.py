"""Version 2 to 3: bets have orders. Older states go on with fills at the print, and the gate shut."""

from typing import Any

import numpy as np

_FILLED = 4
# A trusted model gave its fitted probability and any other the base rate. This lets each go on from there.
_LEAD_IF_TRUSTED = 10.0


def from_version_2(body: dict[str, Any]) -> dict[str, Any]:
    body["config"]["fills"] = {"kind": "print"}
    signals, symbols = body["tables"]["signals"], body["tables"]["symbols"]
    count = len(signals["owner"]["values"]) // 8
    signals["entry_order.status"] = _integers(np.full(count, _FILLED))
    signals["entry_order.price"] = signals["entry_price"]
    signals["entry_order.leaves_ts"] = signals["entry_order.filled_ts"] = signals["signal_ts"]
    labels = [one["values"] for name, one in symbols.items() if name.startswith("results.labels.")]
    symbols["results.fill_kinds.print"] = _integers(sum(np.frombuffer(values, "<i8") for values in labels))
    for models in body["models"].values():
        if "meta" in models:
            _meta_model(models["meta"])
    return body


def _meta_model(meta: dict[str, Any]) -> None:
    """The totals and the open signals keep the sizes that they had, and are no evidence for the gate."""
    calibration = meta["calibration"]
    del calibration["net_gain"], calibration["score"]
    calibration["lead"] = _LEAD_IF_TRUSTED if meta["gate"]["trusted"] else 0.0
    meta["payoffs"] = {"labels": meta["totals"]["labels"]} | {
        name: calibration.pop(name) for name in ("win", "loss")
    }
    meta["gate"] = {}
    meta["open"] = {
        seq: [score, probability, size, base_rate, trusted, probability, inputs]
        for seq, (score, probability, size, base_rate, trusted, *_, inputs) in meta["open"].items()
    }


def _integers(values: Any) -> dict[str, Any]:
    return {"type": "<i8", "values": np.asarray(values, "<i8").tobytes()}
