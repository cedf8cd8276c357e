"""Cross-validation for labels that span time."""

import math
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from firsttouch.engine.config.durations import parse_duration
from firsttouch.engine.errors import ConfigError, InputError

RowIndexes = NDArray[np.intp]
Splits = Iterator[tuple[RowIndexes, RowIndexes]]
Embargo = float | str | timedelta

MOST_SPLITS = 100_000


class _PurgedSplitter:
    """Cuts rows into folds that are consecutive in time, and says which may train for a fold."""

    def __init__(self, spans: pd.DataFrame, embargo: Embargo) -> None:
        self._start, self._end = _nanoseconds(spans, "start"), _nanoseconds(spans, "end")
        if (backwards := self._end < self._start).any():
            raise InputError(f"spans: row {backwards.argmax()} ends before it starts")
        self.embargo, self._index, self._sorted_starts = embargo, spans.index, np.sort(self._start)
        self._embargo_rows, self._embargo_ns = _rows_and_nanoseconds(embargo, len(spans))

    def _folds(self, count: int) -> list[RowIndexes]:
        return np.array_split(np.argsort(self._start, kind="stable"), count)

    def _before(self, fold: RowIndexes) -> NDArray[np.bool_]:
        before: NDArray[np.bool_] = self._end < self._start[fold].min()
        return before

    def _clear_of(self, fold: RowIndexes) -> NDArray[np.bool_]:
        return self._before(fold) | (self._start > self._embargo_end(int(self._end[fold].max())))

    def _embargo_end(self, test_end: int) -> int:
        starts = self._sorted_starts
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
                f"for some of the rows, use ft.{type(self).__name__}(spans.loc[X.index])"
            )
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else self._index
        if not index.equals(self._index) and index.isin(self._index).all():
            raise InputError(
                f"X is in another order than the spans; use ft.{type(self).__name__}(spans.loc[X.index])"
            )


class PurgedKFold(_PurgedSplitter):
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
        super().__init__(spans, embargo)
        self.n_splits = _count("n_splits", n_splits, 2, len(spans) - past_only, f"the {len(spans):,} rows")
        self.past_only = past_only

    def __repr__(self) -> str:
        return f"PurgedKFold(n_splits={self.n_splits}, embargo={self.embargo!r}, past_only={self.past_only})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Splits:
        """Positions of the training rows and of the test rows, for each fold."""
        self._require_same_rows(X)
        for number, test in enumerate(self._folds(self.n_splits + self.past_only)[self.past_only :], 1):
            allowed = self._before(test) if self.past_only else self._clear_of(test)
            yield _training_rows(allowed, f"fold {number} of {self.n_splits}"), np.sort(test)


class CombinatorialPurgedKFold(_PurgedSplitter):
    """A split for each way to test on `n_test_folds` of `n_folds`, for scikit-learn's `cv=`.

    Each test fold is purged and embargoed as in PurgedKFold. Every row is tested `n_paths` times, so the
    predictions make that many whole backtests.

    >>> days = pd.date_range("2024-01-01", periods=4)
    >>> cv = CombinatorialPurgedKFold(pd.DataFrame({"start": days, "end": days}), 4, 2, embargo=0)
    >>> [test.tolist() for _, test in cv.split()]
    [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    >>> cv.paths.tolist()
    [[0, 0, 1, 2], [1, 3, 3, 4], [2, 4, 5, 5]]

    López de Prado, Advances in Financial Machine Learning, chapter 12.
    """

    def __init__(
        self, spans: pd.DataFrame, n_folds: int = 6, n_test_folds: int = 2, *, embargo: Embargo = 0.01
    ) -> None:
        super().__init__(spans, embargo)
        self.n_folds = _count("n_folds", n_folds, 2, len(spans), f"the {len(spans):,} rows")
        self.n_test_folds = _count("n_test_folds", n_test_folds, 1, n_folds - 1, str(n_folds - 1))
        if math.comb(self.n_folds, self.n_test_folds) > MOST_SPLITS:
            raise ConfigError(f"{n_test_folds} of {n_folds} folds make more than {MOST_SPLITS:,} splits")
        self._tested = np.array(list(combinations(range(self.n_folds), self.n_test_folds)))
        self.n_paths = math.comb(self.n_folds - 1, self.n_test_folds - 1)

    def __repr__(self) -> str:
        counts = f"n_folds={self.n_folds}, n_test_folds={self.n_test_folds}"
        return f"CombinatorialPurgedKFold({counts}, embargo={self.embargo!r})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._tested)

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Splits:
        """Positions of the training rows and of the test rows, for each split."""
        self._require_same_rows(X)
        folds = self._folds(self.n_folds)
        for number, tested in enumerate(self._tested, 1):
            allowed = np.logical_and.reduce([self._clear_of(folds[fold]) for fold in tested])
            test = np.sort(np.concatenate([folds[fold] for fold in tested]))
            yield _training_rows(allowed, f"split {number} of {len(self._tested)}"), test

    @property
    def paths(self) -> RowIndexes:
        """By backtest path and fold: the split whose predictions the path takes for that fold."""
        splits = np.argsort(self._tested, axis=None, kind="stable") // self.n_test_folds
        return splits.reshape(self.n_folds, self.n_paths).T

    def backtest_paths(self, predictions: Iterable[ArrayLike]) -> pd.DataFrame:
        """A row for each row of the spans, and a column for each path.

        `predictions` has, for each split in turn, one value for each of its test rows.
        """
        given, folds, paths = list(map(np.asarray, predictions)), self._folds(self.n_folds), self.paths
        if len(given) != len(self._tested):
            raise InputError(f"predictions: expected those of {len(self._tested)} splits, not {len(given)}")
        values = np.empty((len(self._index), self.n_paths), np.result_type(*{one.dtype for one in given}))
        for split, (tested, predicted) in enumerate(zip(self._tested, given, strict=True)):
            test = np.sort(np.concatenate([folds[fold] for fold in tested]))
            if predicted.shape != test.shape:
                raise InputError(
                    f"predictions: split {split + 1} needs one value for each of its {len(test):,} test "
                    f"rows, not an array of shape {predicted.shape}"
                )
            for fold in tested:
                path = np.searchsorted(paths[:, fold], split)
                values[folds[fold], path] = predicted[np.searchsorted(test, folds[fold])]
        return pd.DataFrame(values, self._index, pd.RangeIndex(self.n_paths, name="path"))


def _count(name: str, value: object, least: int, most: int, most_in_words: str) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ConfigError(f"{name} = {value!r}: expected a whole number from {least} to {most_in_words}")
    return int(value)


def _training_rows(allowed: NDArray[np.bool_], split: str) -> RowIndexes:
    if not allowed.any():
        raise InputError(
            f"{split} has nothing to train on: every other label overlaps "
            "it or its embargo; use more ticks, shorter labels or a shorter embargo"
        )
    return np.flatnonzero(allowed)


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
