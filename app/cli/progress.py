"""The progress bar of the commands that read ticks."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130
REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, int], None]]:
    if not sys.stderr.isatty():
        yield lambda share, rows: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns: list[Any] = [
        title,
        BarColumn(),
        TaskProgressColumn(),
        "{task.fields[rows]:,} rows",
        TimeRemainingColumn(),
    ]
    # Without a thread to refresh it, workers can be forked.
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False
    )
    task, drawn_at = bar.add_task("", total=1, rows=0), 0.0

    def show(share: float, rows: int) -> None:
        nonlocal drawn_at
        if time.monotonic() > drawn_at + REDRAW_SECONDS:
            bar.update(task, completed=share, rows=rows, refresh=True)
            drawn_at = time.monotonic()

    with bar:
        yield show
