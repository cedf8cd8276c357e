"""Symbols, which stay text whatever they look like."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from firsttouch.connectors.sources.cells.arrays import CellFault, as_text, distinct, faults_of
from firsttouch.connectors.sources.notes import quoted
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import MAX_SYMBOL_LENGTH, MAX_SYMBOLS, NO_SYMBOL

IS_BLANK = "is blank"
_INVISIBLE = re.compile(r"[\0\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_SPACES = re.compile(r"[^\S\x00-\x7f]")


def read_symbols(array: pa.Array) -> tuple[list[str], NDArray[np.integer[Any]] | None, list[CellFault]]:
    texts, codes = distinct(array)
    names = [cleaned(text) for text in texts]
    causes = [_why_unusable(name) for name in names]
    if not any(causes) and len(set(names)) == len(names):
        return names, codes, []

    codes = np.zeros(len(array), np.int32) if codes is None else codes
    kept: dict[str, int] = {}
    renumbered = [
        0 if cause else kept.setdefault(name, len(kept)) for name, cause in zip(names, causes, strict=True)
    ]
    faults = faults_of(
        *(
            (np.array([own == cause for own in causes])[codes], cause)
            for cause in dict.fromkeys(causes)
            if cause
        )
    )
    return list(kept), np.array(renumbered, np.int32)[codes], faults


def unnamed_where(
    rows: NDArray[np.bool_], symbols: list[str], codes: NDArray[np.integer[Any]] | None
) -> tuple[list[str], NDArray[np.integer[Any]] | None]:
    """The symbols and codes with NO_SYMBOL in these rows."""
    if rows.all():
        return [NO_SYMBOL], None
    if not rows.any():
        return symbols, codes
    return [*symbols, NO_SYMBOL], np.where(
        rows, np.int32(len(symbols)), np.int32(0) if codes is None else codes
    )


def cleaned(text: str) -> str:
    """The text without padding or invisible characters, which would make one symbol look like two."""
    if text.isascii():
        return text.strip().strip("\0")
    return unicodedata.normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", text)).strip())


def look_alikes(symbols: Iterable[str]) -> list[str]:
    """Symbols that differ only in case, width or a closing dot. That can be meant, as in BACpA and BACPA."""
    alike: dict[str, list[str]] = {}
    for symbol in symbols:
        alike.setdefault(unicodedata.normalize("NFKC", symbol).casefold().rstrip("."), []).append(symbol)
    return sorted(" and ".join(map(quoted, sorted(names)[:3])) for names in alike.values() if len(names) > 1)


def _why_unusable(name: str) -> str | None:
    if not name:
        return IS_BLANK
    if len(name) > MAX_SYMBOL_LENGTH:
        return f"is longer than {MAX_SYMBOL_LENGTH} characters"
    return "is not UTF-8 text (see --encoding)" if "\ufffd" in name else None


def require_few_enough(symbols: int) -> None:
    if symbols > MAX_SYMBOLS:
        raise InputError(
            f"more than {MAX_SYMBOLS:,} symbols, which is the limit; if the wrong column was taken for the "
            "symbol, give --columns symbol=NAME"
        )


def with_suffix(roots: pa.Array, suffixes: pa.Array | None) -> pa.Array:
    """BRK and B are BRK.B, which is another stock than BRK.A."""
    if suffixes is None:
        return roots
    parts = (pc.utf8_trim_whitespace(as_text(part)).cast(pa.string()) for part in (roots, suffixes))
    return pc.replace_substring_regex(pc.binary_join_element_wise(*parts, "."), r"\.(nan)?$", "")
