"""The summary's paragraphs, and the names and counts in them."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from firsttouch.formatting import some_names
from firsttouch.terminal import printable

WIDTH = 100
INDENT = 12
NAMES_LISTED = 4
NOTES_LISTED = 8
JsonObject = Mapping[str, Any]


def paragraphs(title: str, texts: Iterable[str]) -> Iterator[str]:
    for position, text in enumerate(texts):
        yield from textwrap.wrap(
            printable(text),
            WIDTH,
            initial_indent=("" if position else title).ljust(INDENT),
            subsequent_indent=" " * INDENT,
            break_long_words=False,
            break_on_hyphens=False,
        )


def first_notes(notes: Sequence[str]) -> list[str]:
    more = len(notes) - NOTES_LISTED
    return [*notes[:NOTES_LISTED], *[f"And {more:,} more, in run.json."] * (more > 0)]


def shown_names(symbols: Sequence[str]) -> str:
    return some_names([shown_name(symbol) for symbol in symbols], NAMES_LISTED)


def shown_name(symbol: str) -> str:
    shown = printable(symbol)
    return shown if len(shown) <= 32 else f"{shown[:29]}..."


def by_reason(counts: Mapping[str, int]) -> str:
    commonest = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {reason}" for reason, count in commonest if count)


def small_share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 else f"{share:.3%}" if share >= 1e-5 else "under 0.001%"
