"""Gives the engine, which reads no file, the fitted models that a config names or that the user passed."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from firsttouch.connectors.fitted.convert import to_plain
from firsttouch.connectors.fitted.original import Original, is_batch_classifier
from firsttouch.connectors.fitted.parts import Unsupported
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions, fitted_settings
from firsttouch.engine.config.model_names import FILE, digest_in, path_in
from firsttouch.engine.errors import ConfigError
from firsttouch.engine.models.fitted import FittedModel
from firsttouch.engine.models.fitted_format import MAX_BYTES

log = logging.getLogger("firsttouch")


def as_meta_model(model: Any) -> Any:
    """A fitted classifier as plain data, or if it has no such form, wrapped. Anything else stays as it is."""
    if isinstance(model, str | Path):
        raise ConfigError(f'model: takes an object. Name a model in the config, as meta.model = "{FILE}PATH"')
    if not is_batch_classifier(model):
        return model
    original = Original(model)
    try:
        return to_plain(original)
    except Unsupported:
        return original


def with_model_files(
    config: Config, extensions: Extensions, stored: Callable[[], Config] | None = None
) -> tuple[Config, Extensions]:
    """Reads each "file:PATH". The config then names it with its digest, and the extensions hold it.

    `stored` gives the config of the state that the run goes on from. Its models need no file.
    """
    if not (settings := fitted_settings(config)):
        return config, extensions
    held = fitted_settings(stored()) if stored else set()
    values, models = config.model_dump(exclude_unset=True), dict(extensions.fitted)
    # A model that was passed from Python replaces the one for all symbols.
    sections = [*([values] if extensions.model is None else []), *values.get("symbols", {}).values()]
    metas = [section["meta"] for section in sections if section.get("meta", {}).get("model") in settings]
    named = {setting: _load(setting, held, models) for setting in sorted({meta["model"] for meta in metas})}
    for meta in metas:
        meta["model"] = named[meta["model"]]
    return Config.from_dict(values), replace(extensions, fitted=models)


def _load(setting: str, held: set[str], models: dict[str, FittedModel]) -> str:
    """Adds the model to `models` unless the state holds it, and returns the setting with its digest."""
    digest, written = digest_in(setting), path_in(setting)
    if written is None or (digest and digest in {*models, *map(digest_in, held)}):
        return setting
    try:
        model = read_model(Path(written).expanduser())
    except FileNotFoundError:
        same_path = [other for other in held if path_in(other) == written]
        if digest or len(same_path) != 1:
            raise ConfigError(f"meta.model: {written}: no such file") from None
        log.warning("%s: no such file; going on with the stored model that came from it", written)
        return same_path[0]
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"meta.model: {written}: {getattr(error, 'strerror', None) or error}") from None
    if digest not in (None, model.digest):
        raise ConfigError(
            f"meta.model: {written} now holds the model {model.digest}, not {digest}. "
            f'To use that, write "{FILE}{written}"'
        )
    models[model.digest] = model
    return f"{FILE}{written}@{model.digest}"


def read_model(path: Path) -> FittedModel:
    # Opening a pipe would wait for ever.
    if path.exists() and not path.is_file():
        raise ValueError("not a file")
    with path.open("rb") as file:
        return FittedModel(file.read(MAX_BYTES + 1))
