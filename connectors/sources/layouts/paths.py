"""The symbol and the day that a file's path gives, for rows that carry none."""

import datetime as dt
import re
from contextlib import suppress

from firsttouch.connectors.sources.layouts.layout import Layout
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH

UNNAMED = "UNNAMED"

TABLE_ENDINGS = "csv|tsv|psv|txt|dat|jsonl?|ndjson|parquet|pq|arrows?|feather|ipc"
COMPRESSION_ENDINGS = "gz|zstd?|bz2|xz|zip|tar|tgz|txz|tbz2"

_EXTENSIONS = re.compile(rf"(?i)(\.({TABLE_ENDINGS}|snappy|{COMPRESSION_ENDINGS}))+$")
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)(?!\d)")
_PERIOD = re.compile(
    r"(?i)(?<!\d)(19|20)\d\d[-_.]?[01]\d([-_.]?[0-3]\d([-_T]?\d\d){0,3})?(?![\dCP]\d)"
    r"|(?<![^-_. ])(199\d|20[0-3]\d|(day|part|chunk|week|month)[-_ ]?\d+(-[\da-f]{4,})*)(?![^-_. ])"
)
_FILLER = re.compile(r"(?i)(?<![^-_. ])(agg)?(trades?|ticks?|tickdata|data|quotes?|n?bbo)(?![^-_. ])")
_TICKER = re.compile(r"[A-Z0-9][A-Z0-9._-]*")


def day_of(path: str, layout: Layout) -> dt.date | None:
    for text in (_declared(path, layout, "date") or "", *reversed(path.split("/")[-2:])):
        if len(days := _DATE.findall(text)) == 1:
            with suppress(ValueError):
                return dt.date(*map(int, days[0]))
    return None


def symbol_of(path: str, layout: Layout, *, is_only_file: bool) -> str:
    """The symbol in a path, without any date, so that every day's file gives the same one.

    ES_2024-01-02.csv, ES/2024-01-02.csv and symbol=ES/part-0.parquet all give ES. Among several files,
    trades.csv is named after its folder.
    """
    *folders, name = path.split("/")
    if declared := _declared(path, layout, "symbol"):
        expiry = _declared(path, layout, "expiry")
        return _fit(f"{declared}_{expiry}".upper() if expiry else declared.upper())
    for folder in reversed(folders):
        if partition := re.fullmatch(r"(?i)(symbol|ticker|sym)=(.+)", folder):
            return _fit(partition[2])
    stem = _EXTENSIONS.sub("", name)
    if own := _without_period(stem):
        return _fit(own)
    if (
        is_only_file
        and stem
        and not _PERIOD.search(stem)
        and not (folders and _TICKER.fullmatch(folders[-1]))
    ):
        return _fit(stem)
    named = (
        _without_period(_EXTENSIONS.sub("", folder)) for folder in reversed(folders) if "=" not in folder
    )
    return _fit(next((name for name in named if name), UNNAMED))


def length_of(path: str, layout: Layout) -> str | None:
    """The length of its candles, where the vendor's folders give it."""
    word = _declared(path, layout, "length")
    return word and ("1d" if word == "daily" else f"1{word.lower()}")


def looks_like_ticker(name: str) -> bool:
    return name != UNNAMED and bool(_TICKER.fullmatch(name))


def _declared(path: str, layout: Layout, group: str) -> str | None:
    matches = (re.search(pattern, path) for pattern in layout.paths)
    return next((match.groupdict().get(group) for match in matches if match), None)


def _without_period(name: str) -> str:
    pieces = [piece.strip("-_. ") for piece in _FILLER.sub("/", _PERIOD.sub("/", name)).split("/")]
    pieces = [piece for piece in pieces if piece and not _is_day_or_month(piece)]
    tickers = [piece for piece in pieces if _TICKER.fullmatch(piece) and not piece.isdigit()]
    return tickers[0] if len(tickers) == 1 else "_".join(pieces)


def _is_day_or_month(name: str) -> bool:
    return name.isdigit() and len(name) <= 2


def _fit(name: str) -> str:
    return name.encode(errors="replace").decode()[:MAX_SYMBOL_LENGTH].strip() or UNNAMED
