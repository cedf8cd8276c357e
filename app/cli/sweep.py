"""`firsttouch sweep`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from firsttouch.cli.options import (
    SAMPLE_NOTE,
    Adjustments,
    Assignments,
    ConfigFile,
    Events,
    Quotes,
    Scheduler,
    TicksOrSample,
)
from firsttouch.cli.progress import INTERRUPTED, progress_bar
from firsttouch.cli.read_options import with_read_options
from firsttouch.engine.errors import ConfigError
from firsttouch.terminal import printable


@with_read_options
def sweep(
    read_options: dict[str, Any],
    inputs: TicksOrSample = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="SECTION.KEY=A,B", help="A setting and the values to try. May be repeated."),
    ] = None,
    quotes: Quotes = None,
    adjustments: Adjustments = None,
    events: Events = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write sweep.csv, sweep.html and best.toml here.")
    ] = None,
    keep_labels: Annotated[
        bool, typer.Option("--keep-labels", help="Also write each row's labels in --out.")
    ] = False,
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    curve: Annotated[
        str | None,
        typer.Option(
            metavar="primary|model",
            help="Whose equity to rank. Default: the model's if a meta or features key is swept.",
        ),
    ] = None,
    period: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The period of returns. Default: the longest of which there are 30."
        ),
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Share the combinations among N processes.")] = 1,
    scheduler: Scheduler = None,
    max_rejected_share: Annotated[
        float, typer.Option(metavar="SHARE", help="Fail past this share of rejected ticks.")
    ] = 0.2,
) -> None:
    """Try every combination of some settings, and say whether the best is luck."""
    if not grid:
        raise ConfigError("a sweep needs --grid KEY=A,B, such as --grid barriers.profit_take=1,2")
    if keep_labels and out is None:
        raise ConfigError("--keep-labels needs --out DIR, the folder for them")
    try:
        from firsttouch.connectors.replay.request import ReplayRequest
        from firsttouch.connectors.sources import ReadOptions
        from firsttouch.replay_data import SAMPLE
        from firsttouch.sweeps import output, text
        from firsttouch.sweeps.grid import parse_grid
        from firsttouch.sweeps.run import Sweep, SweepRequest

        replay = ReplayRequest(
            ticks=inputs or (None if quotes or events else SAMPLE),
            quotes=quotes or None,
            adjustments=adjustments or None,
            events=events or None,
            options=ReadOptions.of(**read_options),
            config=config_file,
            assignments=assignments or (),
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            max_rejected_share=max_rejected_share,
        )
        planned = Sweep(
            SweepRequest(
                replay=replay, grid=parse_grid(grid), curve=curve, period=period, keep_labels=keep_labels
            )
        )
        with output.work_folder(out) as work:
            with progress_bar("Sweeping") as show_progress:
                scores = planned.run(work, show_progress)
            if not inputs and not quotes:
                print(SAMPLE_NOTE, end="\n\n")
            print(text.terminal_text(scores), end="\n\n", flush=True)
            if out:
                output.write(scores, out, work if keep_labels else None)
    except KeyboardInterrupt:
        print("firsttouch: interrupted.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None

    if out is None:
        print("Add --out DIR to get the whole table, a heat map and the best config.")
        return
    best = "" if scores.best is None else f", and the best config {out / output.BEST}"
    labels = f" The labels are in {out / output.LABELS}." * keep_labels
    print(printable(f"The table is {out / output.TABLE}{best}.{labels}"))
    print(printable(f"Open the heat map in a browser: {(out / output.PAGE).resolve()}"))
