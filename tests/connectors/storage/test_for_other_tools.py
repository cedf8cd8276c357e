"""An output folder suits polars and SQL, and stays small with many symbols."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft
from firsttouch.connectors.storage.disk import OutputError
from firsttouch.connectors.storage.many_symbols import SYMBOLS_FILE
from firsttouch.replay_data import SAMPLE
from support.command_line import firsttouch


@pytest.mark.parametrize("out_format", ["parquet", "csv", "jsonl"])
def test_unknown_numbers_are_null_but_nan_in_pandas(tmp_path, out_format):
    result = ft.replay(SAMPLE, out=tmp_path, out_format=out_format)
    volatility = result.bars.volatility
    assert volatility.dtype == np.float64 and 0 < volatility.isna().sum() < len(volatility)
    tables = [pl.from_arrow(result.table("bars")), pl.from_arrow(ft.read_table(tmp_path, "bars"))]
    for bars in tables + ([pl.read_parquet(tmp_path / "bars.parquet")] if out_format == "parquet" else []):
        assert bars["volatility"].null_count() == volatility.isna().sum()
        assert bars["volatility"].mean() == pytest.approx(volatility.mean())
    assert ft.read_table(tmp_path, "labels").equals(result.table("labels"))


@pytest.mark.slow
def test_the_figures_of_many_symbols_are_beside_run_json(tmp_path):
    def ticks(symbols, day):
        times = pd.date_range(f"2023-05-{day}", periods=symbols, freq="s")
        return pd.DataFrame({"ts": times, "symbol": [f"S{n}" for n in range(symbols)], "price": 5, "size": 1})

    out = tmp_path / "out"
    for day in (10, 11):
        result = ft.replay(ticks(1200, day), out=out, state=tmp_path / "state")
    assert (out / "run.json").stat().st_size < 20_000 and (out / SYMBOLS_FILE).stat().st_size < 50_000
    assert ft.read_run(out)["symbols"] == json.loads(json.dumps(result.run["symbols"]))
    assert ft.read_run(out)["symbols"]["S1199"]["ticks"] == 2
    assert firsttouch("report", out).code == 0
    ticks(3, 12).to_csv(tmp_path / "a.csv")
    assert ft.replay(tmp_path).counts["ticks"] == 3

    (out / SYMBOLS_FILE).write_bytes(b"edited")
    with pytest.raises(OutputError, match="damaged"):
        ft.read_run(out)
    ft.replay(ticks(3, 12), out=out, overwrite=True)
    assert (
        not (out / SYMBOLS_FILE).exists() and len(json.loads((out / "run.json").read_text())["symbols"]) == 3
    )
