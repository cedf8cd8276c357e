"""Wrong stamps, bursts, splits, sessions and quiet symbols, live."""

import msgpack
import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.connectors.kafka.monitoring.symbol_health import FEWEST_TICKS, QUIET_SECONDS, SymbolHealth
from firsttouch.connectors.storage.output import read_run, read_table
from support import tapes
from support.live import assert_same_results
from support.market_days import OPENS, market_days, split, stated
from support.workers import wait_until

CONFIG = """
bars = { kind = "tick", threshold = 20 }
events.kind = "every_bar"
barriers = { target = 0.05, horizon = "15min" }
primary.kind = "long"
fills.kind = "print"
meta.model = "none"
groups.pair.symbols = ["LEADER", "MEMBER"]
groups.other.symbols = ["BUSY", "IN_GROUP"]

[symbols]
BROKEN.barriers.horizon = "1d"
FLAT.session = { calendar = "XNYS", flat_at_close = true }
"""
SESSION = ("--set", "session.calendar=XNYS")
HOUR = pd.Timedelta("1h")


def days(symbol, count=2):
    return market_days(count, 1_200, symbol=symbol).assign(kind="trade")


def clock_rows(symbol, times):
    return pd.DataFrame({"ts": times, "symbol": symbol, "kind": "clock", "side": 0})


def faulty_tape():
    """Every symbol has the same walk, and a fault of its own."""
    broken = split(split(days("BROKEN", 3), 1, 0.5), 2, 1 / 3)
    parts = [
        *map(days, ["CLEAN", "FAR", "NEAR", "LEADER", "MEMBER", "BURST", "BUSY", "FLAT"]),
        stated(split(days("SPLIT"), 1, 0.5), 1, 0.5),
        broken,
        days("FLAT")[:30].assign(ts=lambda rows: rows["ts"] - HOUR),
        days("IN_GROUP")[:100],
        days("QUIET")[:100],
        clock_rows("QUIET", pd.date_range(OPENS[0] + HOUR, periods=5, freq="1min")),
    ]
    ticks = pd.concat(parts).sort_values("ts", kind="stable", ignore_index=True)

    def rows_of(symbol, count=1):
        return ticks.index[ticks["symbol"] == symbol][510 : 510 + count]

    for symbol, ahead in {"FAR": "144h", "NEAR": "5min", "LEADER": "1h"}.items():
        ticks.loc[rows_of(symbol), "ts"] += pd.Timedelta(ahead)
    ticks.loc[rows_of("BURST", 20), "price"] /= 10
    return ticks


def test_each_fault_gives_the_right_value_and_the_rows_of_a_replay(app, tmp_path):
    (config := tmp_path / "config.toml").write_text(CONFIG)
    ticks = faulty_tape()
    # The second worker goes on from a snapshot, taken while the burst is held.
    cut = ticks.index[ticks["symbol"] == "BURST"][520]
    app.publish(ticks[:cut], "--config", config, "--partitions", 2)
    app.run("--config", config)
    app.publish(ticks[cut:], "--config", config, "--format", "msgpack")
    log = app.run().err

    exported = app.export()
    assert_same_results(exported, app.replay(ticks, "--config", config))
    counts = read_run(exported)["symbols"]
    labels = dict(list(read_table(exported, "labels").to_pandas().groupby("symbol")))
    rejected = {symbol: one["rejected"] for symbol, one in counts.items() if one["rejected"]}
    assert rejected == {
        "FAR": {"future": 1},
        "NEAR": {"late": 8},
        "LEADER": {"future": 1},
        "BURST": {"spike": 20},
    }
    assert all("tick 510 of NEAR" in row["detail"] for row in app.rows("rejects") if row["symbol"] == "NEAR")
    assert max(own["ret"].abs().max() for own in labels.values()) < 0.03

    np.testing.assert_allclose(labels["SPLIT"]["ret"], labels["CLEAN"]["ret"], atol=1e-12)
    assert labels["SPLIT"]["exit_adjustment"].iloc[-1] == 0.5
    assert counts["BROKEN"]["breaks"] == 2 and "WARNING partition" in log and "BROKEN had 2 breaks" in log

    ended = labels["BROKEN"].query("barrier == 'break'")
    assert set(ended["exit_seq"]) == {1_199, 2_399} and not ended["label"].any()

    flat = labels["FLAT"]
    assert (flat["entry_ts"].dt.date == flat["exit_ts"].dt.date).all()
    assert set(flat["exit_order_ts"][flat["barrier"] == "close"]) == {OPENS[0] + 6.5 * HOUR}
    assert read_run(exported)["this_run"]["skipped"] == {"outside_session": 30}

    for symbol in ("QUIET", "IN_GROUP"):
        last = labels[symbol].iloc[-1]
        assert (counts[symbol]["open"], last["barrier"], last["exit_seq"]) == (0, "vertical", 99)
        assert last["exit_order_ts"] == last["entry_ts"] + pd.Timedelta("15min")
        assert last["resolved_ts"] < OPENS[0] + 1.1 * HOUR


def test_a_worker_names_a_mostly_rejected_symbol_logs_each_break_and_stores_its_trading_hours(app):
    def stored_offsets():
        records = [
            msgpack.unpackb(r.value, strict_map_key=False) for r in app.broker.consume(f"{app.name}.state")
        ]
        return [record["position"]["offset"] for record in records if record["type"] == "snapshot"]

    good = days("GOOD", 3)
    app.publish(good[:100].assign(ts=good["ts"][:100] - 2 * HOUR))
    worker = app.start(*SESSION, "--snapshot-interval", "1h")
    wait_until(
        lambda: worker.metric("firsttouch_skipped_total", reason="outside_session") == 100, "the night"
    )
    assert worker.get("/health?strict") == (200, "ok\n")

    bad = good[:300].assign(symbol="BAD", price=np.where(np.arange(300) < 100, 0.0, 100.0))
    app.publish(pd.concat([good[:1200], bad[:100]]))
    wait_until(lambda: worker.metric("firsttouch_mostly_rejected_symbols") == 1, "the symbol")
    said = "100 of the last 100 ticks of 'BAD' were rejected, most as bad_price"
    assert (worker.get("/health"), worker.get("/health?strict")[0]) == ((200, f"degraded: {said}\n"), 503)
    assert said in worker.output
    wait_until(lambda: stored_offsets()[-1] > 1, "a snapshot with the first ticks' hours")

    broken = split(split(good, 1, 0.5), 2, 0.5)
    app.publish(pd.concat([broken[1200:2400], bad[100:]]))
    worker.wait_for("GOOD had a break at 2024-01-09")
    app.publish(broken[2400:])
    worker.wait_for("GOOD had 2 breaks, the last at 2024-01-10")
    assert worker.get("/health?strict") == (200, "ok\n") and worker.metric("firsttouch_breaks_total") == 2
    assert worker.stop() == 0 and "NEARLY ALL" not in worker.output


@pytest.mark.parametrize(("bad", "found"), [(24, False), (FEWEST_TICKS, True)])
def test_health_goes_by_recent_ticks_and_clears_when_they_stop(bad, found):
    engine, health = ft.Engine(), SymbolHealth(0)
    ticks = tapes.ticks([1.0] * 10_000 + [0.0] * bad + [1.0] * (FEWEST_TICKS - bad))
    for part in (ticks[:0], ticks[:10_000], ticks[10_000:]):
        engine.process(part)
        health.check(engine.status(), now=0)
    assert [one.symbol for one in health.mostly_rejected(1)] == ["A"] * found
    assert not health.mostly_rejected(QUIET_SECONDS)
