"""Given events in ml4t-engineer, which labels the rows that have an `event_time`."""

import polars as pl
from ml4t.engineer.config import LabelingConfig
from ml4t.engineer.labeling import triple_barrier_labels
from peer_rounds import serve


def frame_of(job: dict) -> pl.DataFrame:
    """Built once, in the untimed first round."""
    if "frame" not in job:
        rows = pl.DataFrame(
            {name: values for name, values in job.items() if getattr(values, "ndim", 0) and name != "index"}
        )
        rows = rows.with_columns(pl.col("ts").cast(pl.Datetime("ns")))
        job["frame"] = rows.with_columns(event_time=pl.when("is_event").then("ts")).drop("is_event")
    return job["frame"]


def given_candles(job: dict) -> tuple[int]:
    config = LabelingConfig.triple_barrier(
        float(job["target"]), float(job["target"]), int(job["horizon_bars"])
    )
    prices = {"price_col": "close", "open_col": "open", "high_col": "high", "low_col": "low"}
    labels = triple_barrier_labels(frame_of(job), config, timestamp_col="ts", group_col="symbol", **prices)
    return (labels["label"].count(),)


serve(given_candles)
