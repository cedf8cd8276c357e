"""Which config a replay runs with, given the user's, the state's, and what the reader's options imply."""

import json
from collections.abc import Sequence
from typing import Any

from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.storage.state import State
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine


def choose_config(
    source: ConfigSource, assignments: Sequence[str], options: ReadOptions, state: State | None
) -> Config | None:
    """None means the state's own, just as it is."""
    if state is not None and source is None:
        if not assignments:
            return None
        source = Engine.stored_config(state.snapshot).to_dict()
        for sections in (source, *source["symbols"].values()):
            _remove_code(sections)
    config = load_config(source, assignments)
    implied = []
    for section, defaults in options.config_defaults().items():
        given = getattr(config, section).model_fields_set
        # The keys of `bars` only make sense together.
        if not (given and section == "bars"):
            implied += [
                f"{section}.{k}={json.dumps(value)}" for k, value in defaults.items() if k not in given
            ]
    return load_config(config, implied)


def _remove_code(sections: dict[str, Any]) -> None:
    """Only the user may name code to import or allow pickle. A state file may not."""
    sections.get("meta", {}).pop("allow_pickle", None)
    custom = sections.get("features", {}).get("custom", {})
    named = [(sections.get("meta", {}), "model"), (sections.get("primary", {}), "kind")]
    for table, key in [*named, *((custom, name) for name in custom)]:
        if ":" in table.get(key, ""):
            del table[key]
