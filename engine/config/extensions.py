"""The user's own model, primary and features: passed from Python, or named in the config."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.settings import BUILT_IN_MODELS, BUILT_IN_PRIMARIES, FROM_PYTHON
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.operators.compiled import Records


class Event(NamedTuple):
    """What your own primary or feature is shown. All of it was known when the event's bar closed.

    `bars` is a structured array of the latest bars, oldest first and the event's own last, with the fields
    ts, open, high, low, close, volume, buy_volume and log_close. A primary sees your features in `features`.
    """

    symbol: str
    target: float
    volatility: float
    bars: Records
    features: dict[str, float]


OwnPrimary = Callable[[Event], int | tuple[int, float]]
OwnFeature = Callable[[Event], float]


class Resolved(NamedTuple):
    """Objects by config key and value, such as ("meta.model", "mine:model")."""

    objects: dict[tuple[str, str], Any]
    may_unpickle: Callable[[str], bool]


@dataclass(frozen=True)
class Extensions:
    model: Any = None
    primary: OwnPrimary | None = None
    features: Mapping[str, OwnFeature] | None = None
    allow_pickle: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.features or {}, Mapping):
            raise ConfigError(
                'features: expected a dict of names and functions, such as {"range": bar_range}'
            )

    def declared_in(self, config: Config) -> Config:
        """The config with "python" for each of these objects, so that a snapshot knows that it needs them."""
        changes = [
            f"features.custom.{name}={FROM_PYTHON}"
            for name in self.features or {}
            if name not in config.features.custom
        ]
        if self.model is not None and config.meta.model in BUILT_IN_MODELS:
            changes.append(f"meta.model={FROM_PYTHON}")
        if self.primary is not None and config.primary.kind in BUILT_IN_PRIMARIES:
            changes.append(f"primary.kind={FROM_PYTHON}")
        return config.with_assignments(changes) if changes else config

    def resolve(self, config: Config, config_is_callers: bool) -> Resolved:
        """Finds every object that the config needs.

        A config that came out of a snapshot is not trusted to name code to import, or to allow pickle.
        """
        passed = {"meta.model": self.model, "primary.kind": self.primary}
        passed |= {f"features.custom.{name}": feature for name, feature in (self.features or {}).items()}
        for_all = own_objects(config, None)
        objects = {}
        for key, name in {pair for symbol in (None, *config.symbols) for pair in own_objects(config, symbol)}:
            if passed.get(key) is not None and (name == FROM_PYTHON or (key, name) in for_all):
                found = passed[key]
            elif name != FROM_PYTHON and config_is_callers:
                found = _imported(key, name)
            else:
                keyword = {"meta.model": "model", "primary.kind": "primary"}.get(key, "features")
                way = "" if name == FROM_PYTHON else ", or pass the config, since a snapshot imports nothing"
                raise ConfigError(f'{key} is "{name}": pass that object from Python as {keyword}={way}')
            if key != "meta.model" and not callable(found):
                raise ConfigError(f"{key}: expected a function of an event, not {type(found).__name__}")
            objects[key, name] = found
        return Resolved(
            objects,
            lambda symbol: (
                self.allow_pickle or (config_is_callers and config.for_symbol(symbol).meta.allow_pickle)
            ),
        )


def own_objects(config: Config, symbol: str | None) -> list[tuple[str, str]]:
    """The config keys and values that name the user's own code, for one symbol or for all the others."""
    settings = config if symbol is None else config.for_symbol(symbol)
    named = [(f"features.custom.{name}", source) for name, source in settings.features.custom.items()]
    if settings.meta.model not in BUILT_IN_MODELS:
        named.append(("meta.model", settings.meta.model))
    if settings.primary.kind not in BUILT_IN_PRIMARIES:
        named.append(("primary.kind", settings.primary.kind))
    return named


def _imported(key: str, name: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:
        raise ConfigError(f'{key}: cannot import "{name}": {type(error).__name__}: {error}') from error
