"""Tells whether the settings that a worker is started with would undo a change."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from firsttouch.connectors.kafka.apps.records import AppSettings
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.model_names import model_identity


class Differences(NamedTuple):
    """The names of the settings that differ from the app's, by whether it has had the wanted value before."""

    undone: list[str]
    new: list[str]


def differences(wanted: AppSettings, current: AppSettings, earlier: Iterable[AppSettings]) -> Differences:
    ours, now, history = _by_name(wanted), _by_name(current), list(map(_by_name, earlier))
    found = Differences([], [])
    for name in sorted({*ours, *now}):
        if (value := ours.get(name)) != now.get(name):
            (found.undone if any(value == one.get(name) for one in history) else found.new).append(name)
    return found


def _by_name(settings: AppSettings) -> dict[str, Any]:
    # A config of an earlier release gains the later settings' defaults.
    config = Config.from_dict(settings.config).to_dict()
    flags = {"the reader flags": settings.read_options, "--out-format": settings.encoding}
    return dict(_flattened(config)) | flags


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, model_identity(value) if key == "model" else value
