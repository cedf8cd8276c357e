"""Keeps a config that was stored in Kafka from running code that the command line did not name."""

from typing import Any

from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import own_objects

OwnCode = frozenset[str]


def own_code(config: Config) -> OwnCode:
    """The settings that import or unpickle."""
    named = {
        f"{key}={name}" for symbol in (None, *config.symbols) for key, name in own_objects(config, symbol)
    }
    pickles = any(
        settings.meta.allow_pickle for settings in (config, *map(config.for_symbol, config.symbols))
    )
    return frozenset(named | ({"meta.allow_pickle=true"} if pickles else set()))


def stored_config(values: dict[str, Any], allowed: OwnCode) -> Config:
    config = Config.from_dict(values)
    if unasked := sorted(own_code(config) - allowed):
        raise LiveError(
            f"the app's stored config has {', '.join(unasked[:5])}. What is stored in Kafka never runs code "
            "by itself, so give the same settings with --config or --set"
        )
    return config
