"""Fails a run in which many ticks or quotes are rejected, since labels from the remainder would mislead."""

from collections import Counter

import pyarrow as pa

from firsttouch.connectors.replay.runner import ProcessedBatch
from firsttouch.connectors.sources.batches import are_quotes, are_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, InputError

MAX_REJECTED_SHARE = 0.2
ALWAYS_ALLOWED = 100
"""So that a small input with a few bad ticks still runs."""

_TIME_ADVICE = "check the time column and its unit (--columns, --time-unit)"
REJECT_ADVICE = {
    "bad_price": "check that the price column is the right one (--columns)",
    "bad_size": "check that the size column is the right one (--columns), and holds no signed amounts",
    "bad_quote": "check that the bid and ask columns are the right ones (--columns, --quote-columns)",
    "bad_time": _TIME_ADVICE,
    "future": _TIME_ADVICE,
    "late": "sort the input by time (--sort), or raise ticks.max_lateness",
    "behind_group": "merge the group's symbols by time (--sort)",
    "spike": "check that no symbol mixes instruments, or set ticks.spike_filter = false",
}


def too_many_rejects(rejected: int, ticks: int, max_share: float = MAX_REJECTED_SHARE) -> bool:
    return rejected > max(ALWAYS_ALLOWED, max_share * ticks)


class RejectLimit:
    """Raises when too high a share of a replay's ticks is rejected, or of its quotes.

    They are counted apart, so that many good quotes cannot hide bad trades.
    """

    def __init__(self, max_share: float) -> None:
        if not isinstance(max_share, int | float) or not 0 <= max_share <= 1:
            raise ConfigError(f"--max-rejected-share {max_share!r}: expected a share from 0 to 1")
        self._ticks, self._quotes = _Share("ticks", float(max_share)), _Share("quotes", float(max_share))

    def note(self, processed: ProcessedBatch, config: Config, progress: float) -> None:
        """Counts a batch. Raises early if the limit would be passed even with no more rejects."""
        batch, unseen = processed.batch, processed.unseen
        ticks, quotes = len(batch) - processed.already_seen, 0
        if "kind" in batch.columns:
            rows = slice(None) if unseen is None else unseen
            ticks, quotes = int(are_ticks(batch, config)[rows].sum()), int(are_quotes(batch)[rows].sum())
        of_ticks = of_quotes = None
        if processed.rows.count("rejects"):
            rejects = processed.rows.table("rejects")
            of_ticks, of_quotes = (
                rejects.filter(rejects["seq"].is_valid()),
                rejects.filter(rejects["seq"].is_null()),
            )
        self._ticks.note(ticks, of_ticks, progress)
        self._quotes.note(quotes, of_quotes, progress)

    def check(self) -> None:
        self._ticks.check()
        self._quotes.check()


class _Share:
    """Counts the rows of one kind, and the rejects among them."""

    def __init__(self, noun: str, max_share: float) -> None:
        self._noun, self._max_share = noun, max_share
        self._ticks = 0
        self._rejected = 0
        self._reasons = Counter[str]()
        self._examples: dict[str, str] = {}

    def note(self, ticks: int, rejects: pa.Table | None, progress: float) -> None:
        rejected = 0 if rejects is None else len(rejects)
        self._ticks += ticks
        self._rejected += rejected
        # Counting reasons is slow, so do it only for batches that are over the limit themselves.
        if rejects is not None and rejected > self._max_share * ticks:
            for found in rejects["reason"].value_counts().to_pylist():
                reason = found["values"]
                self._reasons[reason] += found["counts"]
                first = rejects.select(["detail", "file", "line"]).slice(
                    rejects["reason"].index(reason).as_py(), 1
                )
                self._examples.setdefault(reason, _example(**first.to_pylist()[0]))
        # `progress` is only an estimate, hence the factor of 2.
        if self._rejected * progress > 2 * self._max_share * self._ticks:
            self.check()

    def check(self) -> None:
        if not too_many_rejects(self._rejected, self._ticks, self._max_share):
            return
        [(reason, _)] = self._reasons.most_common(1)
        raise InputError(
            f"{self._rejected:,} of {self._ticks:,} {self._noun} ({self._rejected / self._ticks:.0%}) were "
            f"rejected, so nothing was kept. The commonest cause is {reason}: {self._examples[reason]}.\n"
            f"To mend it, {REJECT_ADVICE.get(reason, 'correct the input')}. "
            f"--max-rejected-share is {self._max_share:g}; 1 runs regardless and lists every reject."
        )


def _example(detail: str | None, file: str | None, line: int | None) -> str:
    place = ", ".join(filter(None, [file, None if line is None else f"{'line' if file else 'row'} {line}"]))
    return f"{detail} (as at {place})" if place else str(detail)
