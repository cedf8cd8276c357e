"""The whole config: settings for all symbols, overrides for some, and groups."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from firsttouch.engine.config.settings import Group, Section, Session, Settings, imports_code
from firsttouch.engine.errors import ConfigError, SnapshotError, nearest

SECTIONS: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
_OF_SYMBOL = re.compile(rf"(?s)(\s*symbols\.[^\s{{]+?\.(?:{'|'.join(SECTIONS)})\.[\w.]+\s*)=(.*)")

# A config that was written before these settings existed must still fit its state. Nor may one that leaves
# out the model or the costs change them.
_INHERITED = {
    "ticks": ("price",),
    "barriers": ("trailing",),
    "features": ("columns",),
    "fills": ("kind", "latency"),
    "meta": ("model", "cost_bps", "gate", "seed"),
    "positions": ("step",),
    "session": tuple(Session.model_fields),
}
_SHARED_IN_POOL = ("meta.model", "meta.seed", "features.use", "features.custom", "features.columns")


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
        _ = self._overridden, self._memberships, self.group_of_all
        self._check_pools()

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
        return self.from_dict(assign(self.given(), assignments))

    def inheriting(self, stored: "Config") -> Self:
        """A copy in which some settings that it leaves out have the values that `stored` has."""
        values = self.given()
        for section, keys in _INHERITED.items():
            for key in set(keys) - values.get(section, {}).keys():
                _inherit(values.setdefault(section, {}), key, getattr(getattr(stored, section), key))
                for symbol, override in stored.symbols.items():
                    if key in override.get(section, {}):
                        own = values["symbols"].setdefault(symbol, {}).setdefault(section, {})
                        _inherit(own, key, override[section][key], f"symbols.{symbol}.")
        return self.from_dict(values)

    def given(self) -> dict[str, Any]:
        """Plain data without the defaults that were left out."""
        given = self.model_dump(mode="json", exclude={"symbols"}, exclude_unset=True)
        return given | {"symbols": self.to_dict()["symbols"]}

    def for_symbol(self, symbol: str) -> Settings:
        return self._overridden.get(symbol, self)

    def group_of(self, symbol: str) -> str:
        """The unit of ordering, Kafka keys and parallel work: a configured group, else the symbol itself."""
        return self._memberships.get(symbol) or (symbol and self.group_of_all) or symbol

    def is_grouped(self, symbol: str) -> bool:
        return symbol in self._memberships or bool(symbol and self.group_of_all)

    def pool_of(self, symbol: str) -> str | None:
        """Its group, if that has one meta-model."""
        return name if self.is_grouped(symbol) and self.groups[name := self.group_of(symbol)].pool else None

    @cached_property
    def group_of_all(self) -> str | None:
        """The group whose `symbols` is "*"."""
        name = next((name for name, group in self.groups.items() if not group.named), None)
        if name and len(self.groups) > 1:
            raise ConfigError(
                f'groups.{name}.symbols: "*" takes every symbol, so there can be no other group'
            )
        return name

    def _check_pools(self) -> None:
        for name, group in self.groups.items():
            members = (group.named or ("", *self.symbols)) if group.pool else ()
            for symbol, key in product(members[1:], _SHARED_IN_POOL):
                if attrgetter(key)(self.for_symbol(symbol)) != attrgetter(key)(self.for_symbol(members[0])):
                    raise ConfigError(
                        f"groups.{name}.pool: its members have one model, so they need the same {key}, "
                        f"and that of {symbol} differs"
                    )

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
            for symbol in group.named:
                if symbol in memberships:
                    raise ConfigError(f"groups.{name}.symbols: {symbol} is already in {memberships[symbol]}")
                memberships[symbol] = name
        return memberships


def assign(values: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Nested config values with each "section.key=value" applied. A value is TOML, or bare text."""
    changed = deepcopy(dict(values))
    for assignment in assignments:
        key, text = split_assignment(assignment)
        if "=" not in assignment or not key:
            raise ConfigError(f"--set {assignment}: expected section.key=value, such as bars.kind=volume")
        try:
            put(changed, key, parse_value(text))
        except ConfigError as error:
            raise ConfigError(f"--set {assignment}: {error}") from None
    return changed


def split_assignment(assignment: str) -> tuple[str, str]:
    """The key and the value's text. A symbol in the key may hold an equals sign, as ES=F does."""
    of_symbol = _OF_SYMBOL.fullmatch(assignment)
    key, text = of_symbol.groups() if of_symbol else assignment.partition("=")[::2]
    return key.strip(), text.strip()


def parse_value(text: str) -> Any:
    """TOML, or else bare text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def key_path(key: str) -> list[str]:
    """The names in "section.key" or "symbols.NAME.section.key"."""
    path = key.split(".")
    if path[0] != "symbols" or len(path) < 4:
        return path
    # A symbol may hold dots, as BRK.B does.
    tail = 3 if path[-3:-1] == ["features", "custom"] else 2
    return ["symbols", ".".join(path[1:-tail]).strip("\"'"), *path[-tail:]]


def sections_with(key: str) -> list[str]:
    """The sections that have a setting of this name."""
    return [name for name, section in SECTIONS.items() if key in section.model_fields]


def put(values: dict[str, Any], key: str, value: Any) -> None:
    """Sets one key among nested config values."""
    *sections, last = key_path(key)
    for name in sections:
        values = values.setdefault(name, {})
        if not isinstance(values, dict):
            raise ConfigError(f"{name} is a value, not a section")
    values[last] = value


def _inherit(section: dict[str, Any], key: str, value: Any, prefix: str = "") -> None:
    if key not in section and key == "model" and imports_code(value):
        raise SnapshotError(
            f'the stored state was made with {prefix}meta.model = "{value}". What is stored imports no code, '
            "so name that model again, or name another to change to it"
        )
    section.setdefault(key, value)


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
            homes = [f"{name}.{path[-1]}" for name in sections_with(path[-1])]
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
