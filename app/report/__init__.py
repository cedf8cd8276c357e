"""The HTML report of a run. Its modules need the `report` extra, so call `require_extra` first."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from firsttouch.engine.errors import FirsttouchError

if TYPE_CHECKING:
    import pandas as pd

    from firsttouch.results.reader import ResultSource

_EXTRA = {"plotly": "plotly", "sklearn": "scikit-learn", "scipy": "scipy", "statsmodels": "statsmodels"}


def require_extra() -> None:
    """Imports nothing, so it can run before any long work."""
    if missing := [package for module, package in _EXTRA.items() if find_spec(module) is None]:
        raise FirsttouchError(
            f'this needs {", ".join(missing)}; in your clone of firsttouch, run: pip install ".[report]"'
        )


def write_report(
    source: "ResultSource",
    path: str | os.PathLike[str] | None = None,
    *,
    beside: "Mapping[str, pd.Series[float]] | None" = None,
) -> Path:
    """Writes one self-contained page about a replay's result or an output folder, and returns its path.

    The path defaults to report.html in the folder. `beside` names your own models, each with its chance
    that `meta_label` is 1 for every label, indexed by id. They are scored next to the online model.
    """
    require_extra()
    from firsttouch.report.build import write

    return write(source, path, beside or {})
