"""Version 4 to 5: signals know their event and model, events can wait, and a model can be shared."""

from typing import Any

import numpy as np


def from_version_4(body: dict[str, Any]) -> dict[str, Any]:
    tables, config = body["tables"], body["config"]
    for name in ("signals", "primary_labels"):
        tables[name]["event.ts"] = tables[name]["entry_ts"]
    tables["waiting_events"] = {name: {"type": "<i8", "values": b""} for name in ("owner", "ts")}

    metas = [config["meta"] | config["symbols"].get(symbol, {}).get("meta", {}) for symbol in body["symbols"]]
    models = [None if meta["model"] == "none" else meta["model"] for meta in metas]
    body["texts"] = {"model": [models[owner] for owner in _integers(tables["signals"]["owner"])]}
    symbols = tables["symbols"]
    labels = sum(_integers(one) for name, one in symbols.items() if name.startswith("results.fill_kinds."))
    costs = labels * np.array([meta["cost_bps"] / 10_000 for meta in metas], "<f8")
    symbols["results.costs"] = {"type": "<f8", "values": costs.tobytes()}
    for own in body["models"].values():
        if "meta" in own:
            _split_meta_model(own)
    return body


def _split_meta_model(own: dict[str, Any]) -> None:
    """Takes what belongs to the symbol out of the model."""
    meta, gate = own["meta"], own["meta"]["gate"]
    holdings = {
        name: gate.pop(name) for name in ("running", "mark", "exposure", "unmarked_gain") if name in gate
    }
    gate["running"] = len(holdings.get("running", ()))
    own["bets"], own["totals"] = {"open": meta.pop("open"), "holdings": holdings}, meta.pop("totals")


def _integers(column: dict[str, Any]) -> Any:
    return np.frombuffer(column["values"], "<i8")
