"""How often the report's verdict is wrong on synthetic tapes, where the truth is known.

python benchmarks/verdict_errors.py [TAPES]
"""

import sys
from collections import Counter

import numpy as np

import firsttouch as ft
from firsttouch.analysis.arrays import LABEL_COLUMNS, TableArray, as_they_became_known, table_array
from firsttouch.analysis.verdict import judge
from firsttouch.replay_data import planted

STEPS = 10_000
DIRECTIONS = ("chance", "above", "below")


def labels_of(result: ft.Result) -> TableArray:
    return as_they_became_known(
        table_array(result.table("labels").select(LABEL_COLUMNS), list(result.run["symbols"]))
    )


def without_a_gate(labels: TableArray) -> TableArray:
    """As if every bet had been sized by the raw score, which leaves the verdict's own test alone on guard."""
    labels = labels.copy()
    labels["trusted"] = True
    labels["bet_size"] = np.clip(0.5 + 5 * (labels["score"] - labels["base_rate"]), 0, 1)
    return labels


def main(tapes: int) -> None:
    names = ("noise", "noise, no gate", "noise, no gate, selection", "noise, AUC", "planted")
    outcomes = {name: Counter[str]() for name in names}
    for seed in range(tapes):
        noise = labels_of(ft.replay(planted.random_walk(seed, STEPS)))
        verdict = judge(noise)
        outcomes["noise"][verdict.outcome] += 1
        outcomes["noise, AUC"][DIRECTIONS[verdict.auc.direction if verdict.auc else 0]] += 1
        ungated = judge(without_a_gate(noise))
        outcomes["noise, no gate"][ungated.outcome] += 1
        outcomes["noise, no gate, selection"][DIRECTIONS[ungated.selection.direction]] += 1
        if seed % 10 == 0:
            outcomes["planted"][judge(labels_of(ft.replay(planted.spells(seed, STEPS)))).outcome] += 1
    for name, counts in outcomes.items():
        print(f"{name}: {dict(counts.most_common())}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
