"""Version 4 to 5: a signal knows its event's time and the model that scored it, and given events can wait."""

from typing import Any

import numpy as np


def from_version_4(body: dict[str, Any]) -> dict[str, Any]:
    tables, config = body["tables"], body["config"]
    for name in ("signals", "primary_labels"):
        tables[name]["event.ts"] = tables[name]["entry_ts"]
    tables["waiting_events"] = {name: {"type": "<i8", "values": b""} for name in ("owner", "ts")}

    overrides = [config["symbols"].get(symbol, {}).get("meta", {}) for symbol in body["symbols"]]
    models = [own.get("model", config["meta"]["model"]) for own in overrides]
    owners = np.frombuffer(tables["signals"]["owner"]["values"], "<i8").tolist()
    body["texts"] = {"model": [None if models[owner] == "none" else models[owner] for owner in owners]}
    return body
