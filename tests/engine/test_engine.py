import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.kernel import input as kernel_input
from firsttouch.engine.ticks import TickBatch
from support.tapes import TABLES, brisk_config, rough_tape, run, ticks

CONFIG = brisk_config("dollar", "ticks", "6 bars")

ONE_TICK = {"ts": np.zeros(1, np.int64), "price": np.ones(1), "size": np.ones(1)}


def test_a_step_that_completes_nothing_has_the_same_columns_and_types():
    empty, full = ft.Engine(CONFIG).process(ft.Tick(0, "A", 100, 1)), ft.Engine(CONFIG).process(rough_tape(0))
    for name in TABLES:
        assert getattr(empty, name).empty
        pd.testing.assert_series_equal(getattr(empty, name).dtypes, getattr(full, name).dtypes)
    assert str(full.labels.exit_ts.dtype) == "datetime64[ns, UTC]"


def test_a_record_array_gives_what_a_frame_gives():
    tape = rough_tape(0)
    records = tape.assign(ts=tape.ts.astype("int64")).to_records(index=False)
    pd.testing.assert_frame_equal(
        ft.Engine(CONFIG).process(records).labels, ft.Engine(CONFIG).process(tape).labels
    )


def test_a_step_is_not_changed_by_later_ones():
    tape, engine = rough_tape(0), ft.Engine(CONFIG)
    first = engine.process(tape[:1500])
    engine.process(tape[1500:])
    pd.testing.assert_frame_equal(first.labels, ft.Engine(CONFIG).process(tape[:1500]).labels)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda engine: pickle.loads(pickle.dumps(engine))]
)
def test_a_copy_goes_on_by_itself(duplicate):
    tape, engine = rough_tape(0), ft.Engine(CONFIG)
    engine.process(tape[:1500])
    twin = duplicate(engine)
    pd.testing.assert_frame_equal(twin.process(tape[1500:]).labels, engine.process(tape[1500:]).labels)


@pytest.mark.parametrize("start", [1_700_000_000, 1_700_000_000_000])
def test_seconds_or_milliseconds_are_not_silently_taken_for_nanoseconds(start):
    with pytest.raises(ft.InputError, match="coarser unit"):
        ft.Engine().process(ticks([100] * 9).assign(ts=start + np.arange(9)))


def test_one_tick_can_resolve_more_labels_than_any_buffer_holds():
    step, _ = run(ticks([100] * 12_000 + [90]), barriers={"horizon": "1d"})
    assert step.labels.entry_seq.tolist() == list(range(12_000))
    assert step.labels.uniqueness.iloc[-1] == pytest.approx(1 / 12_000)


@pytest.mark.parametrize(
    "tick",
    [
        ft.Tick(1.5, "A", 100, 1),
        ft.Tick(2**70, "A", 100, 1),
        ft.Tick(0, None, 100, 1),
        ft.Tick(0, "A" * 201, 100, 1),
        ft.Tick(0, "\ud800", 100, 1),
        ft.Tick(0, "A", "dear", 1),
        ft.Tick(0, "A", 100, 1, side=2),
        TickBatch(["A"], np.array([-1], np.int8), ONE_TICK),
        TickBatch([str(n) for n in range(300)], np.array([-1], np.int8), ONE_TICK),
        TickBatch(["A"], None, ONE_TICK | {"size": np.ones(2)}),
    ],
    ids=lambda tick: ascii(tick)[:40],
)
def test_a_tick_that_cannot_be_read_is_refused_and_changes_nothing(tick):
    engine = ft.Engine()
    with pytest.raises(ft.InputError):
        engine.process(tick)
    assert engine.snapshot() == ft.Engine().snapshot()


def test_too_many_symbols_are_refused_before_any_tick_is_taken(monkeypatch):
    monkeypatch.setattr(kernel_input, "MAX_SYMBOLS", 2)
    engine = ft.Engine()
    with pytest.raises(ft.InputError, match="more than 2 symbols"):
        engine.process(rough_tape(0, symbols="ABC"))
    assert engine.symbols == []


@pytest.mark.slow
def test_the_loop_stays_within_its_arrays(tmp_path):
    """numba checks no index unless told, so the tests that stress the buffers run again with checks on."""
    here = Path(__file__).parent
    chosen = "tight_buffers or good_checksum or more_labels_than"
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, here]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:]
