"""The progress bar of the commands that read ticks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130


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
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1, rows=0)
        yield lambda share, rows: bar.update(task, completed=share, rows=rows)
