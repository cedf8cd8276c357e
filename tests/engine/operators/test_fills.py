"""Fills and positions on tapes short enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import Quote
from support.tapes import EVERY_TICK, START, merged, ticks

MS = 10**6
BASE = merged(EVERY_TICK, fills={"kind": "auto"})


def trade(ms, price, side=0, **more):
    return ft.Tick(START + ms * MS, "A", price, 1.0, side, **more)


def quote(ms, bid=None, ask=None):
    return Quote(START + ms * MS, "A", bid, ask)


def bet(ms, price=100.0, position=1, **more):
    """The one tick that makes a signal, as long as the others give a `primary_side` of 0."""
    return trade(ms, price, primary_side=position, **more)


def run(rows, **sections):
    config = merged(BASE, **{"primary": {"kind": "external"}, **sections})
    engine = ft.Engine(config)
    rows = [
        row._replace(primary_side=row.primary_side or 0) if isinstance(row, ft.Tick) else row for row in rows
    ]
    steps = []
    for row in rows:
        steps.append(engine.process(row))
        engine = ft.Engine.restore(engine.snapshot())
    return Step.join(steps), engine


def only_label(rows, **sections):
    [label] = run(rows, **sections)[0].labels.itertuples()
    return label


def ms(ts):
    return (ts.value - START) // MS


def test_orders_fill_at_the_last_quote_stamped_at_or_before_their_arrival():
    rows = [quote(0, 99.9, 100.1), bet(10), quote(11, ask=100.2), quote(12, ask=100.3)]
    rows += [trade(20, 101.5), quote(21, 101.2, 101.6), quote(22, 90, 91)]
    label = only_label(rows, meta={"cost_bps": 3})
    assert (label.entry_fill, label.exit_fill, label.fill_kind) == (100.2, 101.2, "quotes")
    assert (label.entry_price, label.exit_price, label.barrier) == (100, 101.5, "profit_take")
    assert label.net_ret == pytest.approx(101.2 / 100.2 - 1 - 0.0003)
    assert (label.spread, label.entry_spread, label.exit_spread) == pytest.approx((0.002, 0.3, 0.4))
    assert (ms(label.exit_order_ts), ms(label.resolved_ts)) == (20, 21)


def test_a_short_sells_at_the_bid_and_a_touch_that_the_spread_eats_is_no_win():
    rows = [bet(0, position=-1, bid=99.0, ask=100.0), trade(10, 98.9, bid=98.9, ask=99.5), trade(20, 99)]
    label = only_label(rows)
    assert (label.entry_fill, label.exit_fill, label.label, label.meta_label) == (99, 99.5, 1, 0)


@pytest.mark.parametrize(
    ("standing", "entry_fill"),
    [
        (quote(0, 100.1, 100.1), 100.1),
        (quote(0, 100.2, 100.1), 100.5),
        (quote(0, None, 100.1), 100.5),
        (quote(0, 0, 100.1), 100.5),
        (quote(0, 100, np.inf), 100.5),
        (quote(0, 0.01, 0.02), 100.5),
        (quote(0, 100, 199_999.99), 100.5),
        (quote(600_000, 100, 100.1), 100.5),
        (quote(11 - 900_000, 100, 100.1), 100.1),
        (quote(10 - 900_000, 100, 100.1), 100.5),
    ],
    ids=[
        "locked",
        "crossed",
        "never a bid",
        "empty bid",
        "no price",
        "off the market",
        "a stub",
        "ten minutes ahead",
        "15 minutes old",
        "older",
    ],
)
def test_an_unusable_quote_falls_back_to_the_first_trade_on_the_paying_side(standing, entry_fill):
    rows = [
        standing,
        bet(10),
        trade(10, 100.4, 1),
        trade(11, 100.3, -1),
        trade(11, 100.5, 1),
        trade(11, 100.6, 1),
    ]
    label = only_label([*rows, trade(20, 102, bid=101.9, ask=102.0), trade(30, 102)])
    assert (label.entry_fill, label.exit_fill) == (entry_fill, 101.9)
    assert label.fill_kind == ("quotes" if entry_fill == 100.1 else "trades")


def test_a_bet_is_open_until_its_exit_fills_and_its_position_does_not_wait():
    rows = [bet(0), trade(5, 100.1), trade(10, 101), trade(15, 101.2)]
    step, engine = run(rows)
    assert (step.count("labels"), engine.open_signals()["id"].to_pylist()) == (0, ["A:0"])
    assert engine.status()["A"].open == 1
    assert [(ms(ts), position) for _, ts, position in step.positions.to_numpy()] == [(0, 1), (10, 0)]
    label = only_label([*rows, trade(20, 101.1)])
    assert (label.entry_fill, label.exit_fill, ms(label.exit_ts), ms(label.resolved_ts)) == (
        100.1,
        101.1,
        10,
        20,
    )


def test_an_exit_never_fills_before_its_entry():
    label = only_label([bet(0), trade(5, 98), trade(10, 97), trade(15, 97.5), trade(20, 97.2)])
    assert (label.barrier, label.entry_fill, label.exit_fill) == ("stop_loss", 97.5, 97.2)


@pytest.mark.parametrize("wrong", [[], [quote(3_600_000, 50, 51)]], ids=["in order", "a stamp an hour ahead"])
def test_an_exit_at_a_deadline_gets_the_quote_of_that_time(wrong):
    rows = [quote(0, 99.9, 100.1), bet(0), quote(50, 99.8, 100.1), *wrong, quote(1001, 100.3, 100.4)]
    step, _ = run([*rows, quote(1002, 100.7, 100.8), trade(5000, 100.8)], barriers={"horizon": "1s"})
    [label] = step.labels.itertuples()
    assert (label.barrier, label.exit_price, label.exit_fill) == ("vertical", 100, 100.3)
    assert (ms(label.exit_order_ts), ms(label.resolved_ts), ms(step.positions.ts[1])) == (1000, 5000, 1000)


def test_with_no_trade_on_the_paying_side_the_thousandth_fills():
    prices = np.append([100, 100.5], 101 + np.arange(1500) / 100)
    tape = ticks(prices, primary_side=np.append(1, np.zeros(len(prices) - 1)))
    [label] = ft.Engine(merged(BASE, primary={"kind": "external"})).process(tape).labels.itertuples()
    assert (label.exit_seq, label.exit_fill) == (2, prices[1002])


@pytest.mark.parametrize("quoted", [False, True])
@pytest.mark.parametrize("seconds_apart", [0, 0.001, 1])
def test_memory_stays_bounded_while_fills_wait(seconds_apart, quoted):
    engine = ft.Engine(merged(BASE, bars={"threshold": 10}))
    tape = ticks(100 * 1.0005 ** np.arange(24_000), np.arange(24_000) * seconds_apart)
    tape = tape.assign(bid=tape.price * 1.01, ask=tape.price) if quoted else tape
    sizes = []
    for start in range(0, len(tape), 6000):
        engine.process(tape[start : start + 6000])
        sizes.append((engine.status()["A"].open, sum(array.nbytes for array in engine._memory.arrays)))
    assert sizes[-1] == sizes[1]
    assert 100 <= sizes[-1][0] < 220


def test_the_position_is_the_rounded_mean_of_the_running_bets():
    rows = [bet(0), bet(10), bet(20, 100.5, -1), bet(30, 100.5), trade(40, 101), trade(50, 102)]
    assert run(rows)[0].positions.position.tolist() == [1, 0.3, 0.5, 0]
    assert run(rows, positions={"step": 0})[0].positions.position.tolist() == [1, 1 / 3, 0.5, 0]


def test_a_bet_that_replaces_another_on_one_tick_changes_no_position():
    assert run([bet(0), bet(10, 102), trade(20, 90)])[0].positions.position.tolist() == [1, 0]


def test_bad_quotes_are_rejects_with_no_seq():
    step, engine = run([trade(10_000, 100), quote(10_000), quote(0, 99, 101), trade(10_001, 100)])
    assert step.rejects.reason.tolist() == ["bad_quote", "late"]
    assert step.rejects.seq.isna().all() and step.rejects.bid[1] == 99
    assert step.bars.end_seq.tolist() == [0, 1]
    assert engine.status()["A"].rejected_quotes == {"late": 1, "bad_quote": 1}


def test_quotes_alone_are_ticks_at_their_mid():
    rows = [quote(0, bid=99), quote(10, ask=101), quote(20, 103, 104), quote(30, bid=0), quote(40, bid=102)]
    step, engine = run(rows, ticks={"price": "mid"}, primary={"kind": "long"})
    assert step.bars[["end_seq", "close", "volume"]].to_numpy().tolist() == [
        [0, 100, 1],
        [1, 103.5, 1],
        [2, 103, 1],
    ]
    assert step.labels[["entry_fill", "exit_fill"]].to_numpy().tolist() == [[101, 103]]
    assert (engine.status()["A"].ticks, engine.status()["A"].quotes) == (3, 2)


def test_asking_for_quotes_that_never_come_is_said():
    assert run([trade(0, 100)])[1].warnings() == []
    assert "A has had no quote" in run([trade(0, 100)], fills={"kind": "quotes"})[1].warnings()[0]


def test_orders_go_back_with_a_clock_whose_first_stamps_were_wrong():
    year = 365 * 86_400_000
    rows = [
        bet(year),
        trade(year + 1, 99.9),
        *(trade(10 * n, price) for n, price in enumerate([99.9, 100, 100, 102, 101.9])),
    ]
    step, _ = run(rows)
    assert step.labels[["entry_fill", "exit_fill"]].to_numpy().tolist() == [[100, 101.9]]
    assert step.labels.resolved_ts[0] < pd.Timestamp(START + 1000 * MS, tz="UTC")


def test_a_quote_that_was_overtaken_changes_nothing():
    rows = [
        quote(5, 99.9, 100.1),
        quote(4, 98, 99),
        bet(10),
        trade(20, 102, bid=101.9, ask=102.0),
        trade(30, 102),
    ]
    assert only_label(rows).entry_fill == 100.1


def test_where_quotes_run_ahead_no_row_is_known_before_the_quote_that_it_used():
    label = only_label(
        [quote(50, 99.9, 100.1), bet(0), trade(5, 100), quote(70, 101.9, 102), trade(20, 102), trade(80, 102)]
    )
    assert (label.entry_fill, label.exit_fill, ms(label.resolved_ts)) == (100.1, 101.9, 70)
    assert np.isnan(label.spread)


def quoted_walk(lag=0):
    prices = pd.Series(100 + np.random.default_rng(0).integers(-1, 2, 6000).cumsum() / 100)
    return ticks(prices, bid=prices.shift(lag) - 0.01, ask=prices.shift(lag) + 0.01)


def test_quotes_change_no_side_of_a_primary_that_learns():
    config = {"bars": {"ticks_per_bar": 5}, "events": {"kind": "every_bar"}, "primary": {"kind": "online"}}
    quoted = ft.Engine(config).process(quoted_walk()).signals
    plain = ft.Engine(config).process(quoted_walk().drop(columns=["bid", "ask"])).signals
    assert quoted.side.equals(plain.side) and quoted.side.nunique() == 2
    assert not quoted.f_hit_rate.equals(plain.f_hit_rate)


def test_a_far_off_mid_does_not_value_running_bets():
    engine = ft.Engine()
    engine.process(tape := quoted_walk()[:100])
    last = tape.iloc[-1]
    for bid, expected in ((last.price - 0.03, last.price - 0.01), (last.price / 2, last.price)):
        engine.process(Quote(last.ts.value, "A", bid))
        engine.process(ft.Tick(last.ts, "A", last.price, 1e9))
        assert engine._memory.arrays.updates[0]["mark"] == pytest.approx(expected)


@pytest.mark.parametrize(("lag", "warnings"), [(1, 0), (100, 1)])
def test_quotes_on_another_clock_are_warned_of(lag, warnings):
    engine = ft.Engine({"bars": {"ticks_per_bar": 20}, "meta": {"model": "none"}})
    engine.process(quoted_walk(lag))
    assert ["another clock" in text for text in engine.warnings()] == [True] * warnings
