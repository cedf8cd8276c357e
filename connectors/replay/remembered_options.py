"""The reader options that a state remembers, so that each day's files are read as the first day's were."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import msgspec

from firsttouch.connectors.sources import ReadOptions
from firsttouch.engine.errors import ConfigError, SnapshotError, nearest

_FOR_ONE_RUN = ("date", "max_bad_share")
_ALL = "all"


class RememberedOptions:
    """Joins the options that were given with those in the state. A given one replaces the stored one."""

    def __init__(self, given: ReadOptions, stored: Mapping[str, Any], forget: Sequence[str]) -> None:
        names = [option.name for option in fields(ReadOptions) if option.name != "own_columns"]
        forget = [name.lstrip("-").replace("-", "_") for one in forget for name in one.split(",")]
        for name in forget:
            if name not in (*names, _ALL):
                raise ConfigError(
                    f"--forget {name}: no such reader option; the nearest is {nearest(name, names)}"
                )
        kept = {name: value for name, value in stored.items() if name not in forget and _ALL not in forget}
        new = _plain(given)
        try:
            earlier = msgspec.convert(kept, ReadOptions)
        except msgspec.ValidationError as error:
            raise SnapshotError(f"the stored reader options are damaged: {error}") from None

        self.options = replace(earlier, **{name: getattr(given, name) for name in new})
        self.to_store = {
            name: value for name, value in _plain(self.options).items() if name not in _FOR_ONE_RUN
        }
        self.notes: list[str] = []
        self.warnings: list[str] = []
        if used := {name: value for name, value in kept.items() if name not in new}:
            example = min(used).replace("_", "-")
            self.notes.append(f"The state remembers {_as_flags(used)} (--forget {example} drops that one).")
        if changed := {
            name: value for name, value in _plain(earlier).items() if self.to_store.get(name) != value
        }:
            self.warnings.append(
                f"Earlier runs were read with {_as_flags(changed)}. From this run on, the state has "
                f"{_as_flags({name: new[name] for name in changed})}; earlier rows are not read again."
            )


def _plain(options: ReadOptions) -> dict[str, Any]:
    """Those that are not at their default."""
    own, defaults = (
        msgspec.json.decode(msgspec.json.encode(one, order="sorted")) for one in (options, ReadOptions())
    )
    return {name: value for name, value in own.items() if value != defaults[name]}


def _as_flags(options: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        if isinstance(value, dict):
            return ",".join(f"{key}={written(own)}" for key, own in value.items())
        return ",".join(map(written, value)) if isinstance(value, list) else str(value)

    return " ".join(
        f"--{name.replace('_', '-')}" + f" {shlex.quote(written(value))}" * (value is not True)
        for name, value in options.items()
    )
