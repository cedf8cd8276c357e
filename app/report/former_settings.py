"""The models and costs that a state had before those in its config."""

from firsttouch.engine.config.config import Config
from firsttouch.engine.config.model_names import model_name
from firsttouch.report import text
from firsttouch.results.reader import ResultReader


def former_settings(results: ResultReader, config: Config) -> dict[str, list[str]]:
    """For each symbol whose labels show any, a phrase for each."""
    columns = ["symbol", "model", "cost"]
    found: dict[str, list[str]] = {}
    for row in (
        results.table("labels", columns).group_by(columns, use_threads=False).aggregate([]).to_pylist()
    ):
        now, model, cost_bps = (
            config.for_symbol(row["symbol"]).meta,
            row["model"] or "none",
            row["cost"] * 10_000,
        )
        if model != model_name(now.model):
            found.setdefault(row["symbol"], []).append(text.meta_model(model))
        if text.cost(cost_bps) != text.cost(now.cost_bps):
            found.setdefault(row["symbol"], []).append(text.cost(cost_bps))
    return found
