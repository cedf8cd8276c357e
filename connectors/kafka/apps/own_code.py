"""Keeps a config that was stored in Kafka from running code that the command line did not name."""

from typing import Any

from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import settings_that_run_code

OwnCode = frozenset[str]


def stored_config(values: dict[str, Any], allowed: OwnCode) -> Config:
    """The stored config, unless it would run code by a setting that is not among those `allowed`."""
    config = Config.from_dict(values)
    if unasked := sorted(settings_that_run_code(config) - allowed):
        raise LiveError(
            f"the app's stored config has {', '.join(unasked[:5])}. What is stored in Kafka never runs code "
            "by itself, so give the same settings with --config or --set"
        )
    return config
