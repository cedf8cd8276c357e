"""Which config a replay runs with, given the user's, the state's, and what the reader's options imply."""

import json
from collections.abc import Sequence

from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.sources import ReadOptions, TickStream
from firsttouch.connectors.storage.state import ReplayState
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import without_imports_or_pickle
from firsttouch.engine.engine import Engine


def choose_config(
    source: ConfigSource, assignments: Sequence[str], options: ReadOptions, state: ReplayState | None
) -> Config | None:
    """The config to run with, or None to go on with the state's config unchanged."""
    if state is not None and source is None:
        if not assignments:
            return None
        # Only the user may name code to import or allow pickle. A state file may not.
        source = without_imports_or_pickle(Engine.stored_config(state.snapshot))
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


def label_lone_quotes_at_mid(stream: TickStream) -> list[str]:
    """Sets `ticks.price` for a stream of quotes alone, which has no other ticks. Returns what to say."""
    if stream.config.ticks.price == "mid" or not stream.has_only_quotes:
        return []
    stream.config = stream.config.with_assignments(["ticks.price=mid"])
    return ['The input has only quotes, so each is a tick of size 1 at its mid (ticks.price = "mid").']
