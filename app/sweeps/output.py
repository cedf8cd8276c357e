"""A sweep's folder: the table, the page, the best config and the labels."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from firsttouch.connectors.storage.disk import ensure_folder, explain_os_errors
from firsttouch.connectors.storage.text_cells import to_csv_cells
from firsttouch.report import require_extra
from firsttouch.sweeps.grid import value_text
from firsttouch.sweeps.run import labels_name
from firsttouch.sweeps.scoring import Scores
from firsttouch.sweeps.verdict import verdict

TABLE, PAGE, BEST, LABELS = "sweep.csv", "sweep.html", "best.toml", "sweep_labels"


@contextmanager
def work_folder(out: Path | None) -> Iterator[Path]:
    """For temporary files: in `out` if there is one, which is checked before the long work."""
    with ExitStack() as stack:
        if out:
            require_extra()
            from firsttouch.report.suggested_config import SuggestedConfig

            SuggestedConfig(out / BEST, "sweep").require_writable()
            stack.enter_context(ensure_folder(out))
        yield Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".firsttouch-sweep-", dir=out)))


def write(scores: Scores, out: Path, labels_from: Path | None) -> None:
    """Replaces all that an earlier sweep wrote there, so that no file speaks of other rows."""
    from firsttouch.report.page import replace_file
    from firsttouch.report.suggested_config import SuggestedConfig
    from firsttouch.sweeps.page import render

    best = SuggestedConfig(out / BEST, "sweep")
    best.require_writable()
    replace_file(out / PAGE, render(scores))
    replace_file(out / TABLE, _as_csv(scores))
    with explain_os_errors("write there", out):
        if scores.best is None:
            best.path.unlink(missing_ok=True)
        else:
            headline, details, _ = verdict(scores)
            best.write(scores.combinations[scores.best].config, [headline, *details])
        for earlier in (out / LABELS).glob("row-[0-9][0-9][0-9].parquet"):
            earlier.unlink()
        if labels_from:
            (out / LABELS).mkdir(exist_ok=True)
            for name in map(labels_name, range(len(scores.outcomes))):
                (labels_from / name).replace(out / LABELS / name)


def _as_csv(scores: Scores) -> bytes:
    frame = scores.table()
    for key in scores.grid:
        if frame[key].dtype.kind not in "biuf":
            frame[key] = [value_text(one.settings[key]) for one in scores.combinations]
    table = pa.Table.from_pandas(frame.reset_index(names="row"), preserve_index=False)
    columns = (one.cast(pa.string()) if one.type == pa.large_string() else one for one in table.columns)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(list(map(to_csv_cells, columns)), table.column_names), sink)
    return bytes(sink.getvalue())
