"""Version 2 to 3: bets have orders. Older states go on with fills at the print."""

from typing import Any

import numpy as np

_FILLED = 4


def from_version_2(body: dict[str, Any]) -> dict[str, Any]:
    body["config"]["fills"] = {"kind": "print"}
    signals, symbols = body["tables"]["signals"], body["tables"]["symbols"]
    count = len(signals["owner"]["values"]) // 8
    signals["entry_order.status"] = _integers(np.full(count, _FILLED))
    signals["entry_order.price"] = signals["entry_price"]
    signals["entry_order.leaves_ts"] = signals["entry_order.filled_ts"] = signals["signal_ts"]
    labels = [one["values"] for name, one in symbols.items() if name.startswith("results.labels.")]
    symbols["results.fill_kinds.print"] = _integers(sum(np.frombuffer(values, "<i8") for values in labels))
    return body


def _integers(values: Any) -> dict[str, Any]:
    return {"type": "<i8", "values": np.asarray(values, "<i8").tobytes()}
