"""Logs an error when nearly all input is rejected or skipped."""

import logging
from collections import Counter
from time import monotonic

from firsttouch.connectors.kafka.monitoring.stats import PartitionStats
from firsttouch.connectors.kafka.processing.pipeline import PipelineOutput

log = logging.getLogger("firsttouch")

_INTERVAL = 30.0
_REJECTED_SHARE = 0.9
_FEWEST_OUTCOMES = 20
_USED, _SKIPPED = "(used)", "(skipped)"


class RejectAlarm:
    """Watches one partition's share of rejected input, and logs its commonest cause with an example."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._before: Counter[str] | None = None
        self._examples: dict[str, str] = {}
        self._quiet_until = 0.0

    def begin(self) -> None:
        self._before = None

    def note(self, output: PipelineOutput) -> None:
        if output.rejects is not None:
            for reject in output.rejects.select(["reason", "detail", "offset"])[-10:].to_pylist():
                self._examples[reject["reason"]] = f"at offset {reject['offset']}: {reject['detail'] or ''}"[
                    :300
                ]

    def check(self, stats: PartitionStats, *, at_checkpoint: bool) -> None:
        # Nothing is wrong with these.
        sound = Counter({reason: stats.skipped[reason] for reason in ("already_seen", "outside_session")})
        skipped = stats.skipped - sound
        outcomes = Counter({**stats.rejected, _USED: stats.used + sound.total(), _SKIPPED: skipped.total()})
        # A tombstone holds no tick that could have been lost.
        del outcomes["empty_message"]
        if self._before is None:
            self._before = outcomes
        recent = outcomes - self._before
        # Heartbeats outnumber trades in a quiet market, so they count only while no trade has ever come.
        if outcomes[_USED]:
            del recent[_SKIPPED]
        total, used = recent.total(), recent.pop(_USED, 0)
        if total < (1 if at_checkpoint and not outcomes[_USED] else _FEWEST_OUTCOMES):
            return
        self._before = outcomes
        if used > total * (1 - _REJECTED_SHARE) or monotonic() < self._quiet_until:
            return
        self._quiet_until = monotonic() + _INTERVAL
        reason = recent.most_common(1)[0][0]
        if reason == _SKIPPED:
            cause = f"They are passed over as {skipped.most_common(1)[0][0]}; is this a topic of trades?"
        else:
            cause = f"The commonest cause is {reason} {self._examples.get(reason, '')}".rstrip(": ")
        log.error(
            "partition %d: NEARLY ALL INPUT IS REJECTED, %d of the last %d. %s",
            *(self._partition, total - used, total, cause),
        )
