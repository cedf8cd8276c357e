"""`firsttouch tail`."""

import base64
import json
import math
import os
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from firsttouch.cli.kafka_options import AppName, choice, with_cluster
from firsttouch.terminal import printable

# What fits a terminal.
_COLUMNS = {
    "bars": "ts symbol open high low close volume ticks",
    "signals": "signal_ts symbol side entry_price profit_price stop_price probability bet_size",
    "labels": "resolved_ts symbol side entry_price exit_price barrier ret net_ret probability",
    "positions": "ts symbol position",
    "rejects": "partition offset symbol reason detail",
}
_TEXT_WIDTHS = {"symbol": 10, "barrier": 11, "reason": 18, "detail": 0}
_TIME_WIDTH = 23
_NUMBER_FORMATS = {"ret": "+.3%", "net_ret": "+.3%", "probability": ".3f", "bet_size": ".2f"}


@with_cluster
def tail(
    cluster: Any,
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="bars, signals, labels, positions or rejects.")
    ],
    app: AppName = "firsttouch",
    last: Annotated[
        int, typer.Option("--last", "-n", min=0, metavar="N", help="Begin with N earlier rows.")
    ] = 10,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with all earlier rows.")] = False,
    until_end: Annotated[bool, typer.Option("--until-end", help="Stop instead of waiting for more.")] = False,
    symbol: Annotated[str | None, typer.Option(metavar="NAME", help="Only this symbol.")] = None,
    as_json: Annotated[
        bool | None,
        typer.Option(
            "--json/--table", help="Whole rows, or the main columns. Default: a table in a terminal."
        ),
    ] = None,
) -> None:
    """Print a live table's rows as they are committed."""
    from firsttouch.connectors.kafka.apps.app import find_app
    from firsttouch.connectors.kafka.apps.topics import AppTopics
    from firsttouch.connectors.kafka.client import tasks
    from firsttouch.connectors.kafka.tail import tail

    table = choice("TABLE", table.removeprefix(f"{app}."), tuple(_COLUMNS))
    columns = _COLUMNS[table].split()
    as_table = sys.stdout.isatty() if as_json is None else not as_json

    def show(rows: list[dict[str, Any]]) -> None:
        for row in rows:
            print(_line({name: _cell(name, row.get(name)) for name in columns}) if as_table else _json(row))
        sys.stdout.flush()

    async def follow() -> None:
        found = await find_app(cluster, AppTopics(app))
        if as_table:
            print(_line({name: name for name in columns}), flush=True)
        earlier = None if from_start else last
        await tail(found, table, show, last=earlier, follow=not until_end, symbol=symbol)

    try:
        tasks.run(follow())
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        # As after `| head`. Python would complain once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _line(cells: dict[str, str]) -> str:
    def padded(name: str) -> str:
        if name in _TEXT_WIDTHS or name.endswith("ts"):
            return cells[name].ljust(_TEXT_WIDTHS.get(name, _TIME_WIDTH))
        return cells[name].rjust(5 if name in ("side", "ticks") else max(len(name), 10))

    return "  ".join(map(padded, cells)).rstrip()


def _cell(name: str, value: Any) -> str:
    if value is None or value != value:
        return "-"
    if name.endswith("ts"):
        moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=value // 1000)
        return f"{moment:%Y-%m-%d %H:%M:%S.%f}"[:_TIME_WIDTH]
    if isinstance(value, float):
        return format(value, _NUMBER_FORMATS.get(name, ".8g"))
    return printable(str(value))


def _json(row: dict[str, Any]) -> str:
    """As `run --out-format json` writes it, but in ASCII, which cannot act on a terminal."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else json.dumps(value)
        return value

    return json.dumps({name: plain(value) for name, value in row.items()})
