"""The `firsttouch` command."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated, NoReturn

import typer

from firsttouch import __version__
from firsttouch.cli.change import change
from firsttouch.cli.compare import compare
from firsttouch.cli.config import config
from firsttouch.cli.export import export
from firsttouch.cli.feed import feed
from firsttouch.cli.publish import publish
from firsttouch.cli.read_options import ReadingCommand
from firsttouch.cli.replay import replay
from firsttouch.cli.report import report
from firsttouch.cli.run import run
from firsttouch.cli.sweep import sweep
from firsttouch.cli.tail import tail
from firsttouch.engine.errors import FirsttouchError
from firsttouch.terminal import printable_lines

app = typer.Typer(
    help="Turn trade ticks into bars, signals and first-touch labels, from files or from Kafka.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=ReadingCommand)(replay)
app.command(cls=ReadingCommand)(publish)
app.command()(feed)
app.command(cls=ReadingCommand)(run)
app.command()(change)
app.command()(tail)
app.command()(export)
app.command()(report)
app.command(cls=ReadingCommand)(compare)
app.command(cls=ReadingCommand)(sweep)
app.command()(config)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"firsttouch {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    # For "module:name" in a config. Last, so that a stray numpy.py cannot stand in for a library.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


class _StderrLog(logging.Handler):
    """Prints log records to stderr, with users' text made safe for a terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar takes over sys.stderr to print above itself.
        print(f"firsttouch: {printable_lines(self.format(record))}", file=sys.stderr, flush=True)


def main() -> None:
    # At the default thresholds, garbage collection during imports and at exit takes a third of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape characters that the terminal's encoding lacks, instead of failing on them.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("firsttouch")
    log.addHandler(_StderrLog())
    log.setLevel(logging.INFO)
    try:
        app()
    except FirsttouchError as error:
        _fail(str(error))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause)
    except MemoryError:
        _fail("out of memory")


def _fail(message: str) -> NoReturn:
    print(f"firsttouch: {printable_lines(message)}", file=sys.stderr)
    sys.exit(1)
