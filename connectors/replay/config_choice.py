"""Which config a replay runs with, given the user's, the state's, and what the input implies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from firsttouch.connectors.config_file import ConfigSource, load_config
from firsttouch.connectors.sources import ReadOptions, TickStream
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.written_keys import own_columns
from firsttouch.connectors.storage.state import ReplayState
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import without_imports_or_pickle
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import ConfigError

Implied = dict[str, dict[str, Any]]
"""Settings, by section, that the user need not give. A state adds its own to a config given again."""

_OF_CANDLES: Implied = {"ticks": {"spike_filter": False}, "bars": {"kind": "tick", "threshold": 1}}
_OF_CLOSES: Implied = {"barriers": {"path": "closes"}, "fills": {"kind": "print"}}
_NAMES_LISTED = 8


class Choice(NamedTuple):
    """What the input of a new replay implies, and the sentences that say so."""

    implied: Implied
    notes: list[str]


def fit_to_input(stream: TickStream) -> Choice:
    """Gives the stream's config the settings that its candles, events or lone quotes call for."""
    given, implied, notes = stream.config, Implied(), []
    if candles := stream.candles:
        implied |= _OF_CANDLES
        if all(start.has_closes_alone for start in candles):
            implied |= _OF_CLOSES
            notes.append(
                'The prices are closes alone, so barriers.path defaults to "closes", fills.kind to "print".'
            )
    if stream.has_events:
        implied["events"] = {"kind": "given"}
        columns = stream.events.own_columns if stream.events else []
        implied |= {"features": {"columns": columns}} if columns else {}
        features = f" Their columns {_listed(columns)} are features (features.columns)." * bool(columns)
        notes.append(f'Your own events are labelled (events.kind = "given").{features}')
    if given.ticks.price != "mid" and stream.has_only_quotes:
        implied["ticks"] = {**implied.get("ticks", {}), "price": "mid"}
        notes.append(
            'The input has only quotes, so each is a tick of size 1 at its mid (ticks.price = "mid").'
        )
    stream.require_columns(own_columns(given))
    stream.config = with_implied(given, implied)
    return Choice(implied, notes)


def continuing_config(
    source: ConfigSource, assignments: Sequence[str], options: ReadOptions, state: ReplayState
) -> Config | None:
    """The config to go on from a state with, or None for its own."""
    if source is None:
        if not assignments:
            return None
        # Only the user may name code to import or allow pickle. A state file may not.
        source = without_imports_or_pickle(Engine.stored_config(state.snapshot))
    return with_implied(load_config(source, assignments), implied_by(state, options))


def implied_by(state: ReplayState, options: ReadOptions) -> Implied:
    """A state from before they were kept had only those of --from-bars."""
    implied = state.implied if state.implied is not None else _OF_CANDLES if options.from_bars else {}
    # The state's own fills stand, and may have been changed since.
    return {section: settings for section, settings in implied.items() if section != "fills"}


def check_events_fit(stream: TickStream) -> list[str]:
    """For a stream that continues a state, whose settings stand. Returns what to say."""
    if not stream.events:
        return []
    config = stream.config
    if all(one.events.kind != "given" for one in (config, *map(config.for_symbol, config.symbols))):
        raise ConfigError(
            stream.worded(
                f'--events: the state finds its own events (events.kind = "{config.events.kind}"); '
                "to label yours, start a new --state"
            )
        )
    if new := [name for name in stream.events.own_columns if name not in own_columns(config)]:
        return [f"The events' columns {_listed(new)} were left out, since the state began without them."]
    return []


def with_implied(config: Config, implied: Mapping[str, Mapping[str, Any]]) -> Config:
    """The user's own settings come first, but for those without which the input would be of no use."""
    if not implied:
        return config
    values = config.model_dump(mode="json", exclude={"symbols"}, exclude_unset=True)
    values["symbols"] = config.to_dict()["symbols"]
    for section, settings in implied.items():
        # The keys of `bars` only make sense together.
        if section == "bars" and values.get("bars"):
            continue
        for key, value in settings.items():
            overrides = [one[section] for one in values["symbols"].values() if key in one.get(section, {})]
            own = values.setdefault(section, {})
            if (section, key) == ("features", "columns"):
                for one in (own, *overrides):
                    one[key] = list(dict.fromkeys([*one.get(key, ()), *value]))
            elif (section, key) in (("events", "kind"), ("ticks", "price")) or key not in own:
                own[key] = value
    return Config.from_dict(values)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + " and more" * (len(names) > _NAMES_LISTED)
