"""Checks that hold for every page, and odd contents to try them on."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

# Names that would run, link or vanish if they went into a page or a chart as they are.
MARKUP = ["<script>", "</script><img src=x onerror=alert(1)>", "<b>B</b>&amp;{{plotly}}%{x}"]


def shows_cleanly(tab):
    empty = "chart => chart.checkVisibility() && !chart.querySelector('.trace') && chart.id"
    assert not tab.problems and not tab.overflows() and not any(tab.each(".chart", empty))
    assert not {"NaN", "nan", "undefined", "null", "None"} & set(tab.text("main").split())
    assert not tab.texts("main img, main b, main a, main script")


def with_column(folder, name, like, make):
    """Sets a column of a Parquet folder's signals, labels and open signals, with the type of another."""
    run = json.loads((folder / "run.json").read_text())
    for table in ("signals", "labels", "open"):
        rows = pq.read_table(path := folder / f"{table}.parquet")
        values = pa.array(make(rows.to_pandas()), rows[like].type)
        rows = rows.select([one for one in rows.schema.names if one != name]).append_column(name, values)
        pq.write_table(rows, path)
        types = run["tables"][table]["columns"]
        run["tables"][table]["columns"] = {
            one: types[like if one == name else one] for one in rows.schema.names
        }
    (folder / "run.json").write_text(json.dumps(run))
