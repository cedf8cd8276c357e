"""The models that the report compares: the two built in, and the user's own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from firsttouch.analysis.arrays import Floats, TableArray
from firsttouch.analysis.scores import Strategy, meta_labelled, primary_alone
from firsttouch.engine.errors import InputError
from firsttouch.formatting import META, PRIMARY, plural
from firsttouch.results.reader import ResultReader
from firsttouch.terminal import printable

MOST_OTHERS = 4
LONGEST_NAME = 60


class Model(NamedTuple):
    """How a model bets on some labels, and the column by which it ranks them."""

    name: str
    strategy: Strategy
    score: str | None
    """None for the primary, whose probability is only the running win rate and ranks nothing."""


def models_of(labels: TableArray, others: Mapping[str, str]) -> list[Model]:
    """`others` maps the names of the user's own models to their columns."""
    found = [Model(PRIMARY, primary_alone(labels), None)]
    if not np.isnan(labels["score"]).all():
        found.append(Model(META, meta_labelled(labels), "score"))
    return found + [
        Model(name, Strategy(own_sizes(labels[column]), column), column) for name, column in others.items()
    ]


def own_sizes(chances: Floats) -> Floats:
    return np.where(chances > 0.5, 1.0, 0.0)


def own_chances(results: ResultReader, beside: Mapping[str, "pd.Series[float]"]) -> dict[str, Floats]:
    """Each model's chances, for the rows of the labels table. A label that a break ended has NaN."""
    if not isinstance(beside, Mapping) or len(beside) > MOST_OTHERS:
        raise InputError(f'beside: expected at most {MOST_OTHERS} models by name, as {{"forest": chances}}')
    labels = results.table("labels", ["id", "barrier"]).to_pylist() if beside else []
    ids, is_counted = (
        [one["id"] for one in labels],
        np.array([one["barrier"] != "break" for one in labels], bool),
    )
    found: dict[str, Floats] = {}
    for name, chances in beside.items():
        place, shown = f"beside[{name!r:.60}]", printable(str(name))[:LONGEST_NAME]
        if shown in (PRIMARY, META, *found):
            raise InputError(f"{place}: the report already has a model of that name; choose another")
        if (
            not isinstance(chances, pd.Series)
            or chances.dtype.kind not in "fiub"
            or not chances.index.is_unique
        ):
            raise InputError(
                f"{place}: expected a Series of numbers with each label's id once, like X's index"
            )
        values = np.where(is_counted, np.asarray(chances.reindex(ids), np.float64), np.nan)
        if (bad := is_counted & ~((values >= 0) & (values <= 1))).any():
            raise InputError(
                f"{place}: has no chance from 0 to 1 for {plural(int(bad.sum()), 'label')}, such as "
                f"{ids[bad.argmax()]!r}; models are compared on all of the labels"
            )
        found[shown] = values
    return found
