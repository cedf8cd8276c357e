"""Loads a config from a dict or a TOML file, and applies `--set` assignments."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from firsttouch.engine.config.config import Config, assign
from firsttouch.engine.errors import ConfigError

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None

MAX_CONFIG_BYTES = 16 * 2**20


def load_config(source: ConfigSource = None, assignments: Iterable[str] | None = None) -> Config:
    """None, a nested dict, a TOML file or a Config, with each "section.key=value" applied on top."""
    if isinstance(source, Config) and not assignments:
        return source
    return Config.from_dict(config_values(source, assignments))


def config_values(source: ConfigSource = None, assignments: Iterable[str] | None = None) -> dict[str, Any]:
    """The same as plain data that is not checked yet."""
    if isinstance(source, Config):
        source = source.given()
    elif isinstance(source, str | os.PathLike):
        source = _read_toml(Path(source))
    elif source is not None and not isinstance(source, Mapping):
        raise ConfigError(f"a config is a dict, a TOML path or an ft.Config, not {type(source).__name__}")
    for key in source or ():
        if "." in str(key):
            section, _, rest = str(key).partition(".")
            raise ConfigError(
                f"{key}: a key goes inside its section, as in {{{section!r}: {{{rest!r}: ...}}}}"
            )
    return assign(source or {}, assignments or ())


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
        if len(text) > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path}: a config may be at most {MAX_CONFIG_BYTES // 2**20} MB")
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except ConfigError:
        raise
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
