"""`ft.training_set`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.engine.tables import to_frame
from firsttouch.results.reader import ResultReader, ResultSource, chosen_symbols
from firsttouch.training.bootstrap import Seed, sequential_bootstrap
from firsttouch.training.splits import CombinatorialPurgedKFold, Embargo, PurgedKFold, RowIndexes
from firsttouch.training.weights import return_attribution, time_decay


@dataclass(frozen=True, repr=False, eq=False)
class TrainingSet:
    """One row for each label that no break ended, in order of entry, indexed by the signal's id."""

    X: pd.DataFrame
    """The features as they were at entry."""
    y: "pd.Series[int]"
    weights: pd.DataFrame
    """`uniqueness`, `attribution` and `decay`. Multiply those that you want."""
    spans: pd.DataFrame
    """`start` is the entry, and `end` the time at which the label became known."""
    bar_spans: pd.DataFrame
    """`first` and `last` number the bars of the entry and the exit. No two symbols share a number."""
    labels: pd.DataFrame
    """The whole rows of the labels table. Most of these columns were not known at entry."""

    def cv(self, n_splits: int = 5, *, embargo: Embargo = 0.01, past_only: bool = False) -> PurgedKFold:
        """Purged and embargoed folds of these rows, for scikit-learn's `cv=`."""
        return PurgedKFold(self.spans, n_splits, embargo=embargo, past_only=past_only)

    def combinatorial_cv(
        self, n_folds: int = 6, n_test_folds: int = 2, *, embargo: Embargo = 0.01
    ) -> CombinatorialPurgedKFold:
        """Purged splits that test on each choice of `n_test_folds` folds, and so give several backtests."""
        return CombinatorialPurgedKFold(self.spans, n_folds, n_test_folds, embargo=embargo)

    def bootstrap(self, size: int | None = None, *, seed: Seed = None) -> RowIndexes:
        """Positions of rows, drawn by the sequential bootstrap. By default, as many as there are rows."""
        return sequential_bootstrap(self.bar_spans["first"], self.bar_spans["last"], size, seed=seed)

    def __repr__(self) -> str:
        return f"TrainingSet({len(self.X):,} labels, {self.X.shape[1]} features, y={self.y.name})"


def training_set(
    source: ResultSource,
    *,
    y: Literal["meta_label", "label"] = "meta_label",
    symbols: str | Iterable[str] | None = None,
    oldest_weight: float = 0.5,
) -> TrainingSet:
    """The labels of a replay's result, or of an output folder, ready for a batch model.

    `oldest_weight` sets the time decay: 1 is none, 0 fades the oldest label out, and -0.25 gives the
    oldest quarter no weight.

    >>> import firsttouch as ft
    >>> from firsttouch.replay_data import SAMPLE
    >>> data = training_set(ft.replay(SAMPLE))
    >>> list(data.weights), list(data.spans), data.cv().get_n_splits()
    (['uniqueness', 'attribution', 'decay'], ['start', 'end'], 5)

    López de Prado, Advances in Financial Machine Learning, chapters 4 and 7.
    """
    if y not in ("meta_label", "label"):
        raise ConfigError(f'y = {y!r}: expected "meta_label" or "label"')
    if not isinstance(oldest_weight, int | float | np.number) or not -1 < oldest_weight <= 1:
        raise ConfigError(f"oldest_weight = {oldest_weight!r}: expected a number above -1 and at most 1")
    results = ResultReader(source)
    labels = _of_symbols(to_frame(results.table("labels")), symbols)
    # Given events can share their entry, and then go by their own times and the order in which they came.
    order = ["entry_ts", "symbol", "entry_seq", "event_ts", "signal_ts"]
    labels = labels.assign(id_length=labels["id"].str.len()).sort_values([*order, "id_length", "id"])
    labels = labels.drop(columns="id_length").set_index("id")
    unresolved = to_frame(results.table("open", ["symbol", "entry_seq", "entry_price", "adjustment"]))

    attribution = np.empty(len(labels))
    for symbol, rows in labels.groupby("symbol").indices.items():
        own_unresolved = unresolved[unresolved["symbol"] == symbol]
        attribution[rows] = return_attribution(labels.iloc[rows], own_unresolved, net=y == "meta_label")
    labels, attribution = labels[kept := labels["barrier"] != "break"], attribution[kept]
    decay = time_decay(labels["uniqueness"].to_numpy(), oldest_weight)
    features = labels.filter(regex="^f_").rename(columns=lambda name: name.removeprefix("f_"))
    # A feature that only other symbols have is all NaN here. The user's own may be so too, and stay.
    config = Config.from_dict(results.run["config"])
    own = {
        name for symbol in labels["symbol"].unique() for name in config.for_symbol(symbol).features.columns
    }
    return TrainingSet(
        X=features.loc[:, features.notna().any() | features.columns.isin(own)],
        y=labels[y].copy(),
        weights=labels[["uniqueness"]].assign(attribution=attribution, decay=decay),
        spans=pd.DataFrame({"start": labels["entry_ts"], "end": labels["resolved_ts"]}),
        bar_spans=_bar_spans(labels, to_frame(results.table("bars", ["symbol", "end_seq"]))),
        labels=labels,
    )


def _bar_spans(labels: pd.DataFrame, bars: pd.DataFrame) -> pd.DataFrame:
    seqs, bar_ends = labels[["entry_seq", "exit_seq"]].to_numpy(), bars["end_seq"].to_numpy()
    numbers, earlier, bars_of = np.empty_like(seqs), 0, bars.groupby("symbol").indices
    for symbol, rows in labels.groupby("symbol").indices.items():
        ends = np.sort(bar_ends[bars_of.get(symbol, [])])
        numbers[rows] = earlier + np.searchsorted(ends, seqs[rows])
        # One more, for the bar that had not closed at the end.
        earlier += len(ends) + 1
    return pd.DataFrame(numbers, labels.index, ["first", "last"])


def _of_symbols(labels: pd.DataFrame, symbols: str | Iterable[str] | None) -> pd.DataFrame:
    if not (known := set(labels["symbol"][labels["barrier"] != "break"].unique())):
        raise InputError("this run has no labels to train on; its summary and its report say why")
    return labels[labels["symbol"].isin(chosen_symbols(symbols, known, "labels"))]
