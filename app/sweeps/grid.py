"""The settings to sweep, and the config for each combination of them."""

import json
import math
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from copy import deepcopy
from datetime import timedelta
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from firsttouch.engine.config.config import SECTIONS, Config, key_path, parse_value, put, split_assignment
from firsttouch.engine.errors import ConfigError, FirsttouchError

MOST_COMBINATIONS = 1_000

Grid = dict[str, list[Any]]
"""The values to try, by key."""

_TOKENS = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)


class Combination(NamedTuple):
    """One value of each swept key, and the whole config that they give."""

    settings: dict[str, Any]
    config: Config

    @property
    def name(self) -> str:
        return _name(self.settings)

    @property
    def flags(self) -> str:
        """The same settings for a command line."""
        return shlex.join(
            word
            for key, value in _single_keys(self.settings)
            for word in ("--set", f"{key}={_as_set(value)}")
        )


def parse_grid(options: Iterable[str]) -> Grid:
    """From each "KEY=A,B". A value is written as for --set.

    >>> parse_grid(["barriers.horizon=20 bars,1h", 'features.use=["side"],["side", "return_5"]'])
    {'barriers.horizon': ['20 bars', '1h'], 'features.use': [['side'], ['side', 'return_5']]}
    """
    grid: Grid = {}
    for option in options:
        key, text = split_assignment(option)
        if not key or not all(values := _between_commas(text)):
            raise ConfigError(f"--grid {option}: expected KEY=A,B, such as barriers.profit_take=1,2")
        if key in grid:
            raise ConfigError(f"--grid {key}: is given twice; list all its values in one --grid")
        grid[key] = list(map(parse_value, values))
    return grid


def checked_grid(grid: object) -> Grid:
    if not isinstance(grid, Mapping) or not grid:
        raise ConfigError('grid: expected keys with their values, such as {"barriers.profit_take": [1, 2]}')
    checked = {key: _listed(key, values) for key, values in grid.items()}
    if (count := math.prod(map(len, checked.values()))) > MOST_COMBINATIONS:
        raise ConfigError(
            f"the grid has {count:,} combinations, and a sweep takes at most {MOST_COMBINATIONS:,}; "
            "give fewer values"
        )
    for key, values in checked.items():
        texts = list(map(value_text, values))
        if twice := [text for text in texts if texts.count(text) > 1]:
            raise ConfigError(f"{key}: {twice[0]} is listed twice")
    return checked


def combinations(grid: Grid, base: Mapping[str, Any]) -> list[Combination]:
    """The last key varies fastest. `base` holds the rest of the config, and need not be valid alone."""
    found = []
    for chosen in product(*grid.values()):
        settings, values = dict(zip(grid, chosen, strict=True)), deepcopy(dict(base))
        with naming(_name(settings)):
            for key, value in _single_keys(settings):
                put(values, key, deepcopy(value))
            found.append(Combination(settings, Config.from_dict(values)))
    return found


def concerns_the_model(grid: Grid) -> bool:
    """Whether a key of `meta` or `features` is swept, for all symbols or for one."""
    keys = (key for swept, values in grid.items() for one in values for key, _ in _single_keys({swept: one}))
    sections = (path[2:3] if path[0] == "symbols" else path[:1] for path in map(key_path, keys))
    return any(section in (["meta"], ["features"]) for section in sections)


def value_text(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").removesuffix(".") + "s"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


@contextmanager
def naming(combination: str) -> Iterator[None]:
    """Says with which combination an error came."""
    try:
        yield
    except FirsttouchError as error:
        if combination:
            error.args = (f"with {combination}: {error}",)
        raise


def _name(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value_text(value)}" for key, value in settings.items())


def _as_set(value: object) -> str:
    """Text that `parse_value` reads back, for any value that TOML has."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{json.dumps(key)} = {json.dumps(one)}' for key, one in value.items())}}}"
    if isinstance(value, str) and (parse_value(value) != value or not value.isprintable()):
        return json.dumps(value)
    return value_text(value)


def _single_keys(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A section's name takes tables, for keys that only make sense together. Its other keys stay."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and key.rpartition(".")[2] in SECTIONS:
            yield from ((f"{key}.{name}", one) for name, one in value.items())
        else:
            yield key, value


def _listed(key: object, values: object) -> list[Any]:
    if not isinstance(key, str):
        raise ConfigError(f'grid: a key is text, such as "barriers.horizon", not {key!r}')
    if isinstance(values, Mapping):
        example = f"{key}.{next(iter(values), 'KEY')}"
        raise ConfigError(f'{key}: expected a list of values; write a key in full, as "{example}"')
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise ConfigError(f"{key}: expected a list of values to try, such as [{values!r}]")
    if not (listed := sorted(values, key=value_text) if isinstance(values, Set) else list(values)):
        raise ConfigError(f"{key}: has no values to try")
    return [one.tolist() if isinstance(one, np.number | np.bool_ | np.ndarray) else one for one in listed]


def _between_commas(text: str) -> list[str]:
    """A comma in quotes or brackets belongs to its value."""
    values, depth = [""], 0
    for token in _TOKENS.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]
