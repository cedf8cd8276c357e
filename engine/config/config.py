"""The whole config: settings for all symbols, overrides for some, and groups."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from firsttouch.engine.config.durations import parse_span, sessions_in
from firsttouch.engine.config.model_names import model_identity
from firsttouch.engine.config.settings import Group, Section, Session, Settings
from firsttouch.engine.errors import ConfigError, nearest

SECTIONS: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}

# A config that was written before these settings existed must still fit its state.
_INHERITED = {
    "ticks": ("price",),
    "barriers": ("trailing",),
    "features": ("columns",),
    "fills": ("kind", "latency"),
    "meta": ("gate",),
    "positions": ("step",),
    "session": tuple(Session.model_fields),
}


class Config(Settings):
    """A checked, immutable config. Sections are given as dicts.

    >>> config = Config(bars={"kind": "volume"}, symbols={"SPY": {"bars": {"ticks_per_bar": 500}}})
    >>> config.for_symbol("SPY").bars.ticks_per_bar, config.for_symbol("IBM").bars.ticks_per_bar
    (500, 100)
    """

    groups: dict[str, Group] = {}  # noqa: RUF012
    symbols: dict[str, dict[str, dict[str, Any]]] = {}  # noqa: RUF012

    def __init__(self, values: Mapping[str, Any] | None = None, /, **sections: Any) -> None:
        try:
            super().__init__(**{str(name): section for name, section in (values or {}).items()} | sections)
        except ValidationError as error:
            raise _explain(error, Config) from None
        # Both check as they build, and a mistake should show now, not at the symbol's first tick.
        _ = self._overridden, self._memberships

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        return cls(values)

    def to_dict(self) -> dict[str, Any]:
        """Plain data with every default written out."""
        return self.model_dump(mode="json", exclude={"symbols"}) | {
            "symbols": {
                symbol: {
                    name: getattr(self.for_symbol(symbol), name).model_dump(mode="json", include=set(keys))
                    for name, keys in override.items()
                }
                for symbol, override in self.symbols.items()
            }
        }

    def with_assignments(self, assignments: Iterable[str]) -> Self:
        """A copy with each "section.key=value" applied."""
        return self.from_dict(assign(self._given(), assignments))

    def inheriting(self, stored: "Config") -> Self:
        """A copy in which the newer settings that it leaves out have the values that `stored` has."""
        values = self._given()
        for section, keys in _INHERITED.items():
            for key in set(keys) - values.get(section, {}).keys():
                values.setdefault(section, {})[key] = getattr(getattr(stored, section), key)
                for symbol, override in stored.symbols.items():
                    if key in override.get(section, {}):
                        own = values["symbols"].setdefault(symbol, {}).setdefault(section, {})
                        own.setdefault(key, override[section][key])
        return self.from_dict(values)

    def _given(self) -> dict[str, Any]:
        """Plain data without the defaults that were left out."""
        given = self.model_dump(mode="json", exclude={"symbols"}, exclude_unset=True)
        return given | {"symbols": self.to_dict()["symbols"]}

    def for_symbol(self, symbol: str) -> Settings:
        return self._overridden.get(symbol, self)

    def group_of(self, symbol: str) -> str:
        """The unit of ordering, Kafka keys and parallel work: a configured group, else the symbol itself."""
        return self._memberships.get(symbol, symbol)

    def is_grouped(self, symbol: str) -> bool:
        return symbol in self._memberships

    def differences(self, stored: "Config", symbols: Iterable[str]) -> list[str]:
        """What keeps this config from continuing a state of these symbols that `stored` made."""
        found = dict(_changes(stored, self))
        for symbol in symbols:
            if symbol in self.symbols or symbol in stored.symbols:
                for key, change in _changes(stored.for_symbol(symbol), self.for_symbol(symbol)):
                    if found.get(key) != change:
                        found[f"symbols.{symbol}.{key}"] = change
            before, now = stored._membership(symbol), self._membership(symbol)
            if before != now:
                found[f"groups.{(before or now or ('',))[0]}"] = "has other members or another interval"
        return [f"{key} {change}" for key, change in found.items()]

    def _membership(self, symbol: str) -> tuple[str, frozenset[str], object] | None:
        if (name := self._memberships.get(symbol)) is None:
            return None
        return name, frozenset(self.groups[name].symbols), parse_span(self.groups[name].interval)

    @cached_property
    def _overridden(self) -> dict[str, Settings]:
        base = self.model_dump(include=set(SECTIONS))
        resolved = {}
        for symbol, override in self.symbols.items():
            merged = base | {name: base.get(name, {}) | keys for name, keys in override.items()}
            if isinstance(custom := override.get("features", {}).get("custom"), dict):
                merged["features"]["custom"] = base["features"]["custom"] | custom
            if "multiple" in override.get("events", {}) and "threshold" not in override["events"]:
                merged["events"]["threshold"] = None
            if (session := override.get("session", {})).get("calendar") or session.get("hours"):
                # A symbol's own hours replace the calendar that the others have, and the other way round.
                kept = ("extended",) if session.get("calendar") else ("tz", "days")
                merged["session"] = {key: base["session"][key] for key in (*kept, "flat_at_close")} | session
            try:
                resolved[symbol] = Settings(**merged)
            except ValidationError as error:
                raise _explain(error, Settings, f"symbols.{symbol}.") from None
        return resolved

    @cached_property
    def _memberships(self) -> dict[str, str]:
        memberships: dict[str, str] = {}
        for name, group in self.groups.items():
            for symbol in group.symbols:
                if symbol in memberships:
                    raise ConfigError(f"groups.{name}.symbols: {symbol} is already in {memberships[symbol]}")
                memberships[symbol] = name
        return memberships


def assign(values: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Nested config values with each "section.key=value" applied. A value is TOML, or bare text."""
    changed = deepcopy(dict(values))
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise ConfigError(f"--set {assignment}: expected section.key=value, such as bars.kind=volume")
        path = key.split(".")
        if path[0] == "symbols" and len(path) >= 4:
            # A symbol may hold dots, as BRK.B does.
            tail = 3 if path[-3:-1] == ["features", "custom"] else 2
            path = ["symbols", ".".join(path[1:-tail]).strip("\"'"), *path[-tail:]]
        table = changed
        for name in path[:-1]:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise ConfigError(f"--set {assignment}: {name} is a value, not a section")
        try:
            table[path[-1]] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            table[path[-1]] = text
    return changed


