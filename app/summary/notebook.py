"""How a result shows itself in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

# No colours, so that it suits a light or a dark theme. MathJax leaves the dollar signs in a <pre> alone.
_PAGE = """<div style="text-align: left">
<div style="display: flex; flex-wrap: wrap; gap: 0.4em 2em; margin: 0.5em 0 1em">{counts}</div>
<pre style="margin: 0; overflow-x: auto; white-space: pre; line-height: 1.35">{summary}</pre>
</div>"""
_COUNT = '<div><div style="font-size: 1.4em; font-weight: 600">{rows:,}</div><div>.{table}</div></div>'


def summary_html(run: Mapping[str, Any], summary: str) -> str:
    """The number of rows in each of the result's frames, above its summary. `run` is as in run.json."""
    rows = run["this_run"]["added"] | {"open": run["counts"]["open"]}
    tables = ("bars", "signals", "labels", "open", "positions", "rejects")
    counts = "".join(_COUNT.format(rows=rows[table], table=table) for table in tables)
    return _PAGE.format(counts=counts, summary=escape(summary))
