"""Which configs can share one reading of the input. A few settings decide how it is read."""

from collections.abc import Hashable, Sequence

from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.config.settings import Settings


def shared_readings(configs: Sequence[Config], *, has_adjustments: bool) -> list[list[int]]:
    """The positions of the configs that read the input alike."""
    found: dict[Hashable, list[int]] = {}
    for position, config in enumerate(configs):
        found.setdefault(_reading(config, has_adjustments=has_adjustments), []).append(position)
    return list(found.values())


def _reading(config: Config, *, has_adjustments: bool) -> Hashable:
    def of_symbol(settings: Settings) -> Hashable:
        # Sizes in contracts are converted unless the config does it, and a session places dated adjustments.
        return settings.ticks.inverse, settings.ticks.multiplier != 1, has_adjustments and settings.session

    general, own = of_symbol(config), {name: of_symbol(config.for_symbol(name)) for name in config.symbols}
    return (
        parse_duration(config.ticks.max_lateness),
        frozenset(own_columns(config)),
        frozenset((name, frozenset(group.symbols)) for name, group in config.groups.items()),
        general,
        frozenset((name, one) for name, one in own.items() if one != general),
    )
