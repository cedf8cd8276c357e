"""The engine agrees with a plain batch reference."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from support import reference, reference_fills, reference_screen
from support.comparing import assert_same
from support.tapes import (
    CASES,
    SESSION,
    as_unsplit,
    brisk_config,
    in_sessions,
    rough_tape,
    with_clock_rows,
    with_events,
    with_quiet_spells,
    with_quotes,
    with_splits,
)

SIGNAL = ["event_ts", "entry_seq", "entry_ts", "entry_price", "signal_ts", "side", "target", "adjustment"]
EXIT = [
    "exit_seq",
    "exit_ts",
    "exit_price",
    "resolved_ts",
    "barrier",
    "ret",
    "label",
    "meta_label",
    "uniqueness",
    "exit_adjustment",
]
FILLS = ["exit_order_ts", "fill_kind", "net_ret"]
FILL_PRICES = ["entry_fill", "exit_fill", "entry_spread", "exit_spread"]


def of(symbol, table):
    return table[table.symbol == symbol]


def assert_agrees(ticks, config, least_labels=20):
    engine = ft.Engine(config)
    step = engine.process(ticks)
    pending = 0
    rows = ticks.reindex(columns={"kind": 0, "bid": 0, "ask": 0} | dict.fromkeys(ticks))
    rows["kind"] = ticks.get("kind", "trade")
    rows["side"] = rows.side.where(rows.kind == "event", rows.side.fillna(0))
    is_adjusted = "ratio" in rows
    for symbol in sorted(set(rows.symbol) - {""}):
        own = rows[rows.symbol.isin([symbol, ""])]
        settings = engine.config.for_symbol(symbol)
        ours = {name: as_unsplit(of(symbol, getattr(step, name))) for name in ("bars", "signals", "labels")}
        moments, rejects, held = reference_screen.screen(own, settings)
        used, quotes = moments[moments.is_tick], own[own.kind == "quote"]
        pending += held
        assert_same(
            of(symbol, step.rejects[step.rejects.event_ts.isna()]).fillna({"seq": -1}),
            rejects.fillna(-1).to_dict("records"),
            ["seq", "reason"],
        )

        # Where "auto" closes its bars is tested by its promises. All that follows from them is tested here.
        if settings.bars.threshold == "auto":
            ends = np.searchsorted(moments.seq, ours["bars"].end_seq)
            closed = ends + (settings.bars.kind == "time")
        elif settings.bars.kind == "time":
            ends, closed = reference.time_bars(moments, settings)
        else:
            ends = closed = reference.bar_ends(used, settings.bars)
        bars = reference.make_bars(used, ends, settings)
        assert_same(ours["bars"], bars.to_dict("records"), bars.columns)

        signals = reference.label(moments, ends, closed, bars, settings, own)
        reference_fills.add_fills(signals, moments, quotes, settings)
        labels = [row for row in signals if "net_ret" in row]
        if settings.fills.kind == "print":
            labels.sort(key=lambda row: row["removed"])
        else:
            ours["labels"] = ours["signals"][["id"]].merge(ours["labels"])
        assert_same(ours["signals"], signals, SIGNAL)
        assert_same(ours["labels"], labels, SIGNAL + EXIT + FILLS + FILL_PRICES * (not is_adjusted))
        still_open = as_unsplit(of(symbol, engine.open_signals().to_pandas()))
        assert_same(still_open, [row for row in signals if "net_ret" not in row], SIGNAL)

        expected = reference_fills.positions(
            signals, ours["signals"].bet_size.to_numpy(), settings.positions.step
        )
        positions = of(symbol, step.positions)
        last_at_each_time = positions.groupby(positions.ts.astype("int64")).position.last()
        assert positions.ts.is_monotonic_increasing and (positions.position.diff() != 0).all()
        pd.testing.assert_series_equal(
            reference_fills.changes(last_at_each_time), expected, check_names=False, check_index_type=False
        )
    assert engine.pending == pending
    assert len(step.labels) >= least_labels
    return step


@pytest.mark.parametrize("threshold", ["fixed", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "path", "horizon"), CASES)
def test_every_kind_path_and_horizon_on_a_random_tape(kind, path, horizon, threshold):
    seed = CASES.index((kind, path, horizon))
    assert_agrees(rough_tape(seed), brisk_config(kind, path, horizon, threshold))


@pytest.mark.parametrize(
    "fills",
    [{}, {"latency": "0s"}, {"latency": "20s"}, {"kind": "trades", "latency": "2s"}, {"kind": "print"}],
    ids=str,
)
@pytest.mark.parametrize(
    ("kind", "path", "horizon"), [case for case in CASES if case[0] in ("time", "dollar")]
)
@pytest.mark.slow
def test_fills_on_a_random_tape_with_quotes(kind, path, horizon, fills):
    seed = CASES.index((kind, path, horizon))
    config = brisk_config(kind, path, horizon, fills=fills, meta={"cost_bps": 1, "gate": False})
    step = assert_agrees(with_quotes(rough_tape(seed), seed), config)
    assert set(step.labels.fill_kind) == ({fills["kind"]} if "kind" in fills else {"quotes", "trades"})


@pytest.mark.parametrize(
    "kind", [f"{u}_{s}" for u in ("tick", "volume", "dollar") for s in ("imbalance", "run")]
)
@pytest.mark.slow
def test_the_books_thresholds(kind):
    config = brisk_config(
        kind, "ticks", "6 bars", "book", bars={"book_ticks": 200}, events={"threshold": 0.00053}
    )
    assert_agrees(rough_tape(7), config, least_labels=1)


@pytest.mark.parametrize(
    "sections",
    [
        {"barriers": {"vertical_label": "zero"}},
        {"barriers": {"vertical_label": "band", "profit_take": 0, "stop_loss": 0}},
        {"barriers": {"vertical_label": "band", "profit_take": 0, "stop_loss": 0, "target": 0.0005}},
        {"barriers": {"profit_take": 0}},
        {"barriers": {"stop_loss": 0, "min_target": 0.0005}},
        {"barriers": {"target": 0.0004, "profit_take": 1}, "meta": {"cost_bps": 5}},
        {"barriers": {"target": 0.01, "horizon": "150 bars"}, "events": {"kind": "every_bar"}},
        {"barriers": {"horizon": "1 bar"}, "primary": {"kind": "long"}},
        {"barriers": {"horizon": "1ms"}},
        {"primary": {"kind": "crossover", "fast": 2, "slow": 6}},
        {"primary": {"window": 4, "width": 1.5}, "bars": {"kind": "tick", "threshold": 1}},
        {"volatility": {"lookback": "10min"}},
        {"events": {"threshold": 0.00053}},
        {"ticks": {"spike_filter": False, "max_lateness": "0s"}},
        {"symbols": {"B": {"bars": {"kind": "time", "threshold": "3s"}, "barriers": {"path": "closes"}}}},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["dollar", "time"])
@pytest.mark.slow
def test_other_settings(kind, sections):
    assert_agrees(rough_tape(11), brisk_config(kind, "ticks", "6 bars", **sections))


TIME_AND_DOLLAR = [case for case in CASES if case[0] in ("time", "dollar")]


@pytest.mark.parametrize("quotes", [False, True])
@pytest.mark.parametrize(("kind", "path", "horizon"), TIME_AND_DOLLAR)
@pytest.mark.slow
def test_clock_rows(kind, path, horizon, quotes):
    seed = CASES.index((kind, path, horizon))
    tape = with_quiet_spells(rough_tape(seed), "B")
    tape = with_clock_rows(with_quotes(tape, seed) if quotes else tape, seed)
    assert_agrees(tape, brisk_config(kind, path, horizon, meta={"gate": False}))


@pytest.mark.parametrize(("kind", "path", "horizon"), TIME_AND_DOLLAR)
@pytest.mark.slow
def test_adjustments(kind, path, horizon):
    labels = assert_agrees(with_splits(rough_tape(3)), brisk_config(kind, path, horizon)).labels
    assert labels.adjustment.nunique() > 1


@pytest.mark.parametrize("clock_rows", [False, True])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("kind", "path", "horizon", "sections"),
    [
        *((*case, {}) for case in TIME_AND_DOLLAR),
        (
            "dollar",
            "ticks",
            "1d",
            {"volatility": {"lookback": "1d"}, "barriers": {"profit_take": 4, "stop_loss": 4}},
        ),
        ("time", "ticks", "100s", {"bars": {"threshold": "7s"}, "fills": {"kind": "print"}}),
    ],
    ids=str,
)
@pytest.mark.slow
def test_sessions(kind, path, horizon, sections, flat, clock_rows):
    tape = in_sessions(rough_tape(2 * CASES.index(("time", path, "40s")), 5000, faults=False))
    tape = with_clock_rows(with_quiet_spells(tape, "B"), 0) if clock_rows else tape
    session = SESSION | {"flat_at_close": flat}
    config = brisk_config(kind, path, horizon, session=session, meta={"gate": False}, **sections)
    assert ("close" in set(assert_agrees(tape, config).labels.barrier)) == flat


@pytest.mark.parametrize("quotes", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("kind", "path", "horizon"), TIME_AND_DOLLAR)
def test_given_events(kind, path, horizon, quotes):
    seed = CASES.index((kind, path, horizon))
    trades = rough_tape(seed, faults=False)
    tape = with_events(trades, seed)
    if quotes:
        quoted = with_quotes(trades, seed).query("kind == 'quote'")
        tape = pd.concat([tape, quoted]).sort_values("ts", kind="stable", ignore_index=True)
    config = brisk_config(kind, path, horizon, events={"kind": "given"}, meta={"gate": False})
    assert assert_agrees(tape, config).labels.id.str.contains(".", regex=False).any()


@pytest.mark.parametrize("profit_take", [0, 3])
@pytest.mark.parametrize(("kind", "path", "horizon"), TIME_AND_DOLLAR)
@pytest.mark.slow
def test_trailing_stops(kind, path, horizon, profit_take):
    tape = rough_tape(CASES.index((kind, path, horizon)))
    barriers = {"trailing": True, "profit_take": profit_take}
    config = brisk_config(kind, path, horizon, barriers=barriers, events={"kind": "every_bar"})
    labels = assert_agrees(with_splits(tape) if profit_take else tape, config).labels
    assert ((labels.barrier == "stop_loss") & (labels.label == 1)).any()


def test_hundreds_of_trailing_stops_at_once():
    barriers = {"trailing": True, "profit_take": 0, "stop_loss": 5, "horizon": "1h"}
    config = brisk_config("dollar", "ticks", "40s", barriers=barriers, events={"kind": "given"})
    labels = assert_agrees(with_events(rough_tape(1, symbols="A", faults=False), 1, share=0.5), config).labels
    assert labels.uniqueness.min() < 0.01


@pytest.fixture(scope="module")
def equities(real_data):
    return pd.read_parquet(real_data / "us_equities.parquet").assign(side=0)


@pytest.mark.slow
def test_real_ticks_at_default_settings(equities):
    assert_agrees(equities, None, least_labels=2000)


@pytest.mark.parametrize(
    "config",
    [
        {"bars": {"kind": "time", "threshold": "30s"}, "barriers": {"horizon": "15min"}},
        {"bars": {"threshold": 2e6}, "volatility": {"lookback": "1h"}, "barriers": {"path": "closes"}},
        {"bars": {"kind": "volume_imbalance", "threshold": 3000}},
    ],
    ids=str,
)
@pytest.mark.slow
def test_real_ticks_with_fixed_thresholds(equities, config):
    assert_agrees(equities[equities.symbol == "IBM"], config)


@pytest.mark.parametrize("trailing", [False, True])
@pytest.mark.slow
def test_given_events_on_real_ticks(equities, trailing):
    ticks = equities[equities.symbol == "IBM"].assign(symbol="IBM").reset_index(drop=True)
    config = {"events": {"kind": "given"}, "barriers": {"horizon": "20min", "trailing": trailing}}
    assert_agrees(with_events(ticks.assign(ts=ticks.ts.dt.as_unit("ns")), 0, share=0.01), config, 500)


def lean_quotes(real_data, symbol):
    days = []
    for path in sorted((real_data / "lean_extra/equity/usa/tick" / symbol.lower()).glob("*_quote.zip")):
        rows = pd.read_csv(path, header=None, usecols=[0, 1, 3], names=["ms", "bid", "ask"])
        ts = pd.Timestamp(path.name[:8], tz="America/New_York") + pd.to_timedelta(rows.pop("ms"), unit="ms")
        days.append((rows.where(rows > 0) / 10_000).assign(ts=ts.dt.tz_convert("UTC")))
    return (
        pd.concat(days).dropna(subset=["bid", "ask"], how="all").assign(symbol=symbol, kind="quote", side=0)
    )


@pytest.mark.parametrize("symbol", ["BAC", "IBM"])
@pytest.mark.slow
def test_real_quotes_and_how_near_trades_alone_come(real_data, equities, symbol):
    trades = equities[equities.symbol == symbol].assign(symbol=symbol)
    rows = pd.concat([trades.assign(kind="trade"), lean_quotes(real_data, symbol)])
    rows = rows.assign(ts=pd.to_datetime(rows.ts, utc=True)).sort_values("ts", kind="stable")
    assert_agrees(rows, {"barriers": {"horizon": "2min"}})
    quoted = assert_agrees(rows, None).labels.set_index("id")
    estimated = ft.Engine().process(trades).labels.set_index("id").reindex(quoted.index)
    assert (quoted.fill_kind == "quotes").mean() > 0.95
    assert quoted.net_ret.sum() < 0 < quoted.ret.sum()
    # This file has no sale conditions, so prints that may not set a price fill some of IBM's 100 bets.
    assert (estimated.meta_label == quoted.meta_label).mean() >= {"BAC": 0.93, "IBM": 0.9}[symbol]


@pytest.mark.parametrize("symbol", ["bac", "ibm"])
@pytest.mark.slow
def test_with_sale_conditions_trades_alone_give_the_meta_labels_of_quotes(real_data, symbol):
    trades, quotes = (real_data / tree / "equity/usa/tick" / symbol for tree in ("lean", "lean_extra"))
    quoted = ft.replay(trades, quotes=quotes).labels.set_index("id")
    estimated = ft.replay(trades).labels.set_index("id").reindex(quoted.index)
    assert (estimated.meta_label == quoted.meta_label).mean() >= 0.93
