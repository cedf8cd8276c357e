"""Which configs can share one reading of the input. A few settings decide how it is read."""

from collections.abc import Hashable, Sequence

from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import DAY, parse_duration, parse_span
from firsttouch.engine.config.settings import Settings


def shared_readings(configs: Sequence[Config], *, has_events: bool) -> list[list[int]]:
    """The positions of the configs that read the input alike."""
    found: dict[Hashable, list[int]] = {}
    for position, config in enumerate(configs):
        found.setdefault(_reading(config, has_events=has_events), []).append(position)
    return list(found.values())


def _reading(config: Config, *, has_events: bool) -> Hashable:
    def of_symbol(settings: Settings) -> Hashable:
        # Sizes in contracts are converted unless the config does it, and a session places whatever is dated.
        ticks, ends = settings.ticks, has_events and _ends_of_dated_events(settings)
        return ticks.inverse, ticks.multiplier != 1, settings.session.market, ends

    general, own = of_symbol(config), {name: of_symbol(config.for_symbol(name)) for name in config.symbols}
    return (
        parse_duration(config.ticks.max_lateness),
        frozenset(own_columns(config)),
        frozenset((name, frozenset(group.symbols)) for name, group in config.groups.items()),
        general,
        frozenset((name, one) for name, one in own.items() if one != general),
    )


def _ends_of_dated_events(settings: Settings) -> Hashable:
    """What `GivenEvents` sets them by. A path that is not given is the input's to choose."""
    barriers = settings.barriers
    horizon = barriers.horizon if parse_span(barriers.horizon).ns >= DAY else None
    return horizon, barriers.path, "path" in barriers.model_fields_set
