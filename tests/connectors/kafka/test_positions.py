"""Whoever follows the positions topic ends up with each symbol's position."""

import json

import pandas as pd

from firsttouch.connectors.storage.output import read_run, read_table
from support.live import BUSY, as_messages, assert_followed, tape

ALWAYS_BETS = (*BUSY, "--set", "meta.model=none")


def test_a_warm_app_states_each_position_that_is_not_0_once_and_on_its_own_partition(app, tmp_path):
    ticks, state = tape(9000), tmp_path / "history.state"
    before = read_run(app.replay(ticks[:6000], "--state", state, *ALWAYS_BETS))["symbols"]
    held = {symbol: one["position"] for symbol, one in before.items() if one["position"]}
    assert 0 < len(held) < len(before)
    app.broker.create_topic(app.topic, 2)
    app.broker.produce(app.topic, as_messages(ticks[6000:6030]), partition=0)
    app.run("--state", state)
    assert {row["symbol"]: row["position"] for row in app.rows("positions")[: len(held)]} == held

    strays = pd.concat([ticks[6000:6030], ticks[6000:6001].assign(symbol="NEW")])
    app.broker.produce(app.topic, as_messages(strays), partition=1)
    app.broker.produce(app.topic, as_messages(ticks[6030:]), partition=0)
    app.run("--reject-strays")

    assert {record.partition for record in app.broker.consume(f"{app.name}.positions")} == {0}
    live = read_table(exported := app.export(), "positions")
    assert live[len(held) :] == read_table(app.replay(ticks, "--state", state), "positions")
    assert_followed(app, exported)


def test_tail_shows_positions(app):
    app.publish(tape(3000))
    app.run(*ALWAYS_BETS)
    rows = [{key: row[key] for key in ("symbol", "ts", "position")} for row in app.rows("positions")]

    shown = app.command("tail", "positions", "--until-end", "--from-start").out
    assert list(map(json.loads, shown.splitlines())) == rows != []
    header, last = app.command("tail", "positions", "--until-end", "--table", "-n", 1).out.splitlines()
    assert header.split() == ["ts", "symbol", "position"]
    assert last.split()[2:] == [rows[-1]["symbol"], f"{rows[-1]['position']:g}"]
