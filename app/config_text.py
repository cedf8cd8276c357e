"""A config as commented TOML that loads back to the same config."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Item

from firsttouch.engine.config.config import SECTIONS, Config
from firsttouch.engine.config.settings import Group, Section

_WIDTH = 100
_GROUP_EXAMPLE = """\
# Whole-market features need a group of symbols:
# [groups.market]
# symbols = ["SPY", "IBM"]"""
_OVERRIDE_EXAMPLE = """\
# Any section can be changed for one symbol:
# [symbols.BTCUSDT.bars]
# ticks_per_bar = 500"""


def commented_toml(config: Config) -> str:
    values = config.to_dict()
    tables = [_table([name], values[name], section) for name, section in SECTIONS.items()]
    groups = [_table(["groups", name], group, Group) for name, group in values["groups"].items()]
    overrides = []
    for symbol, sections in values["symbols"].items():
        overrides += [_override(symbol, name, keys, config) for name, keys in sections.items()]
        if not sections:
            overrides.append(_table(["symbols", symbol], {}))
    return "\n\n".join([*tables, *(groups or [_GROUP_EXAMPLE]), *(overrides or [_OVERRIDE_EXAMPLE])]) + "\n"


def changes_toml(before: Config, after: Config, symbols: Iterable[str]) -> str:
    """Only the keys to set in `before` to get `after` for these symbols, each with the value that it had."""
    old, new, tables = before.to_dict(), after.to_dict(), []
    for name in SECTIONS:
        changed = {key: value for key, value in new[name].items() if value != old[name][key]}
        tables.append(_changes([name], changed, old[name]))
    for symbol in symbols:
        was, now = (config.for_symbol(symbol).model_dump(mode="json") for config in (before, after))
        for name in SECTIONS:
            with_general_changes = new[name] | old["symbols"].get(symbol, {}).get(name, {})
            changed = {key: value for key, value in now[name].items() if value != with_general_changes[key]}
            tables.append(_changes(["symbols", symbol, name], changed, was[name]))
    return "\n\n".join(filter(None, tables))


def _changes(path: list[str], changed: Mapping[str, Any], before: Mapping[str, Any]) -> str:
    items = {key: _item(key, value) for key, value in changed.items() if value is not None}
    for key, item in items.items():
        if before[key] not in (None, changed[key]):
            item.comment(f"was {tomlkit.item(before[key]).as_string()}".replace("\n", " "))
    return _table(path, items) if items else ""


def _override(symbol: str, section: str, keys: dict[str, Any], config: Config) -> str:
    if section == "events" and keys.get("threshold", 0) is None:
        # TOML has no null. In an override, naming the multiple is what lifts a fixed threshold.
        keys = {**keys, "multiple": config.for_symbol(symbol).events.multiple}
    return _table(
        ["symbols", symbol, section], {key: value for key, value in keys.items() if value is not None}
    )


def _table(path: list[str], values: Mapping[str, Any], section: type[Section] | None = None) -> str:
    """One TOML table. With a `section`, each key comes under its description."""
    table = tomlkit.table(is_super_table=False)
    for key, value in values.items():
        field = section.model_fields[key] if section else None
        for line in textwrap.wrap((field and field.description) or "", _WIDTH - len("# ")):
            table.add(tomlkit.comment(line))
        if value is not None:
            table.add(key, _item(key, value))
        elif field and field.examples:
            table.add(tomlkit.comment(f"{key} = {_item(key, field.examples[0]).as_string()}"))
    document: Any = table
    for name in reversed(path):
        document = {name: document}
    return _as_ascii(tomlkit.dumps(document).strip())


def _item(key: str, value: Any) -> Item:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return inline
    item: Item = tomlkit.item(value)
    if isinstance(item, Array):
        item.multiline(len(f"{key} = {item.as_string()}") > _WIDTH)
    return item


def _as_ascii(toml: str) -> str:
    """Escapes more than TOML asks, so that the text survives any encoding and cannot act on a terminal."""
    return re.sub(r"[^\n -~]", lambda found: f"\\U{ord(found[0]):08X}", toml)
