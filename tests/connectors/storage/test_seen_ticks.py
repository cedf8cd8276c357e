import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.sources import table_to_batch
from firsttouch.connectors.storage.seen_ticks import SeenTicks
from support.tapes import rough_tape, ticks


def fed(*inputs, batch_rows=700):
    """The ticks that reach the engine when each input resumes from the one before."""
    engine, seen, kept = ft.Engine({"meta": {"model": "none"}}), SeenTicks(), []
    for frame in inputs:
        seen = SeenTicks.from_state(seen.to_state())
        seen.begin_input()
        for start in range(0, len(frame), batch_rows):
            batch = seen.skip(table_to_batch(frame[start : start + batch_rows]))
            engine.process(batch)
            seen.note(batch, engine)
            kept += zip(np.array(batch.symbols)[batch.symbol_codes()], batch.ts, strict=True)
    return kept


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_a_continuation_an_overlap_a_repeat_and_a_grown_file_all_equal_one_run(seed):
    tape, random = rough_tape(seed, 1500, "ABC"), np.random.default_rng(seed)
    cut, whole = random.integers(300, 1400), fed(tape)
    assert len(whole) == len(tape)
    assert fed(tape[:cut], tape[cut:]) == whole
    assert fed(tape[:cut], tape[cut - random.integers(30, 300) :]) == whole
    assert fed(tape[:cut], tape[:cut], tape, tape[cut:], tape) == whole


def test_identical_trades_on_both_sides_of_a_cut_are_both_real():
    tape = ticks([100] * 6, [0, 1, 1, 1, 1, 2])
    assert all(fed(tape[:cut], tape[cut:]) == fed(tape) for cut in range(1, 6))


def test_a_download_that_starts_again_at_the_last_timestamp_is_an_overlap():
    tape = ticks([100, 101, 102, 103, 104], [0, 1, 1, 1, 2])
    assert fed(tape[:3], tape[1:]) == fed(tape)


def test_a_symbol_with_one_tick_in_the_overlap_does_not_count_it_twice():
    tape = pd.concat([ticks([50, 50], [0, 5], symbol="THIN"), ticks([100] * 20)]).sort_values(
        "ts", kind="stable"
    )
    assert fed(tape[:15], tape[4:]) == fed(tape)


def test_cuts_anywhere_in_real_ticks(real_data):
    tape = pd.read_parquet(real_data / "us_equities.parquet")[500_000:504_000]
    whole = fed(tape)
    for cut in np.random.default_rng(0).integers(100, len(tape), 60):
        assert fed(tape[:cut], tape[cut:]) == whole
