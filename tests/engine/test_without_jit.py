"""The kernel runs as plain Python, so that a debugger can step through it."""

import os
import pickle
import subprocess
import sys

import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.operators.features import FEATURES
from support.tapes import TABLES, brisk_config, calm_tape, market_time_cases, rough_tape

EVERY_FEATURE = [
    f"{name}_4" if one.least_window else name for name, one in FEATURES.items() if not one.of_market
]
FROM_THE_FIRST_BAR = {"events": {"kind": "every_bar"}, "barriers": {"target": 0.0005}}
CONFIGS = [
    brisk_config(
        "dollar", "ticks", "40s", "auto", groups={"both": {"symbols": ["A", "B"], "interval": "20s"}}
    ),
    brisk_config("time", "closes", "6 bars", "auto", primary={"kind": "crossover", "fast": 2, "slow": 6}),
    brisk_config("volume_run", "ticks", "6 bars", "book", primary={"kind": "online"}, **FROM_THE_FIRST_BAR),
    brisk_config(
        "tick_imbalance",
        "ticks",
        "40s",
        primary={"kind": "long"},
        features={"use": EVERY_FEATURE},
        **FROM_THE_FIRST_BAR,
    ),
]
SCRIPT = """
import pickle, sys, types
import firsttouch as ft
from firsttouch.engine.kernel import stages

assert isinstance(stages.advance, types.FunctionType)
results = []
for config, ticks in pickle.load(sys.stdin.buffer):
    engine = ft.Engine(config)
    first = engine.process(ticks[:300])
    step = first.join([first, ft.Engine.restore(engine.snapshot()).process(ticks[300:])])
    results.append({name: getattr(step, name) for name in sys.argv[1:]})
pickle.dump(results, sys.stdout.buffer)
"""


@pytest.mark.slow
def test_uncompiled_code_gives_the_same_rows_and_no_warning():
    cases = [
        (config, rough_tape(seed, 900, "AB" if seed < 2 else "A")) for seed, config in enumerate(CONFIGS)
    ]
    cases += market_time_cases(1200).values()
    cases.append(({"primary": {"kind": "long"}, **FROM_THE_FIRST_BAR}, calm_tape(0, 3000)))
    finished = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, *TABLES],
        input=pickle.dumps(cases),
        capture_output=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
    )
    assert finished.returncode == 0, finished.stderr.decode()
    for (config, ticks), uncompiled in zip(cases, pickle.loads(finished.stdout), strict=True):
        step = ft.Engine(config).process(ticks)
        assert step.count("labels") > 3
        for name in TABLES:
            pd.testing.assert_frame_equal(uncompiled[name], getattr(step, name), check_exact=True)
