"""Fails a run in which many ticks or quotes are rejected, since labels from the remainder would mislead."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firsttouch.connectors.replay.runner import ProcessedBatch
from firsttouch.connectors.sources.batches import are_quotes, are_ticks
from firsttouch.connectors.storage.seen_ticks import never_seen
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.engine.operators.screen import REASONS
from firsttouch.engine.status import SymbolStatus

MAX_REJECTED_SHARE = 0.2
ALWAYS_ALLOWED = 100
"""So that a small input with a few bad ticks still runs."""
_BEYOND_IN_A_ROW = 4
"""Fewer ticks beyond the calendar may be wrong stamps."""

_TIME_ADVICE = "check the time column and its unit (--columns, --time-unit)"
REJECT_ADVICE = {
    "bad_price": "check that the price column is the right one (--columns)",
    "bad_size": "check that the size column is the right one (--columns), and holds no signed amounts",
    "bad_quote": "check that the bid and ask columns are the right ones (--columns, --quote-columns)",
    "bad_time": _TIME_ADVICE,
    "future": f"sort the input by time (--sort); if the times themselves are wrong, {_TIME_ADVICE}",
    "late": "sort the input by time (--sort), or raise ticks.max_lateness",
    "behind_group": "merge the group's symbols by time (--sort)",
    "repeated_candle": "check that no symbol mixes instruments, and that the time column has the time of day",
    "spike": "check that no symbol mixes instruments, or set ticks.spike_filter = false",
}


def too_many_rejects(rejected: int, ticks: int, max_share: float = MAX_REJECTED_SHARE) -> bool:
    return rejected > max(ALWAYS_ALLOWED, max_share * ticks)


class RejectLimit:
    """Raises when too high a share of a replay's ticks is rejected, or of its quotes.

    They are counted apart, so that many good quotes cannot hide bad trades. Events, clock rows, adjustments
    and rows outside the session count for neither.
    """

    def __init__(self, max_share: float) -> None:
        if not isinstance(max_share, int | float) or not 0 <= max_share <= 1:
            raise ConfigError(f"--max-rejected-share {max_share!r}: expected a share from 0 to 1")
        self._ticks, self._quotes = _Share("ticks", float(max_share)), _Share("quotes", float(max_share))
        self._allows_all = max_share == 1
        self._beyond: dict[str, tuple[int, int]] = {}
        self._first_beyond: dict[str, Any] = {}
        self._beyond_count = 0
        self._late: list[dict[str, Any]] = []

    def note(self, processed: ProcessedBatch, config: Config, progress: float) -> None:
        """Counts a batch. Raises early if the limit would be passed even with no more rejects."""
        batch, unseen = processed.batch, processed.unseen
        ticks, quotes = len(batch) - processed.already_seen, 0
        if "kind" in batch.columns:
            rows = slice(None) if unseen is None else unseen
            ticks = int(np.count_nonzero(are_ticks(batch, config)[rows]))
            quotes = int(np.count_nonzero(are_quotes(batch)[rows]))
        of_ticks = of_quotes = None
        if processed.rows.count("rejects"):
            rejects = processed.rows.table("rejects")
            has_seq = rejects["seq"].is_valid()
            has_side = pc.or_(rejects["bid"].is_valid(), rejects["ask"].is_valid())
            is_quote = pc.or_(has_side, pc.equal(rejects["reason"], "bad_quote"))
            of_ticks, of_quotes = rejects.filter(has_seq), rejects.filter(pc.and_not(is_quote, has_seq))
            self._note_times(of_ticks)
        self._ticks.note(ticks, of_ticks, progress)
        self._quotes.note(quotes, of_quotes, progress)

    def absorb(self, job: "RejectLimit", progress: float) -> None:
        """Counts a finished job's batches."""
        self._first_beyond = self._first_beyond or job._first_beyond
        self._beyond_count += job._beyond_count
        self._late = [*self._late, *job._late][:ALWAYS_ALLOWED]
        self._ticks.absorb(job._ticks, progress)
        self._quotes.absorb(job._quotes, progress)

    def _note_times(self, rejects: pa.Table) -> None:
        if self._allows_all:
            return
        rejects = rejects.set_column(
            rejects.schema.get_field_index("ts"), "ts", rejects["ts"].cast(pa.int64())
        )
        late = rejects.filter(pc.equal(rejects["detail"], REASONS["late"]))
        self._late += late[: ALWAYS_ALLOWED - len(self._late)].to_pylist()
        for part in rejects.filter(pc.equal(rejects["reason"], "beyond_calendar")).to_batches(1024):
            for reject in part.to_pylist():
                seq, count = self._beyond.get(reject["symbol"], (-1, 0))
                count = count + 1 if reject["seq"] == seq + 1 else 1
                self._beyond[reject["symbol"]] = reject["seq"], count
                self._first_beyond = self._first_beyond or reject
                self._beyond_count += 1
                if count >= _BEYOND_IN_A_ROW:
                    raise _beyond_calendar(reject)

    def check(self, totals: Callable[[], tuple[int, int]], *, continues: bool) -> None:
        """After the last batch. `totals` gives this run's ticks and quotes, as the engine counted them."""
        if not self._ticks.rejected and not self._quotes.rejected:
            return
        self._ticks.rows, self._quotes.rows = totals()
        if 2 * self._beyond_count > self._ticks.rows:
            raise _beyond_calendar(self._first_beyond)
        if continues and len(self._late) == self._ticks.rows > 0:
            times = np.array([reject["ts"] for reject in self._late])
            raise never_seen(self._late[0]["file"], self._late[0]["symbol"], times)
        self._ticks.check()
        self._quotes.check()


