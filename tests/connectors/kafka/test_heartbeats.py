"""Clock rows and adjustments from `publish`."""

import numpy as np
import pandas as pd
import pytest

from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.processing.warm import cut_at_first_rows
from firsttouch.connectors.kafka.publishing.pacing import Heartbeats, scheduled
from firsttouch.connectors.sources import table_to_batch
from firsttouch.connectors.sources.batches import are_for_every_symbol, join
from firsttouch.connectors.storage.output import read_run
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import ROW_KINDS
from support.live import BUSY, assert_same_results, tape
from support.tapes import SECOND, START, ticks


def published(frame, rows=10**6):
    batches = [table_to_batch(frame[start : start + rows]) for start in range(0, len(frame), rows)]
    parts = list(scheduled(batches, speed=10, longest_pause=5, heartbeats=Heartbeats(10 * SECOND, SECOND)))
    due = np.concatenate([due for _, due in parts])
    return join([batch for batch, _ in parts]), due - due[0]


def beats(batch):
    return ((batch.ts[are_for_every_symbol(batch)] - START) // SECOND).tolist()


@pytest.mark.parametrize("rows", [1, 2, 100])
def test_heartbeats_keep_time_through_a_quiet_stretch(rows):
    batch, due = published(ticks([1] * 4, [5, 12, 45, 46]), rows)
    assert beats(batch) == [10, 20, 30, 40] and (np.diff(batch.ts) > 0).all()
    assert due == pytest.approx((batch.ts - batch.ts[0]) / SECOND / 10, abs=1e-5)


def test_a_weekend_gets_few_heartbeats_and_one_pause():
    batch, due = published(ticks([1] * 4, [0, 1, 3 * 86_400, 3 * 86_400 + 1]))
    assert 100 < len(beats(batch)) < 200 and beats(batch)[-1] > 0.9 * 3 * 86_400
    assert due[-1] == pytest.approx(5.2, abs=1e-5) and (np.diff(due) >= 0).all()


@pytest.mark.parametrize("off", [3600, 6 * 86_400, 10**8, -(10**8)])
@pytest.mark.parametrize("row", [0, 49, 50, 97, 98, 99])
def test_a_wrong_stamp_makes_no_heartbeat_and_at_most_one_pause(off, row):
    seconds = np.arange(100) + 1
    seconds[row] += off
    batch, due = published(ticks([1] * 100, seconds), 50)
    assert beats(batch) == list(range(10, 100, 10))
    assert 9.5 < due[-1] < 10 + 5 * (row == 99)


def test_heartbeats_that_would_make_ticks_late_are_refused():
    with pytest.raises(LiveError, match="--sort"):
        published(pd.concat([ticks([1] * 500), ticks([1] * 500, symbol="B")]))


@pytest.mark.parametrize("form", ["frames", "json"])
def test_live_equals_a_replay_of_the_same_rows(app, form, tmp_path):
    trades = tape(4000).query("symbol != 'DDD' or index < 2000").reset_index(drop=True)
    stated = pd.DataFrame({"ts": [trades.ts[1500]], "symbol": "AAA", "ratio": 0.5})
    stated.to_csv(path := tmp_path / "splits.csv", index=False)
    trades.loc[(trades.symbol == "AAA") & (trades.ts >= stated.ts[0]), "price"] /= 2
    for row, off in ((700, 3600), (1200, 6 * 86_400), (1800, 10**8)):
        trades.loc[row, "ts"] += off * SECOND
    options = ("--heartbeat", "10s", "--adjustments", path, "--partitions", 3, "--format", form)
    assert "1 adjustments" in app.publish(trades, *options).out
    settings = (*BUSY, "--set", "barriers.horizon=30s", "--set", "fills.kind=print")
    app.run(*settings)

    batch, _ = published(trades)
    rows = pd.DataFrame(dict(batch.columns)).assign(symbol=np.array(batch.symbols)[batch.codes])
    rows["kind"] = [ROW_KINDS[code].name for code in rows.kind]
    assert_same_results(live := app.export(), app.replay(rows, "--adjustments", path, *settings))
    run = read_run(live)
    assert run["counts"]["used"] > len(trades) - 30 and run["symbols"]["DDD"]["open"] == 0


def test_a_warm_symbol_gets_no_clock_row_from_before_its_first_live_row():
    frame = pd.concat([ticks([np.nan], symbol="", kind="clock"), ticks([1, 2], symbol="B"), ticks([3, 4])])
    assert list(map(len, cut_at_first_rows(table_to_batch(frame), {"A"}, Config()))) == [3, 2]
