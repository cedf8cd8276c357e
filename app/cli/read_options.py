"""The flags that say how ticks are written, for every command that reads them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption


def _flag(name: str, kind: Any, metavar: str | None, help: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=help)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, option],
    )


_FLAGS = [
    _flag("source", str, "NAME", "The vendor, where it is not recognised: {sources}."),
    _flag(
        "symbol", str, "NAME", "The symbol of ticks that carry none. If they do carry one, keep only this."
    ),
    _flag(
        "columns",
        list[str],
        "ROLE=COLUMN,...",
        "Columns by name or by position from 1, such as ts=Time,price=Last,size=4. The roles are "
        "{roles}; side=none ignores a column.",
    ),
    _flag("quote_columns", list[str], "ROLE=COLUMN,...", "The same for --quotes, such as ts=1,bid=2,ask=3."),
    _flag(
        "where",
        list[str],
        "COLUMN=VALUE,...",
        "Keep only rows with one of these values, as in type=4,5. With != they are dropped. May be repeated.",
    ),
    _flag("time_unit", str, "s|ms|us|ns", "The unit of times that are numbers."),
    _flag("time_format", str, "FORMAT", "The strptime format of times that are text."),
    _flag("date_order", str, "dmy|mdy|ymd", "How to read a date such as 01/02/2024."),
    _flag("date", str, "YYYY-MM-DD", "The day, where rows hold only a time of day."),
    _flag("tz", str, "ZONE", "The zone of times that state none, such as America/New_York. Default: UTC."),
    _flag("night_session", str, "HH:MM", "Rows from this time of day on carry the next trading day's date."),
    _flag("price_scale", float, "N", "Prices are stored times N, such as 10000."),
    _flag("quote_price_scale", float, "N", "The same for --quotes, where theirs differs."),
    _flag("side_means", str, "aggressor|maker", "Whose side the side column gives."),
    _flag(
        "side_values", str, "BUY,SELL", "The side column's two values, such as 1,2, then any neutral ones."
    ),
    _flag("delimiter", str, "CHAR", "The character between fields."),
    _flag("decimal", str, ".|,", "The decimal mark."),
    _flag("encoding", str, "NAME", "The encoding of text files. Default: UTF-8."),
    _flag("keep_flagged", bool, None, "Keep prints that are cancelled, suspicious or may not set a price."),
    _flag("from_bars", bool, None, "The rows are candles (OHLC bars), or closes alone."),
    _flag(
        "bar_stamp", str, "open|close", "What a candle's time is. Default: its open; for closes alone, close."
    ),
    _flag(
        "bar_length",
        str,
        "LENGTH",
        "A candle's length, such as 5min, 1d or 1mo. Default for files: what the stamps show.",
    ),
    _flag(
        "unadjusted",
        bool,
        None,
        "Take no splits, dividends or rolls from the prices' columns or factor files.",
    ),
    _flag("sort", bool, None, "Sort each file by time, in memory."),
    _flag("max_bad_share", float, "SHARE", "Fail past this share of unreadable rows. Default: 0.05."),
]
_ONLY_FOR_FILES = (
    "quote_columns",
    "quote_price_scale",
    "night_session",
    "delimiter",
    "encoding",
    "from_bars",
    "unadjusted",
    "sort",
    "max_bad_share",
)


class ReadingCommand(TyperCommand):
    """A command with these flags. Its help lists the declared vendors and roles.

    They are looked up only when that help is shown, since it takes numpy, which is slow to import.
    """

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from firsttouch.connectors.sources.layouts.layout import ROLES
        from firsttouch.connectors.sources.options import SOURCES

        for flag in self.params:
            if isinstance(flag, TyperOption) and flag.help and flag.name in ("source", "columns"):
                flag.help = flag.help.format(sources=", ".join(SOURCES), roles=", ".join(ROLES))
        super().format_help(ctx, formatter)


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags to a `ReadingCommand`, which gets those that were given as `read_options`."""
    return _with_flags(command, _FLAGS)


def with_message_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same for a command that reads only messages."""
    return _with_flags(command, [flag for flag in _FLAGS if flag.name not in _ONLY_FOR_FILES])


def _with_flags(command: Callable[..., None], flags: list[inspect.Parameter]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {flag.name: arguments.pop(flag.name) for flag in flags}
        given = {name: value for name, value in values.items() if value is not None and value is not False}
        command(**arguments, read_options=given)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter for name, parameter in own.items() if name != "read_options"] + flags
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
