"""`firsttouch compare`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from firsttouch.cli.options import SAMPLE_NOTE, Adjustments, Assignments, ConfigFile, Quotes, TicksOrSample
from firsttouch.cli.read_options import with_read_options
from firsttouch.terminal import printable


@with_read_options
def compare(
    read_options: dict[str, Any],
    inputs: TicksOrSample = None,
    quotes: Quotes = None,
    adjustments: Adjustments = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write compare.html and suggested.toml here.")
    ] = None,
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    keep_bars: Annotated[
        bool, typer.Option("--keep-bars", help="Use the config's bars, and compare only the rest.")
    ] = False,
    max_ticks: Annotated[
        int, typer.Option(metavar="N", min=1, help="Use the first N ticks, which are held in memory.")
    ] = 20_000_000,
    max_symbols: Annotated[
        int, typer.Option(metavar="N", min=1, max=500, help="Use the N busiest symbols.")
    ] = 10,
) -> None:
    """Compare bar kinds, ways to label and fractional orders, and suggest a config."""
    from firsttouch.report import require_extra

    require_extra()
    from firsttouch.compare import output
    from firsttouch.compare.study import study
    from firsttouch.compare.trials import TicksInMemory
    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.replay.config_choice import fit_to_input
    from firsttouch.connectors.sources import ReadOptions, open_ticks
    from firsttouch.replay_data import SAMPLE

    options = ReadOptions.of(**read_options)
    config = load_config(config_file, assignments)
    if out:
        output.require_writable(out)
    stream = open_ticks(
        inputs or (None if quotes else SAMPLE),
        options,
        config,
        quotes=quotes or None,
        adjustments=adjustments or None,
    )
    chosen, config = fit_to_input(stream).notes, stream.config
    ticks = TicksInMemory(stream, config, max_ticks, max_symbols)
    ticks.notes += [*chosen, *stream.warnings, *stream.assumptions[:10]]
    if not inputs and not quotes:
        ticks.notes.append(SAMPLE_NOTE.replace("\n", " "))
    found = study(ticks, config, keep_bars=keep_bars or options.from_bars, on_stage=_announce)

    print(output.terminal_text(found), end="\n\n")
    if out is None:
        print("Add --out DIR to get the page and the suggested config.")
        return
    output.write(found, config, out)
    print(printable(f"The suggested config is {out / output.SUGGESTION}."))
    print(printable(f"Open the comparison in a browser: {(out / output.PAGE).resolve()}"))


def _announce(stage: str) -> None:
    if sys.stderr.isatty():
        print(f"firsttouch: comparing {stage}", file=sys.stderr, flush=True)
