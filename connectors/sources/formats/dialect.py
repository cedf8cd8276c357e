"""Finds the delimiter, the header and the first row of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from firsttouch.connectors.sources.layouts.common_names import is_known
from firsttouch.connectors.sources.limits import MAX_COLUMNS
from firsttouch.connectors.sources.notes import quoted
from firsttouch.connectors.sources.options import EventOptions, ReadOptions
from firsttouch.engine.errors import InputError

_DELIMITERS = ";\t|, "
_SAMPLE_LINES = 100
_BINARY = re.compile(rb"[\x00\x02-\x08\x0e-\x1a]")
"""Control characters, but not those that some feeds put between fields."""
_VALUE = re.compile(r"[-+$€£.]{0,2}\d[^;\t|]*")


class NoTable(InputError):
    """The file is empty, or is not rows and columns at all."""


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is laid out. `width` is its number of columns, and `sample` its first rows."""

    delimiter: str
    width: int
    header: list[str] | None
    preamble: list[bytes]
    """The lines before the first row: any titles, then any header."""
    sample: list[list[str]]


def split_line(line: str, delimiter: str) -> list[str] | None:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return None


def find_dialect(text: bytes, options: ReadOptions) -> Dialect:
    if not text.strip():
        raise NoTable("the file is empty")
    if len(_BINARY.findall(text[:200])) > min(len(text), 200) // 20:
        raise NoTable(_not_text(text))
    raw = text.split(b"\n", 4 * _SAMPLE_LINES)[: 4 * _SAMPLE_LINES]
    lines = [
        (index, line.decode(errors="replace").strip("\r")) for index, line in enumerate(raw) if line.strip()
    ]
    lines = lines[:_SAMPLE_LINES]
    delimiters = options.delimiter or [one for one in _DELIMITERS if any(one in line for _, line in lines)]
    if isinstance(options, EventOptions):
        # A list of times has no delimiter, and may have spaces.
        delimiters = [one for one in delimiters if one != " "] or [","]
    fewest = _fewest_values(options)

    best, best_score = None, (False, 0.0, 0)
    for delimiter in delimiters:
        if delimiter == " " and best:
            break
        rows = [(index, cells) for index, line in lines if any(cells := split_line(line, delimiter) or [])]
        dialect, names_known, fitting = _read_as(delimiter, rows, raw, options)
        # A delimiter that fits most rows is not beaten by one that happens to fit a few more.
        score = (names_known >= fewest, min(fitting, 0.8 * len(lines)), names_known)
        # Prose has spaces and numbers too, so a space counts as the delimiter only under a known header.
        may_be_prose = delimiter == " " and not (options.delimiter or options.columns or options.source)
        plausible = (
            bool(fitting and dialect.sample and names_known >= 2)
            if may_be_prose
            else fitting or names_known >= fewest
        )
        if plausible and score > best_score:
            best, best_score = dialect, score
    if best is None:
        first = quoted(lines[0][1] if lines else "")
        raise NoTable(
            f"found no rows of times, prices and sizes; the file starts with {first} (see --delimiter)"
        )
    if best.width > MAX_COLUMNS:
        raise InputError(f"has {best.width:,} columns, and the limit is {MAX_COLUMNS:,}")
    return best


def _fewest_values(options: ReadOptions) -> int:
    """How many numbers and times make a row, and known names a header. An event needs only a time."""
    return 1 if isinstance(options, EventOptions) else 2


def _not_text(start: bytes) -> str:
    marks = {b"\xff\xfe\0\0": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
    names = [name for mark, name in marks.items() if start.startswith(mark)]
    names += [
        name
        for name, at in (("utf-16-le", 0), ("utf-16-be", 1))
        if all(start[at:40:2]) and not any(start[1 - at : 40 : 2])
    ]
    if names:
        return f"not UTF-8 text; give --encoding {names[0]}"
    return (
        "not text, Parquet, Arrow or DBN. Text and DBN may be in gzip, zstd, bzip2 or xz, and any of them in "
        "one zip or tar archive; unpack or convert anything else first"
    )


def _read_as(
    delimiter: str, rows: Sequence[tuple[int, list[str]]], raw: list[bytes], options: ReadOptions
) -> tuple[Dialect, int, int]:
    """The dialect under this delimiter, how many names of its header are known, and how many rows fit it."""
    fewest, of_events = _fewest_values(options), isinstance(options, EventOptions)

    def values(cells: list[str]) -> int:
        return sum(bool(_VALUE.fullmatch(cell)) for cell in cells[:MAX_COLUMNS])

    def known(cells: list[str]) -> int:
        chosen = options.columns.values()
        return sum(
            is_known(cell, of_events=of_events) or (cell in chosen and not cell.isdigit())
            for cell in cells[:MAX_COLUMNS]
        )

    data = [(index, cells) for index, cells in rows if values(cells) >= fewest and known(cells) <= fewest]
    width = Counter(len(cells) for _, cells in data).most_common(1)[0][0] if data else 0
    data = [(index, cells) for index, cells in data if len(cells) == width]
    above = [(index, cells) for index, cells in rows if not data or index < data[0][0]]

    headers = [
        (known(cells) if known(cells) >= fewest else 0, index, cells)
        for index, cells in above
        if known(cells) >= fewest
        or (len(cells) == width and not values(cells) and 2 * sum(map(bool, cells)) > width)
    ]
    if not headers:
        start = next((index for index, cells in rows if values(cells) >= fewest), 0)
        return Dialect(delimiter, width, None, raw[:start], [cells for _, cells in data]), 0, len(data)

    names_known, index, header = max(headers, key=lambda one: (len(one[2]) == width, one[0], one[1]))
    header = [header[0].lstrip("# "), *header[1:]]
    if len(header) != width:
        # A closing delimiter, on the header or on every row, adds a column with nothing in it.
        while len(header) > max(width, 1) and not header[-1]:
            header.pop()
        if data and not any(any(cells[len(header) :]) for _, cells in data):
            header += [""] * (width - len(header))
    sample = [cells for _, cells in data if len(cells) == len(header)]
    return Dialect(delimiter, len(header), header, raw[: index + 1], sample), names_known, len(data)
