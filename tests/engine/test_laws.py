"""The four laws, over every bar kind, path, horizon and model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from river import linear_model, preprocessing

import firsttouch as ft
from firsttouch.engine.kernel import memory
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import Quote
from firsttouch.replay_data import planted
from support.tapes import (
    BAR_KINDS,
    CASES,
    TABLES,
    brisk_config,
    calm_tape,
    market_time_cases,
    own_input_cases,
    rough_tape,
    with_quotes,
)

GROUP = {"groups": {"both": {"symbols": ["A", "B"], "interval": "20s"}}}
MARKET_TIME = market_time_cases()
READY_MADE = MARKET_TIME | own_input_cases()
OWN = {
    "features": {"range": lambda event: event.bars["high"].max() / event.bars["low"].min()},
    "primary": lambda event: int(np.sign(event.features["return_5"])),
    "model": preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    "allow_pickle": True,
}


def every_case():
    for number, (kind, path, horizon) in enumerate(CASES):
        thresholds = ["fixed", "auto", "book" if "_" in kind else "auto"]
        # One in five is quick, which takes in every path and horizon and most kinds of bar.
        marks = pytest.mark.slow if number % 5 else ()
        for threshold in {"auto", thresholds[number % 3]}:
            config = brisk_config(kind, path, horizon, threshold)
            yield pytest.param(number, config, {}, id=f"{kind}-{path}-{horizon}-{threshold}", marks=marks)
    variants = {
        "forest": ({"meta": {"model": "forest"}}, {}),
        "adaptive": ({"meta": {"model": "adaptive"}}, {}),
        "no model": ({"meta": {"model": "none"}}, {}),
        "online": ({"primary": {"kind": "online"}}, {}),
        "crossover": ({"primary": {"kind": "crossover", "fast": 2, "slow": 6}}, {}),
        "external": ({"primary": {"kind": "external"}}, {}),
        "fracdiff": ({"features": {"use": ["fracdiff", "lag_70", "efficiency_9"]}}, {}),
        "group": (GROUP, {}),
        "slow fills": ({"fills": {"latency": "30s"}, "meta": {"gate": False}}, {}),
        "fills at trades": ({"fills": {"kind": "trades"}, "meta": {"model": "none"}}, {}),
        "fills at the print": ({"fills": {"kind": "print"}, "meta": {"gate": False}}, {}),
        "mid": ({"ticks": {"price": "mid"}, "meta": {"gate": False}}, {}),
        "own code": ({}, OWN),
        "trailing": ({"barriers": {"trailing": True, "stop_loss": 3}, "events": {"kind": "every_bar"}}, {}),
    }
    for number, (name, (sections, own)) in enumerate(variants.items()):
        for kind, marks in (("dollar", ()), ("time", pytest.mark.slow)):
            yield pytest.param(
                number, brisk_config(kind, "ticks", "40s", **sections), own, id=f"{name}-{kind}", marks=marks
            )
    for name, (config, _) in READY_MADE.items():
        yield pytest.param(
            name, config, {}, id=name, marks=pytest.mark.slow if name.endswith("dollar") else ()
        )


cases = pytest.mark.parametrize(("seed", "config", "own"), sorted(every_case(), key=lambda case: case.id))


def tape(seed):
    """A third each: no quotes, quote rows, and quote rows with some on trades and some out of order."""
    if seed in READY_MADE:
        ticks = READY_MADE[seed][1]
        absent = {"kind": "trade", "bid": np.nan, "ask": np.nan, "primary_side": np.nan}
        return ticks.assign(**{name: value for name, value in absent.items() if name not in ticks})
    ticks, random = rough_tape(seed), np.random.default_rng(seed)
    sides = np.where(random.random(len(ticks)) < 0.02, random.integers(-1, 2, len(ticks)), np.nan)
    ticks = ticks.assign(primary_side=sides)
    if seed % 3 == 0:
        return ticks.assign(kind="trade", bid=np.nan, ask=np.nan)
    ticks = with_quotes(ticks, seed)
    if seed % 3 == 2:
        on_trades = (ticks.kind == "trade") & (random.random(len(ticks)) < 0.3)
        ticks.loc[on_trades, "bid"], ticks.loc[on_trades, "ask"] = ticks.price - 0.01, ticks.price + 0.01
        moved = (ticks.kind == "quote") & (random.random(len(ticks)) < 0.02)
        ticks["ts"] += pd.to_timedelta(moved * random.choice([-20, -2, 2, 3600], len(ticks)), unit="s")
    return ticks


def chance(seed):
    return np.random.default_rng(len(seed) if seed in READY_MADE else seed)


def single(row):
    if row.kind == "clock":
        return ft.Clock(row.ts)
    if row.kind == "adjustment":
        return ft.Adjustment(row.ts, row.symbol, row.ratio)
    if row.kind == "break":
        return pd.DataFrame([row])
    mood = getattr(row, "mood", np.nan)
    columns = None if np.isnan(mood) else {"mood": mood}
    if row.kind == "event":
        given = [None if pd.isna(value) else value for value in (row.side, row.target, row.end)]
        return ft.GivenEvent(row.ts, row.symbol, *given, row.id, columns)
    if row.kind == "candle":
        prices = row.open, row.high, row.low, row.close
        return ft.Candle(row.ts, row.symbol, *prices, row.volume, row.end, columns=columns)
    if row.kind == "quote":
        return Quote(row.ts.value, row.symbol, row.bid, row.ask)
    primary_side = None if np.isnan(row.primary_side) else row.primary_side
    return ft.Tick(row.ts, row.symbol, row.price, row.size, row.side, primary_side, row.bid, row.ask, columns)


def pieces(ticks, seed, count):
    """Random cuts, and a stretch of single ticks around an off-market print."""
    random = chance(seed)
    prices = ticks["price" if "price" in ticks else "close"].dropna()
    wild = prices.groupby(ticks.symbol).diff().abs().nlargest(5).index[4]
    cuts = sorted({0, 1, 2, len(ticks), *random.integers(len(ticks), size=count), *range(wild, wild + 8)})
    return [ticks.iloc[start:stop] for start, stop in itertools.pairwise(cuts)]


def assert_identical(steps, engine, whole, whole_engine):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(Step.join(steps), name), getattr(whole, name), check_exact=True)
    pd.testing.assert_frame_equal(engine.open_signals().to_pandas(), whole_engine.open_signals().to_pandas())
    assert engine.status() == whole_engine.status()


@cases
def test_a_prefix_of_the_ticks_gives_a_prefix_of_each_table(seed, config, own):
    ticks = tape(seed)
    whole = ft.Engine(config, **own).process(ticks)
    assert whole.count("bars") > 0
    for cut in chance(seed).integers(len(ticks), size=3):
        part = ft.Engine(config, **own).process(ticks.iloc[:cut])
        for name in TABLES:
            known_by_then = getattr(whole, name)[whole.input_rows(name) < cut]
            pd.testing.assert_frame_equal(getattr(part, name), known_by_then, check_exact=True)


@cases
@pytest.mark.slow
def test_batch_sizes_change_nothing(seed, config, own):
    ticks = tape(seed)
    whole_engine, engine = ft.Engine(config, **own), ft.Engine(config, **own)
    whole = whole_engine.process(ticks)
    steps = []
    for number, piece in enumerate(pieces(ticks, seed, 12)):
        if number % 3:
            steps.append(engine.process(piece))
            continue
        steps += [engine.process(single(row)) for row in piece.itertuples(index=False)]
    assert_identical(steps, engine, whole, whole_engine)
    assert own or engine.snapshot() == whole_engine.snapshot()


@cases
@pytest.mark.slow
def test_a_snapshot_and_restore_changes_nothing(seed, config, own):
    ticks = tape(seed)
    whole_engine, engine = ft.Engine(config, **own), ft.Engine(config, **own)
    whole = whole_engine.process(ticks)
    steps = []
    for piece in pieces(ticks, seed, 5):
        steps.append(engine.process(piece))
        engine = ft.Engine.restore(engine.snapshot(), **own)
    assert_identical(steps, engine, whole, whole_engine)


@cases
def test_the_fast_path_changes_nothing(seed, config, own):
    mixed = tape(seed)
    # The fast path has a loop for one symbol and one for many, each with and without optional columns.
    bare = mixed[mixed.kind == "trade"].filter(["ts", "symbol", "price", "size"])
    choices = [mixed, bare, mixed[mixed.symbol == "A"], bare[bare.symbol == "A"]]
    ticks = mixed if seed in READY_MADE else choices[(seed + len(str(config))) % 4]
    fast, full = ft.Engine(config, **own), ft.Engine(config, **own)
    full._memory.cursor["skips_fast_path"] = True
    assert_identical([fast.process(ticks)], fast, full.process(ticks), full)


@pytest.mark.parametrize(
    ("kind", "symbols"),
    [("tick", 1), ("volume", 1), ("dollar", 1), ("dollar", 150), ("dollar", 3), ("tick_run", 3)],
)
def test_the_fast_path_changes_nothing_in_long_bars(kind, symbols):
    """It takes a symbol's run of ticks in blocks, and looks ahead among those of many."""
    ticks = calm_tape(len(kind), 100_000, symbols)
    if symbols == 3:
        # Runs of about a hundred, and stray rows of other symbols within them.
        is_stray = np.random.default_rng(0).random(len(ticks)) < 0.01
        run = np.where(is_stray, "S1", ticks.symbol)
        ticks = ticks.iloc[np.lexsort((run, ticks.index // 300))]
    config = {
        "bars": {"kind": kind},
        "events": {"kind": "every_bar"},
        "primary": {"kind": "long"},
        "barriers": {"target": 0.002, "horizon": "10s"},
    }
    fast, full = ft.Engine(config), ft.Engine(config)
    full._memory.cursor["skips_fast_path"] = True
    # Pieces that are shorter than a block, just as long, and far longer.
    ends = np.cumsum([0, 5000, *range(1, 70), len(ticks)])
    steps, whole = [fast.process(ticks[a:b]) for a, b in itertools.pairwise(ends)], full.process(ticks)
    assert whole.count("labels") > 300 and whole.rejects.reason.nunique() >= 4
    assert_identical(steps, fast, whole, full)


@pytest.mark.parametrize(("kind", "path", "horizon"), CASES[::3])
@pytest.mark.slow
def test_quotes_change_no_bar_event_or_touch(kind, path, horizon):
    ticks, config = tape(2), brisk_config(kind, path, horizon)
    quoted = ft.Engine(config).process(ticks)
    plain = ft.Engine(config).process(ticks[ticks.kind == "trade"].drop(columns=["kind", "bid", "ask"]))
    pd.testing.assert_frame_equal(quoted.bars, plain.bars, check_exact=True)
    pd.testing.assert_frame_equal(quoted.signals.loc[:, :"stop_price"], plain.signals.loc[:, :"stop_price"])
    columns = ["exit_seq", "barrier", "ret", "label", "uniqueness", "exit_order_ts"]
    ours, theirs = quoted.labels.set_index("id").align(plain.labels.set_index("id"), join="inner")
    pd.testing.assert_frame_equal(ours[columns], theirs[columns], check_exact=True)
    assert (ours.net_ret != theirs.net_ret).sum() > 20


@cases
def test_nothing_vanishes(seed, config, own):
    engine = ft.Engine(config, **own)
    ticks = tape(seed)
    step = engine.process(ticks)
    for symbol, status in engine.status().items():
        bars, rejects = (table[table.symbol == symbol] for table in (step.bars, step.rejects))
        quotes_rejected = sum(status.rejected_quotes.values())
        events_rejected = sum(status.rejected_events.values())
        assert rejects.seq.isna().sum() == quotes_rejected + events_rejected + sum(
            status.rejected_other.values()
        )
        rejects, rows = rejects.dropna(subset="seq"), ticks[ticks.kind.isin(["trade", "quote", "candle"])]
        assert (
            rows.symbol == symbol
        ).sum() == status.ticks + status.quotes + quotes_rejected + status.outside_session
        assert status.ticks == status.used + len(rejects) + status.pending
        assert bars.ticks.sum() + (rejects.seq < bars.end_seq.max()).sum() == bars.end_seq.max() + 1
        assert status.events == status.without_target + status.without_side + status.signals
    still_open = engine.open_signals()["id"].to_pylist()
    assert sorted([*step.labels.id, *still_open]) == sorted(set(step.signals.id)) == sorted(step.signals.id)
    if "id" in ticks:
        waiting = [reject.event_id for reject in engine.waiting_events()]
        ended = [*step.signals.event_id, *step.rejects.event_id.dropna(), *waiting]
        assert sorted(ended) == sorted(ticks.id.dropna())


@pytest.mark.parametrize("name", [name for name in MARKET_TIME if not name.startswith("wrong")])
def test_no_row_is_dated_before_the_input_row_that_made_it_known(name):
    config, ticks = MARKET_TIME[name]
    step = ft.Engine(config).process(ticks)
    # The least stamp from each row on, which a wrong stamp or a late one does not raise.
    steady = ticks.ts[::-1].cummin()[::-1].reset_index(drop=True)
    assert (step.signals.signal_ts >= steady[step.input_rows("signals")].array).all()
    labels = step.labels
    assert ((labels.entry_ts <= labels.signal_ts) & (labels.signal_ts <= labels.exit_order_ts)).all()
    assert ((labels.exit_ts <= labels.resolved_ts) & (labels.exit_order_ts <= labels.resolved_ts)).all()
    for table, time in ((step.signals, "signal_ts"), (step.positions, "ts"), (step.bars, "ts")):
        assert all(times.is_monotonic_increasing for _, times in table.groupby("symbol")[time])


@cases
@pytest.mark.slow
def test_other_symbols_and_tight_buffers_change_nothing(seed, config, own, monkeypatch):
    ticks = tape(seed)
    alone = ticks if "groups" in config else ticks[ticks.symbol != "B"]
    expected = ft.Engine(config, **own).process(alone)
    monkeypatch.setattr(memory, "OUTPUT_ROWS", 4)
    monkeypatch.setattr(memory, "FIRST_SLOTS", 1)
    others = rough_tape(99, symbols="XYZ").assign(kind="trade")
    crowd = (
        ticks if ft.Config(**config).group_of_all else pd.concat([ticks, others]).sort_index(kind="stable")
    )
    among_others = ft.Engine(config, **own).process(crowd)
    for name in TABLES:
        table = getattr(among_others, name)
        table = table[table.symbol.isin(alone.symbol)].reset_index(drop=True)
        pd.testing.assert_frame_equal(table, getattr(expected, name), check_exact=True)


@pytest.mark.parametrize("symbols", ["A", "AB"])
@pytest.mark.parametrize("kind", BAR_KINDS)
def test_absent_optional_columns_equal_unknown_ones(kind, symbols):
    ticks, config = rough_tape(0, symbols=symbols), brisk_config(kind, "ticks", "40s", "auto")
    bare, spelled_out = ft.Engine(config), ft.Engine(config)
    expected = spelled_out.process(ticks.assign(side=0, primary_side=np.nan))
    assert_identical([bare.process(ticks.drop(columns="side"))], bare, expected, spelled_out)


@pytest.mark.parametrize("model", ["logistic", "adaptive"])
@pytest.mark.slow
def test_restores_change_nothing_while_the_model_is_trusted_and_trees_are_replanted(model):
    ticks = planted.spells(0, 7000)
    config = {"bars": {"ticks_per_bar": 50}, "events": {"kind": "every_bar"}, "primary": {"width": 1.0}}
    config["meta"] = {"model": model}
    whole_engine, engine = ft.Engine(config), ft.Engine(config)
    whole, steps = whole_engine.process(ticks), []
    for start in range(0, len(ticks), 165_000):
        steps.append(engine.process(ticks.iloc[start : start + 165_000]))
        engine = ft.Engine.restore(engine.snapshot())
    assert whole.count("labels") > 5000
    assert whole.labels.trusted.any()
    assert_identical(steps, engine, whole, whole_engine)


@pytest.mark.parametrize(
    "sections",
    [
        {"meta": {"model": "logistic"}, "volatility": {"lookback": "5min"}},
        {"meta": {"model": "adaptive"}, "barriers": {"horizon": "10min"}},
        {"meta": {"model": "none"}, "primary": {"kind": "online"}, "barriers": {"stop_loss": 0}},
        {
            "session": {"hours": "00:10-23:50", "tz": "UTC", "flat_at_close": True},
            "barriers": {"horizon": "10min"},
        },
    ],
    ids=str,
)
@pytest.mark.slow
def test_state_and_memory_do_not_grow_with_the_stream(sections):
    engine = ft.Engine({"bars": {"ticks_per_bar": 10}, "events": {"kind": "every_bar"}, **sections})
    ticks, sizes = planted.random_walk(0, 4000), []
    for start in range(0, len(ticks), 100_000):
        engine.process(ticks.iloc[start : start + 100_000])
        sizes.append((len(engine.snapshot()), sum(array.nbytes for array in engine._memory.arrays)))
    assert (np.array(sizes[-1]) < 1.25 * np.array(sizes[1])).all()
