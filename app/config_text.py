"""A config as commented TOML that loads back to the same config."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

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


def _override(symbol: str, section: str, keys: dict[str, Any], config: Config) -> str:
    if section == "events" and keys.get("threshold", 0) is None:
        # TOML has no null. In an override, naming the multiple is what lifts a fixed threshold.
        keys = {**keys, "multiple": config.for_symbol(symbol).events.multiple}
    return _table(
        ["symbols", symbol, section], {key: value for key, value in keys.items() if value is not None}
    )


def _table(path: list[str], values: Mapping[str, Any], section: type[Section] | None = None) -> str:
    lines = [f"[{'.'.join(map(_key, path))}]"]
    for key, value in values.items():
        if section is None:
            lines += _assignment(key, value)
            continue
        field = section.model_fields[key]
        lines += textwrap.wrap(field.description or "", _WIDTH, initial_indent="# ", subsequent_indent="# ")
        if value is not None:
            lines += _assignment(key, value)
        elif field.examples:
            lines.append(f"# {key} = {_value(field.examples[0])}")
    return "\n".join(lines)


def _assignment(key: str, value: Any) -> Iterator[str]:
    line = f"{_key(key)} = {_value(value)}"
    if len(line) <= _WIDTH or not isinstance(value, list):
        yield line
    else:
        yield from (f"{_key(key)} = [", *(f"    {_value(item)}," for item in value), "]")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, str):
        # Escaped beyond what TOML asks, so that the file is ASCII and nothing in it acts on a terminal.
        escaped = re.sub(r'["\\]', r"\\\g<0>", value)
        return '"' + re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08X}", escaped) + '"'
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    return json.dumps(value)
