"""Cross-validation for labels that span time."""

import math
from collections.abc import Iterator
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import ConfigError, InputError

RowIndexes = NDArray[np.intp]
Embargo = float | str | timedelta


class PurgedKFold:
    """Folds that are consecutive in time, for scikit-learn's `cv=`.

    `spans` has a `start` and an `end` for each row of X, in any order. A training row is dropped if its
    span touches the test fold's stretch of time, ends included, or the embargo after it. `embargo` is a
    duration, or a share of the rows. With `past_only`, a fold is trained only on what came before it.

    >>> days = pd.date_range("2024-01-01", periods=8)
    >>> spans = pd.DataFrame({"start": days, "end": days + pd.Timedelta("1D")})
    >>> [(train.tolist(), test.tolist()) for train, test in PurgedKFold(spans, 2, embargo="1d").split()]
    [([6, 7], [0, 1, 2, 3]), ([0, 1, 2], [4, 5, 6, 7])]

    López de Prado, Advances in Financial Machine Learning, chapter 7.
    """

    def __init__(
        self, spans: pd.DataFrame, n_splits: int = 5, *, embargo: Embargo = 0.01, past_only: bool = False
    ) -> None:
        self._start, self._end = _nanoseconds(spans, "start"), _nanoseconds(spans, "end")
        if (backwards := self._end < self._start).any():
            raise InputError(f"spans: row {backwards.argmax()} ends before it starts")
        if not isinstance(n_splits, int | np.integer) or not 2 <= n_splits <= len(spans) - past_only:
            raise ConfigError(
                f"n_splits = {n_splits!r}: expected a whole number from 2 to the {len(spans):,} rows"
            )
        self.n_splits, self.embargo, self.past_only = int(n_splits), embargo, past_only
        self._index = spans.index
        self._embargo_rows, self._embargo_ns = _rows_and_nanoseconds(embargo, len(spans))

    def __repr__(self) -> str:
        return f"PurgedKFold(n_splits={self.n_splits}, embargo={self.embargo!r}, past_only={self.past_only})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[RowIndexes, RowIndexes]]:
        """Positions of the training rows and of the test rows, for each fold."""
        self._require_same_rows(X)
        order = np.argsort(self._start, kind="stable")
        starts = self._start[order]
        folds = np.array_split(order, self.n_splits + self.past_only)[self.past_only :]
        for number, test in enumerate(folds, 1):
            allowed = self._end < self._start[test].min()
            if not self.past_only:
                allowed |= self._start > self._embargo_end(starts, int(self._end[test].max()))
            if not allowed.any():
                raise InputError(
                    f"fold {number} of {self.n_splits} has nothing to train on: every other label overlaps "
                    "it or its embargo; use more ticks, shorter labels or a shorter embargo"
                )
            yield np.flatnonzero(allowed), np.sort(test)

    def _embargo_end(self, starts: NDArray[np.int64], test_end: int) -> int:
        if not self._embargo_rows:
            return test_end + self._embargo_ns
        last_embargoed = int(np.searchsorted(starts, test_end, "right")) + self._embargo_rows - 1
        return max(test_end, int(starts[min(last_embargoed, len(starts) - 1)]))

    def _require_same_rows(self, X: Any) -> None:
        """Rows are matched by position, so a filtered or shuffled X would leak unnoticed."""
        if X is None:
            return
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if rows != len(self._index):
            raise InputError(
                f"X has {rows:,} rows and the spans {len(self._index):,}; "
                "for some of the rows, use ft.PurgedKFold(spans.loc[X.index])"
            )
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else self._index
        if not index.equals(self._index) and index.isin(self._index).all():
            raise InputError("X is in another order than the spans; use ft.PurgedKFold(spans.loc[X.index])")


def _nanoseconds(spans: pd.DataFrame, column: str) -> NDArray[np.int64]:
    if not isinstance(spans, pd.DataFrame) or column not in spans or spans[column].dtype.kind != "M":
        raise InputError("spans: expected a DataFrame whose start and end columns hold times")
    if (missing := spans[column].isna().to_numpy()).any():
        raise InputError(f"spans: row {missing.argmax()} has no {column}")
    return pd.to_datetime(spans[column], utc=True).dt.as_unit("ns").to_numpy(np.int64)


def _rows_and_nanoseconds(embargo: object, rows: int) -> tuple[int, int]:
    if isinstance(embargo, str):
        try:
            return 0, parse_duration(embargo)
        except ValueError as error:
            raise ConfigError(f"embargo = {embargo!r}: {error}") from None
    if isinstance(embargo, timedelta | np.timedelta64):
        if (nanoseconds := pd.Timedelta(embargo).value) >= 0:
            return 0, nanoseconds
    elif isinstance(embargo, Real) and 0 <= float(embargo) < 1:
        return math.ceil(round(float(embargo) * rows, 6)), 0
    raise ConfigError(
        f'embargo = {embargo!r}: expected a duration such as "1h", or a share from 0 to below 1'
    )