def rows_judged(status: Mapping[str, SymbolStatus]) -> tuple[int, int]:
    """The ticks and the quotes that an engine has judged."""
    quotes = sum(one.quotes + sum(one.rejected_quotes.values()) for one in status.values())
    return sum(one.ticks for one in status.values()), quotes


def _beyond_calendar(reject: Mapping[str, Any]) -> InputError:
    day = np.datetime64(reject["ts"], "ns").astype("datetime64[D]")
    found = _example(f"{reject['symbol']} has ticks on {day}", reject["file"], reject["line"])
    return InputError(
        f"{found}, and session.calendar does not know the holidays of that year, so nothing was kept. "
        "If the date is right, leave those ticks out, or give session.hours and session.tz in place of the "
        "calendar; for a recent year, upgrade pandas_market_calendars"
    )


class _Share:
    """Counts the rows of one kind, and the rejects among them."""

    def __init__(self, noun: str, max_share: float) -> None:
        self._noun, self._max_share = noun, max_share
        self.rows = 0
        self.rejected = 0
        self._reasons = Counter[str]()
        self._examples: dict[str, str] = {}

    def note(self, ticks: int, rejects: pa.Table | None, progress: float) -> None:
        rejected = 0 if rejects is None else len(rejects)
        self.rows += ticks
        self.rejected += rejected
        # Counting reasons is slow, so do it only for batches that are over the limit themselves.
        if rejects is not None and rejected and (rejected > self._max_share * ticks or not self._reasons):
            for found in rejects["reason"].value_counts().to_pylist():
                reason = found["values"]
                self._reasons[reason] += found["counts"]
                first = rejects.select(["detail", "file", "line"]).slice(
                    rejects["reason"].index(reason).as_py(), 1
                )
                self._examples.setdefault(reason, _example(**first.to_pylist()[0]))
        self._check_early(progress)

    def absorb(self, other: "_Share", progress: float) -> None:
        self.rows += other.rows
        self.rejected += other.rejected
        self._reasons += other._reasons
        self._examples = other._examples | self._examples
        self._check_early(progress)

    def _check_early(self, progress: float) -> None:
        # `progress` is only an estimate, hence the factor of 2.
        if self.rejected * progress > 2 * self._max_share * self.rows:
            self.check()

    def check(self) -> None:
        if not too_many_rejects(self.rejected, self.rows, self._max_share):
            return
        [(reason, _)] = self._reasons.most_common(1)
        raise InputError(
            f"{self.rejected:,} of {self.rows:,} {self._noun} ({self.rejected / max(self.rows, 1):.0%}) were "
            f"rejected, so nothing was kept. The commonest cause is {reason}: {self._examples[reason]}.\n"
            f"To mend it, {REJECT_ADVICE.get(reason, 'correct the input')}. "
            f"--max-rejected-share is {self._max_share:g}; 1 runs regardless and lists every reject."
        )


def _example(detail: str | None, file: str | None, line: int | None) -> str:
    place = ", ".join(filter(None, [file, None if line is None else f"{'line' if file else 'row'} {line}"]))
    return f"{detail} (as at {place})" if place else str(detail)
