"""What the keys of our own messages are called."""

from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import OWN, ROW_KINDS

COLUMNS_BY_KEY = [
    {kind.written_as.get(column.name, column.name): column for column in kind.columns} for kind in ROW_KINDS
]
"""For each kind of row."""

_OUR_KEYS = {"symbol", "kind", "codes", "schema_version"}.union(*COLUMNS_BY_KEY)


def own_columns(config: Config) -> list[str]:
    """The user's columns that any symbol reads."""
    settings = [config, *map(config.for_symbol, config.symbols)]
    return list(dict.fromkeys(name for one in settings for name in one.features.columns))


def own_key(name: str) -> str:
    """The key of one of the user's columns: its name, with `f_` in front if that is taken.

    >>> own_key("funding"), own_key("volume"), own_key("f_volume")
    ('funding', 'f_volume', 'f_f_volume')
    """
    stem = name
    while stem.startswith(OWN):
        stem = stem.removeprefix(OWN)
    return OWN + name if stem in _OUR_KEYS else name