def _changes(before: Settings, now: Settings) -> Iterator[tuple[str, str]]:
    for section in SECTIONS:
        for key, old in getattr(before, section):
            new = getattr(getattr(now, section), key)
            # Permission to unpickle changes no output.
            if key != "allow_pickle" and _meaning(old, before) != _meaning(new, now):
                yield f"{section}.{key}", f"was {old!r} and is now {new!r}"


def _meaning(value: object, settings: Settings) -> object:
    """Lets "60s" equal "1min". With a session, "24h" is not "1d"."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_span(value), sessions_in(value) if settings.session.market else 0
        return model_identity(value)
    return value


def _explain(error: ValidationError, root: type[Section], prefix: str = "") -> ConfigError:
    return ConfigError("\n".join(prefix + _explain_one(problem, root) for problem in error.errors()[:10]))


def _explain_one(problem: ErrorDetails, root: type[Section]) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    key, value = ".".join(path), problem["input"]
    if not path:
        return problem["msg"].removeprefix("Value error, ")
    section = root if len(path) == 1 else Group if path[0] == "groups" else SECTIONS.get(path[0])
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    match problem["type"]:
        case "extra_forbidden" if section:
            homes = [
                f"{name}.{path[-1]}" for name, other in SECTIONS.items() if path[-1] in other.model_fields
            ]
            known = ".".join([*path[:-1], nearest(path[-1], section.model_fields)])
            return f"{key}: unknown key; the nearest is {homes[0] if homes else known}"
        case "literal_error" if section:
            choices = re.findall(r"'(\w+)'", problem["msg"])
            cause += f"; the nearest is {nearest(str(value), choices)!r}"
        case "model_type" | "dict_type":
            cause = "expected a section of keys and values"
        case "tuple_type":
            cause = 'expected a list, such as ["a", "b"]'
        case "missing":
            return f"{key}: missing"
        case "value_error" if isinstance(value, dict) and len(path) == 1 + (path[0] == "groups"):
            return f"{key}.{cause}"
    return f"{key} = {value!r:.80}: {cause}"
