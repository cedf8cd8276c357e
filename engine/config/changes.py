"""How a config differs from the one that made a state: in ways that the state can take, or cannot."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from firsttouch.engine.config.config import SECTIONS, Config
from firsttouch.engine.config.durations import parse_span, sessions_in
from firsttouch.engine.config.model_names import model_identity
from firsttouch.engine.config.settings import Settings

CHANGEABLE = ("meta", "fills")
"""They decide no bar, event or touch."""


class MetaChange(NamedTuple):
    """Whether a symbol's meta-model is another one, and whether its bets pay other fills or costs."""

    model: bool
    costs: bool


def conflicts(config: Config, stored: Config, symbols: Iterable[str]) -> list[str]:
    """What keeps `config` from continuing a state of these symbols that `stored` made."""
    symbols = list(symbols)
    found = _differences(config, stored, symbols, [name for name in SECTIONS if name not in CHANGEABLE])
    for symbol in symbols:
        before, now = _membership(stored, symbol), _membership(config, symbol)
        if before != now:
            found[f"groups.{(before or now or ('',))[0]}"] = "has other members, interval or pool"
    return [f"{key} {change}" for key, change in found.items()]


def changes(config: Config, stored: Config) -> list[str]:
    """The differences that a state can take."""
    found = _differences(config, stored, sorted({*config.symbols, *stored.symbols}), CHANGEABLE)
    return [f"{key} {change}" for key, change in found.items()]


def meta_changes(config: Config, stored: Config, symbols: Iterable[str]) -> dict[str, MetaChange]:
    """By symbol. A pool has one gate, so a change for one member is a change for all."""
    own, of_pools = {}, dict[str | None, MetaChange]()
    for_others = _meta_change(stored, config)
    for symbol in symbols:
        is_overridden = symbol in config.symbols or symbol in stored.symbols
        change = (
            _meta_change(stored.for_symbol(symbol), config.for_symbol(symbol))
            if is_overridden
            else for_others
        )
        own[symbol] = change
        if pool := config.pool_of(symbol):
            of_pools[pool] = MetaChange(*map(max, change, of_pools.get(pool, change)))
    return {symbol: of_pools.get(config.pool_of(symbol), change) for symbol, change in own.items()}


def _meta_change(before: Settings, now: Settings) -> MetaChange:
    changed = dict(_changed_keys(before, now, CHANGEABLE)).keys()
    return MetaChange(
        model=not changed.isdisjoint({"meta.model", "meta.seed"}),
        costs=not changed.isdisjoint({"meta.cost_bps", "fills.kind", "fills.latency"}),
    )


def _differences(
    config: Config, stored: Config, symbols: list[str], sections: Iterable[str]
) -> dict[str, str]:
    found = dict(_changed_keys(stored, config, sections))
    for symbol in symbols:
        if symbol in config.symbols or symbol in stored.symbols:
            for key, change in _changed_keys(stored.for_symbol(symbol), config.for_symbol(symbol), sections):
                if found.get(key) != change:
                    found[f"symbols.{symbol}.{key}"] = change
    return found


def _changed_keys(before: Settings, now: Settings, sections: Iterable[str]) -> Iterator[tuple[str, str]]:
    for section in sections:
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


def _membership(config: Config, symbol: str) -> tuple[str, frozenset[str], object, bool] | None:
    if not config.is_grouped(symbol):
        return None
    group = config.groups[name := config.group_of(symbol)]
    return name, frozenset(group.symbols), parse_span(group.interval), group.pool
