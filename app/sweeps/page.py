"""The data of a sweep's page. Each view is one measure for the heat map."""

import numpy as np

from firsttouch.analysis.arrays import evenly_spaced
from firsttouch.report import page
from firsttouch.report.bar_axis import MILLISECOND
from firsttouch.sweeps import text
from firsttouch.sweeps.grid import value_text
from firsttouch.sweeps.scoring import Scores
from firsttouch.sweeps.verdict import verdict
from firsttouch.terminal import printable

CURVE_POINTS = 300


def render(scores: Scores) -> bytes:
    measures, kept = text.measures(scores), evenly_spaced(len(scores.starts), CURVE_POINTS)
    headline, details, tone = verdict(scores)
    index = {
        "names": [measure.title for measure in measures],
        "subtitle": text.subtitle(scores),
        "notes": text.notes(scores),
        "verdict": {"headline": headline, "details": list(map(printable, details)), "tone": tone},
        "keys": [
            {"name": printable(key), "values": [printable(value_text(value)) for value in values]}
            for key, values in scores.grid.items()
        ],
        "best": scores.best,
        "sharpes": scores.sharpes,
        "table": text.ranked_table(scores),
        "flags": [one.flags for one in scores.combinations],
        "equity": {
            "title": f"The {scores.measured}'s equity after each period of {scores.period}",
            "x": kept + 1,
            "times": scores.starts[kept] // MILLISECOND,
            "rows": np.cumsum(scores.returns, axis=0)[kept].T.round(6),
        },
    }
    views = [
        page.pack({"title": title, "values": values, "texts": list(map(as_text, values)), "neutral": neutral})
        for title, values, as_text, neutral in measures
    ]
    return page.render("sweep", ["heat_map.js", "sweep.js"], index, views)
