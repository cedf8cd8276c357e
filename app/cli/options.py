"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML config.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change one setting. May be repeated."),
]
TicksOrSample = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE|DIR", help="Ticks. With none, the bundled synthetic sample."),
]
Quotes = Annotated[
    list[str] | None,
    typer.Option(
        "--quotes", metavar="FILE|DIR", help="Bids and asks for the fills. May be repeated, or a quoted glob."
    ),
]
Adjustments = Annotated[
    list[str] | None,
    typer.Option(
        "--adjustments",
        metavar="FILE|DIR",
        help="Splits, dividends and rolls: ts, symbol, and new price / old as ratio.",
    ),
]
Events = Annotated[
    list[str] | None,
    typer.Option(
        "--events",
        metavar="FILE|DIR",
        help="Your own times to label: ts, and symbol, side, target, end or id.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace tables in --out that would otherwise be protected.")
]

SAMPLE_NOTE = (
    "No file given, so this is the bundled sample: synthetic ticks, with an edge planted in AURUM.\n"
    "The other symbols are noise. No real market is this easy."
)
