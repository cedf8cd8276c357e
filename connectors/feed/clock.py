"""The exchange's time, as far as its own stamps tell it."""

from time import monotonic_ns, time_ns

_WRONGLY_AHEAD = 60 * 10**9
_NEVER = 2**63 - 1


class ExchangeClock:
    """Counts on from stamps that had already passed when they came, so it lags the exchange slightly."""

    def __init__(self) -> None:
        self._offset: int | None = None

    def now(self) -> int | None:
        return None if self._offset is None else self._offset + monotonic_ns()

    def set(self, ts: int) -> None:
        self._offset = ts - monotonic_ns()

    def note_trade(self, ts: int) -> None:
        if ts > (self.now() or 0):
            self.set(ts)

    def latest_credible(self) -> int:
        """A later stamp is wrong by the exchange's clock and by the local one."""
        now = self.now()
        return _NEVER if now is None else max(now, time_ns()) + _WRONGLY_AHEAD
