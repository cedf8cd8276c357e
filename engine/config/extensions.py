"""The user's own model, primary and features: passed from Python, or named in the config."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.model_names import FITTED, digest_in, is_fitted, path_in
from firsttouch.engine.config.settings import BUILT_IN_MODELS, BUILT_IN_PRIMARIES, FROM_PYTHON, Settings
from firsttouch.engine.errors import ConfigError, SnapshotError
from firsttouch.engine.models.fitted import FittedModel
from firsttouch.engine.operators.record import Records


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


class UserObjects(NamedTuple):
    """The user's objects, by config key and value, such as ("meta.model", "mine:model")."""

    objects: dict[tuple[str, str], Any]
    may_unpickle: Callable[[str], bool]


@dataclass(frozen=True)
class Extensions:
    """The user's model, primary and features, where they are passed from Python."""

    model: Any = None
    primary: OwnPrimary | None = None
    features: Mapping[str, OwnFeature] | None = None
    allow_pickle: bool = False
    fitted: Mapping[str, FittedModel] = field(default_factory=dict)
    """The fitted models that a config may name, by digest."""

    def __post_init__(self) -> None:
        if not isinstance(self.features or {}, Mapping):
            raise ConfigError(
                'features: expected a dict of names and functions, such as {"range": bar_range}'
            )

    def _by_key(self) -> dict[str, Any]:
        """The objects that were passed, by the config key that they fill."""
        features = {f"features.custom.{name}": feature for name, feature in (self.features or {}).items()}
        model = None if isinstance(self.model, FittedModel) else self.model
        others = {"meta.model": model, "primary.kind": self.primary}
        return features | {key: value for key, value in others.items() if value is not None}

    def declared_in(self, config: Config) -> Config:
        """The config with "python" for each of these objects, so that a snapshot knows that it needs them.

        A fitted model is named by its digest, since a snapshot holds it.
        """
        named = own_objects(config)
        changes = [f"{key}={FROM_PYTHON}" for key in self._by_key() if key not in named]
        if isinstance(self.model, FittedModel) and digest_in(config.meta.model) != self.model.digest:
            changes.append(f"meta.model={FITTED}{self.model.kind}@{self.model.digest}")
        return config.with_assignments(changes) if changes else config

    def holding(self, stored: Iterable[bytes]) -> Self:
        """A copy that also has the fitted models of a snapshot."""
        try:
            models = {model.digest: model for model in map(FittedModel, stored)}
        except ValueError as error:
            raise SnapshotError(f"the snapshot's fitted model cannot be read: {error}") from None
        return replace(self, fitted={**models, **self.fitted})

    def fitted_for(self, config: Config) -> dict[str, FittedModel]:
        """The fitted models that the config names, by their `meta.model`."""
        passed = {self.model.digest: self.model} if isinstance(self.model, FittedModel) else {}
        found = {}
        for setting in sorted(fitted_settings(config)):
            digest = digest_in(setting) or ""
            if (model := passed.get(digest) or self.fitted.get(digest)) is None:
                way = "name its file in the config" if path_in(setting) else "pass it from Python as model="
                raise ConfigError(f'meta.model is "{setting}", which no state here holds: {way}')
            found[setting] = model
        return found

    def resolve(self, config: Config, config_is_callers: bool) -> UserObjects:
        """Finds every object that the config needs.

        A config that came out of a snapshot is not trusted to name code to import, or to allow pickle.
        """
        passed = self._by_key()
        for_all = own_objects(config).items()
        objects: dict[tuple[str, str], Any] = {
            ("meta.model", setting): model for setting, model in self.fitted_for(config).items()
        }
        for key, name in all_own_objects(config):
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
        return UserObjects(
            objects,
            lambda symbol: (
                self.allow_pickle or (config_is_callers and config.for_symbol(symbol).meta.allow_pickle)
            ),
        )


def own_objects(settings: Settings) -> dict[str, str]:
    """The config keys and values that name the user's own code."""
    named = {f"features.custom.{name}": source for name, source in settings.features.custom.items()}
    if settings.meta.model not in BUILT_IN_MODELS and not is_fitted(settings.meta.model):
        named["meta.model"] = settings.meta.model
    if settings.primary.kind not in BUILT_IN_PRIMARIES:
        named["primary.kind"] = settings.primary.kind
    return named


def all_own_objects(config: Config) -> set[tuple[str, str]]:
    """The config keys and values that name the user's own code, for any symbol."""
    every = (config, *map(config.for_symbol, config.symbols))
    return {pair for settings in every for pair in own_objects(settings).items()}


def fitted_settings(config: Config) -> set[str]:
    """The values of `meta.model` that name a fitted model, for any symbol."""
    every = (config, *map(config.for_symbol, config.symbols))
    return {settings.meta.model for settings in every if is_fitted(settings.meta.model)}


def settings_that_run_code(config: Config) -> frozenset[str]:
    """Each "key=value" that runs the user's code or allows pickle. Stored data may not turn these on."""
    found = {f"{key}={name}" for key, name in all_own_objects(config)}
    if any(one.meta.allow_pickle for one in (config, *map(config.for_symbol, config.symbols))):
        found.add("meta.allow_pickle=true")
    return frozenset(found)


def without_imports_or_pickle(config: Config) -> dict[str, Any]:
    """The config as plain data, less the keys that import code or allow pickle."""
    values = config.to_dict()
    for symbol, sections in [(None, values), *values["symbols"].items()]:
        settings = config if symbol is None else config.for_symbol(symbol)
        imports = [key for key, name in own_objects(settings).items() if name != FROM_PYTHON]
        for key in [*imports, "meta.allow_pickle"]:
            *path, last = key.split(".", 2)
            table = sections
            for part in path:
                table = table.get(part, {})
            table.pop(last, None)
    return values


def _imported(key: str, name: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:
        raise ConfigError(f'{key}: cannot import "{name}": {type(error).__name__}: {error}') from error
