"""Sizes polls by how long they take, so that a slow model cannot hold up heartbeats and commits."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_POLL_SECONDS = 0.04
# A larger poll would not fit in the CPU's cache, and would be no faster.
_MOST_MESSAGES = 2048


class PollSizer:
    """Halves or doubles the messages in a poll, to keep the work on each under _POLL_SECONDS."""

    def __init__(self) -> None:
        self.messages = 64
        """How many to take in the next poll."""
        self.busy_seconds = 0.0
        self._this_poll = 0.0

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = perf_counter()
        yield
        self._this_poll += perf_counter() - began

    def adjust(self, messages: int) -> None:
        """Call it after each poll, with the number of messages that the timed work was done on."""
        seconds, self._this_poll = self._this_poll, 0.0
        self.busy_seconds += seconds
        if seconds > _POLL_SECONDS:
            # Only by half, since on a busy machine any poll may be slow.
            self.messages = max(1, messages // 2)
        elif messages == self.messages and 2 * seconds < _POLL_SECONDS:
            self.messages = min(2 * messages, _MOST_MESSAGES)
