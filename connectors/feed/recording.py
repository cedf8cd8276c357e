"""Appends a feed's rows to CSV files that `replay` reads: a folder for each symbol, and a file a day."""

import csv
import io
import json
import mmap
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.rows import Gap, Row, iso_time
from firsttouch.connectors.storage.disk import (
    OutputError,
    ensure_folder,
    explain_os_errors,
    locked,
    sync,
    write_durably,
)

GAPS = "_gaps.jsonl"
"""`replay` passes over a name that starts so."""

# The kind comes last, so that a line which is cut short cannot be read as other numbers.
_HEADER = b"ts,symbol,price,size,side,bid,ask,kind\n"
_DAY = 86_400 * 10**9
_DAY_FILES = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].csv"


class Recording:
    """The sink of `--out`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: dict[str, Path] = {}

    def folder_of(self, symbol: str) -> Path:
        return self._folder / quote(symbol, safe="@")

    async def last_trades(self, symbol: str, until: int) -> list[Row]:
        found: list[Row] = []
        for path in sorted(self.folder_of(symbol).glob(_DAY_FILES), reverse=True):
            with explain_os_errors("go on with it", path):
                self._latest.setdefault(symbol, path)
                for trade in _trades_from_the_end(path):
                    if trade.ts > until:
                        continue
                    # A trade may stand a little out of order.
                    if found and trade.ts < found[0].ts - 60 * 10**9:
                        return found
                    if not found or trade.ts > found[0].ts:
                        found = [trade]
                    elif trade.ts == found[0].ts:
                        found.append(trade)
            if found:
                break
        return found

    async def send(self, rows: Sequence[Row]) -> None:
        by_symbol = defaultdict[str, list[Row]](list)
        for row in rows:
            by_symbol[row.symbol].append(row)
        for symbol, own in by_symbol.items():
            for day, of_day in groupby(own, lambda row: row.ts // _DAY):
                path = self.folder_of(symbol) / f"{iso_time(day * _DAY)[:10]}.csv"
                # A late row stays in the order in which it came.
                self._append(symbol, max(path, self._latest.get(symbol, path)), _lines(list(of_day)))

    def _append(self, symbol: str, path: Path, lines: bytes) -> None:
        with explain_os_errors("write", path):
            if path.exists():
                with path.open("ab") as file:
                    file.write(lines)
                return
            if (last := self._latest.get(symbol)) and last.exists():
                sync(last)
            # Under a hidden name first, so that a kill leaves no empty file.
            write_durably(new := path.with_name(".new"), _HEADER + lines)
            self._latest[symbol] = new.replace(path)

    def note_gap(self, gap: Gap) -> None:
        record = gap._asdict() | {"after": iso_time(gap.after), "before": iso_time(gap.before)}
        path = self._folder / GAPS
        with explain_os_errors("write", path), path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def sync(self) -> None:
        for path in filter(Path.exists, self._latest.values()):
            with explain_os_errors("write", path):
                sync(path)


def _lines(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [
            cell if cell == cell else ""
            for cell in (r.ts, r.symbol, r.price, r.size, r.side, r.bid, r.ask, r.kind)
        ]
        for r in rows
    )
    return text.getvalue().encode()


def _trades_from_the_end(path: Path) -> Iterator[Row]:
    """It first removes a last line that was cut short."""
    with path.open("r+b") as file:
        if file.readline(len(_HEADER)) != _HEADER:
            raise OutputError(f"{path}: not as `firsttouch feed` writes it; move it, or give another --out")
        with mmap.mmap(file.fileno(), 0) as text:
            end = text.rfind(b"\n") + 1
        file.truncate(end)
        with mmap.mmap(file.fileno(), 0) as text:
            while (end := text.rfind(b",trade\n", 0, end)) >= 0:
                start = text.rfind(b"\n", 0, end) + 1
                try:
                    ts, symbol, price, size, side, _, _ = next(csv.reader([text[start:end].decode()]))
                    yield Row(int(ts), symbol, price=float(price), size=float(size), side=int(side))
                except (ValueError, csv.Error):
                    raise OutputError(f"{path}: the line at byte {start} is damaged; remove it") from None


@asynccontextmanager
async def open_recording(folder: Path, instruments: Sequence[Instrument]) -> AsyncIterator[Recording]:
    recording = Recording(folder)
    with ExitStack() as stack:
        for own in (recording.folder_of(one.name) for one in instruments):
            with explain_os_errors("record there", own):
                stack.enter_context(ensure_folder(own))
                stack.enter_context(locked(own / ".lock", own))
        yield recording
        recording.sync()
