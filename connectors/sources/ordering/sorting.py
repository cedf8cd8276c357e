"""Tells a newest-first or shuffled input from one with a few late or wrong stamps, and sorts on request."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firsttouch.connectors.sources.batches import SourceBatch, are_candles, are_priced, are_quotes, join
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import InputError

_SAMPLE = 2048
"""Rows looked at in each batch. Every nth row of a sorted, reversed or shuffled input is still so."""
_SORTED_ROWS = 2**20
_ADVICE = "give --sort to sort them in memory"


class OrderCheck:
    """Refuses an input that is newest first or shuffled, judging by all of its batches so far."""

    def __init__(self, config: Config | None) -> None:
        self._config = config or Config()
        self._lateness = parse_duration(self._config.ticks.max_lateness)
        self._by_symbol, self._by_group, self._of_quotes = Counter[str](), Counter[str](), Counter[str]()

    def check(self, batch: SourceBatch) -> None:
        """Trades are judged by themselves, so that other rows among them change nothing."""
        if "kind" not in batch.columns or are_candles(batch).all():
            self._check(batch, self._by_symbol)
        elif (is_quote := are_quotes(batch)).all():
            self._check(batch, self._of_quotes)
        else:
            times = replace(batch, columns={"ts": batch.ts}, id_hashes=None)
            trades, quotes = np.flatnonzero(are_priced(batch)), np.flatnonzero(is_quote)
            self._check(times.take(trades), self._by_symbol)
            self._check(times.take(quotes), self._of_quotes)
            # As many of each, so that the rarer kind shows.
            few = [rows[:: len(rows) // (_SAMPLE // 2) + 1] for rows in (trades, quotes)]
            *apart, together = (
                _steps(*_sampled(times.take(rows)), self._lateness).get("behind", 0)
                for rows in (*few, np.sort(np.concatenate(few)))
            )
            if 2 * (together - sum(apart)) > max(min(map(len, few)), 6):
                raise InputError(f"the trades and the quotes are not merged by time; {_ADVICE}")

    def _check(self, batch: SourceBatch, seen: Counter[str]) -> None:
        ts, codes = _sampled(batch)
        seen.update(_steps(ts, codes, self._lateness))
        if seen["back"] > 2 * seen["forward"] and seen["rows"] > 2:
            raise InputError(f"the rows are newest first; {_ADVICE}")
        far = max(seen["behind"], seen["far_back"])
        if seen["back"] >= 3 and 3 * seen["back"] >= seen["forward"] and 4 * far > seen["rows"]:
            raise InputError(f"the rows are not sorted by time; {_ADVICE}")

        if self._config.groups and codes is not None and seen is self._by_symbol:
            names: dict[str, int] = {}
            groups = np.array(
                [names.setdefault(self._config.group_of(name), len(names)) for name in batch.symbols]
            )
            self._by_group.update(_steps(ts, groups[codes], self._lateness, scaled=False))
            if 4 * (self._by_group["behind"] - seen["behind"]) > seen["rows"] > 20:
                raise InputError(
                    f"the config groups symbols whose rows are not merged by time, "
                    f"as in one block for each symbol; {_ADVICE}"
                )


def sort_by_time(batches: Iterable[SourceBatch]) -> Iterator[SourceBatch]:
    """Rows with equal times keep their order. In a newest-first input, their order is reversed too."""
    parts = list(batches)
    if not parts:
        return
    batch, layout = join(parts), parts[0].layout
    del parts
    steps = _steps(*_sampled(batch), 0)
    if steps.get("back", 0) > 2 * steps.get("forward", 0):
        order = len(batch) - 1 - np.argsort(batch.ts[::-1], kind="stable")
    else:
        order = np.argsort(batch.ts, kind="stable")
    yield replace(batch, layout=layout).take(order[:_SORTED_ROWS])
    rest = batch.part(0, len(batch))
    for start in range(_SORTED_ROWS, len(batch), _SORTED_ROWS):
        yield rest.take(order[start : start + _SORTED_ROWS])


def _sampled(batch: SourceBatch) -> tuple[NDArray[np.int64], NDArray[np.integer[Any]] | None]:
    stride = len(batch) // _SAMPLE + 1
    return batch.ts[::stride].copy(), None if batch.codes is None else batch.codes[::stride]


def _steps(
    ts: NDArray[np.int64], codes: NDArray[np.integer[Any]] | None, lateness: int, *, scaled: bool = True
) -> dict[str, int]:
    """Counts, within each code, the steps forward and back in time, and the rows that are far behind.

    Far means by more than `lateness`, or with `scaled` by a tenth of the time covered, if that is less.
    """
    if len(ts) < 2:
        return {"rows": len(ts)}
    if not (ts[1:] < ts[:-1]).any():
        return {"rows": len(ts), "forward": int((ts[1:] > ts[:-1]).sum())}
    codes = np.zeros(len(ts), np.int64) if codes is None else codes.astype(np.int64)
    order = np.argsort(codes, kind="stable")
    ts, codes = ts[order], codes[order]
    same = codes[1:] == codes[:-1]

    # A symbol's clock moves to a stamp only once the next stamp confirms it, so that one wrong stamp does
    # not make all later rows look late. Offsetting ranks by code lets one running maximum serve all symbols.
    times, ranks = np.unique(ts, return_inverse=True)
    lifted = ranks + codes * len(times)
    confirmed = np.where(same, np.minimum(lifted[1:], lifted[:-1]), codes[1:] * len(times))
    clocks = times[np.maximum.accumulate(confirmed) % len(times)]
    tolerance = min(lateness, (int(times[-1]) - int(times[0])) // 10) if scaled else lateness
    return {
        "rows": len(ts),
        "forward": int((same & (ts[1:] > ts[:-1])).sum()),
        "back": int((same & (ts[1:] < ts[:-1])).sum()),
        "far_back": int((same & (ts[:-1].astype(np.float64) - ts[1:] > max(tolerance, lateness))).sum()),
        "behind": int((clocks.astype(np.float64) - ts[1:] > tolerance).sum()),
    }
