"""The snapshot kept as a fixture. After raising the format version, run this file to add the new one."""

from pathlib import Path

import pandas as pd

import firsttouch as ft
from firsttouch.engine.snapshot import format as snapshot
from support.tapes import brisk_config, rough_tape

FOLDER = Path(__file__).parents[1] / "fixtures" / "snapshot"
CONFIG = brisk_config(
    "dollar",
    "ticks",
    "30 bars",
    "auto",
    events={"kind": "every_bar"},
    barriers={"profit_take": 3, "stop_loss": 3},
    groups={"pair": {"symbols": ["A", "B"]}},
    symbols={"B": {"meta": {"model": "adaptive"}}, "C": {"primary": {"kind": "online"}}},
)


def ticks_before_and_after():
    """The snapshot falls just after an off-market print, which it must hold."""
    tape = rough_tape(0, 4000, "ABC", faults=False)
    spike = tape[:2500].tail(1).assign(price=150.0)
    return pd.concat([tape[:2500], spike]), tape[2500:]


if __name__ == "__main__":
    engine = ft.Engine(CONFIG)
    engine.process(ticks_before_and_after()[0])
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"v{snapshot.VERSION}.bin").write_bytes(engine.snapshot())
    engine.open_signals().to_pandas().to_parquet(FOLDER / f"v{snapshot.VERSION}-open.parquet")
