"""`firsttouch replay`."""

import shlex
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
    Overwrite,
    Quotes,
    Scheduler,
    TicksOrSample,
)
from firsttouch.cli.progress import INTERRUPTED, progress_bar
from firsttouch.cli.read_options import with_read_options
from firsttouch.cli.report import report
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.terminal import printable


@with_read_options
def replay(
    read_options: dict[str, Any],
    inputs: TicksOrSample = None,
    quotes: Quotes = None,
    adjustments: Adjustments = None,
    events: Events = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the tables and run.json here.")
    ] = None,
    out_format: Annotated[
        str | None, typer.Option(metavar="parquet|csv|jsonl", help="The tables' format. Default: parquet.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Continue from this state, if it exists, and add to the tables."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION", help="Drop a reader option that the state remembers, such as tz, or all."
        ),
    ] = None,
    with_report: Annotated[bool, typer.Option("--report", help="Also write report.html in --out.")] = False,
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Share the files among N processes, by symbol.")] = 1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    max_rejected_share: Annotated[
        float, typer.Option(metavar="SHARE", help="Fail past this share of rejected ticks.")
    ] = 0.2,
) -> None:
    """Turn tick files into bars, signals and labels."""
    if with_report:
        if out is None:
            raise ConfigError("--report needs --out DIR, the folder for the tables and the page")
        from firsttouch.report import require_extra

        require_extra()
    try:
        from firsttouch.connectors.replay.request import ReplayRequest
        from firsttouch.connectors.replay.run import Replay
        from firsttouch.connectors.sources import ReadOptions
        from firsttouch.replay_data import SAMPLE
        from firsttouch.summary import summarise

        request = ReplayRequest(
            ticks=inputs or (None if quotes or events else _sample(SAMPLE, state)),
            quotes=quotes or None,
            adjustments=adjustments or None,
            events=events or None,
            options=ReadOptions.of(**read_options),
            forget=forget or (),
            config=config_file,
            assignments=assignments or (),
            out=out,
            out_format=out_format,
            state=state,
            overwrite=overwrite,
            jobs=jobs,
            scheduler=scheduler,
            max_rejected_share=max_rejected_share,
        )
        with progress_bar("Replaying") as show_progress:
            finished = Replay(request, on_progress=show_progress)
            finished.run()
    except KeyboardInterrupt:
        print("firsttouch: interrupted. Earlier results are whole; run it again to finish.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None

    if not inputs and not quotes:
        print(SAMPLE_NOTE, end="\n\n")
    print(summarise(finished.run_json, finished.config, out), end="\n\n")
    print(printable(_where_it_went(finished.run_json, out, state)), flush=True)
    if out and with_report:
        report(out)
    elif out:
        stale = "The report.html there is of an earlier run. " * (out / "report.html").exists()
        print(printable(f"{stale}To see the results as charts: firsttouch report {shlex.quote(str(out))}"))


def _sample(sample: Path, state: Path | None) -> Path:
    """The sample, unless the state holds real symbols: a nightly job may find no files by mistake."""
    from firsttouch.connectors.storage.state import read_state
    from firsttouch.replay_data.generate import INSTRUMENTS

    sample_symbols = {instrument.symbol for instrument in INSTRUMENTS}
    if state and state.is_file() and not sample_symbols.issuperset(read_state(state).symbols):
        raise InputError(f"no file given, and the synthetic sample does not belong in {state}")
    return sample


def _where_it_went(run: dict[str, Any], out: Path | None, state: Path | None) -> str:
    saved = f" The state is in {state}." if state else ""
    if out is None:
        return f"The tables were not kept: add --out DIR to write them.{saved}"
    if run["this_run"]["kept_earlier_rows"]:
        return f"The tables in {out} are up to date.{saved}"
    if state and run["state"]["runs"] > 1:
        return f"Wrote the tables to {out}. They start with this run's rows, not the state's first.{saved}"
    return f"Wrote bars, signals, labels, open, positions, rejects and run.json to {out}.{saved}"
