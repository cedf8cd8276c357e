"""Stops a run when too many of an input's rows cannot be read."""

from collections import Counter

from firsttouch.connectors.sources.batches import SourceBatch
from firsttouch.connectors.sources.options import ReadOptions
from firsttouch.engine.errors import InputError
from firsttouch.engine.ticks import Reject

_ALLOWED_IN_SHORT_FILE = 10
"""This many bad rows are allowed whatever their share, as long as at least half of the rows are good."""
_JUDGED_EARLY = 20_000
"""With this many bad rows, and most rows bad, the run stops without reading to the end."""


class BadShareCheck:
    """Counts one input's unreadable rows, and raises once they are more than --max-bad-share allows."""

    def __init__(self, options: ReadOptions) -> None:
        self._share = options.max_bad_share
        self._allowed = _ALLOWED_IN_SHORT_FILE if self._share >= ReadOptions.max_bad_share else 0
        self._rows = 0
        self._reasons = Counter[str]()
        self._examples: dict[str, Reject] = {}

    def count(self, batch: SourceBatch) -> None:
        self._rows += len(batch) + len(batch.unread) + sum(batch.skipped.values())
        for reject in batch.unread:
            self._reasons[reject.reason] += 1
            self._examples.setdefault(reject.reason, reject)
        if self._reasons.total() > max(_JUDGED_EARLY, self._rows / 2):
            self.judge()

    def judge(self) -> None:
        bad = self._reasons.total()
        if bad <= self._share * self._rows or (bad <= self._allowed and 2 * bad <= self._rows):
            return
        reason, count = self._reasons.most_common(1)[0]
        example = self._examples[reason]
        raise InputError(
            f"{bad:,} of {self._rows:,} rows cannot be read, which is over {self._share * 100:g}% "
            f"(--max-bad-share). The commonest cause is {reason}, in {count:,}; "
            f"at line {example.place.line}, {example.detail}"
        )
