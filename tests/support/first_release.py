"""What the first release left in tests/fixtures/first_release, and how its continuation is judged.

`first_release_writer.py` made those files.
"""

import json
from copy import deepcopy
from pathlib import Path

import msgpack
import pandas as pd

import firsttouch as ft
from support.awkward_tables import assert_same_table

FOLDER = Path(__file__).parents[1] / "fixtures" / "first_release"

SNAPSHOT_AT, STOPPED_AT = 1_500, 1_800
"""Counts of ticks: those in the Kafka app's snapshot, and all that the app and the replay had read."""

ALPACA_STOPPED_AT = 1_400
"""The messages that the app on Alpaca's feed had committed, all of them after its snapshot."""

APP, TOPIC = "first-release", "first-release-ticks"

CONFIG = {
    "bars": {"ticks_per_bar": 8},
    "fills": {"kind": "print"},
    "symbols": {"CCC": {"events": {"kind": "every_bar"}}},
}
"""Makes today's code compute what the stored states do. If a default changes, name the old value here."""

PLACE = ["file", "line", "partition", "offset", "detail"]
"""Where a reject was read, and how it was worded."""

SIZING = ["score", "probability", "bet_size", "trusted"]
"""The first release worked these out in another way, so an uninterrupted replay is no measure of them."""


def ticks():
    """Synthetic, and stored because a later numpy may draw other random numbers."""
    return pd.read_parquet(FOLDER / "ticks.parquet")


def alpaca_messages():
    """AAA's ticks as Alpaca sends them, with quotes and with prints at an average price."""
    messages = []
    for number, tick in enumerate(ticks().query("symbol == 'AAA'").itertuples()):
        stamp = {"S": "AAA", "t": f"{pd.Timestamp(tick.ts).isoformat()}Z", "z": "C"}
        conditions = ["@", "W"] if number % 7 == 3 else ["@"]
        messages.append(
            stamp | {"T": "t", "i": number, "x": "V", "p": tick.price, "s": tick.size, "c": conditions}
        )
        if number % 5 == 0:
            quote = {"T": "q", "bp": 99.0, "bs": 1, "ap": 101.0, "as": 1}
            messages += [stamp | quote, stamp | quote | {"S": "ONLY_QUOTED"}]
    return [json.dumps(message).encode() for message in messages]


def renamed(app, topics):
    """The stored topics under this app's name, so that tests can share a broker."""
    app.topic = f"{app.name}-ticks"
    topics = {name.replace(APP, app.name): partitions for name, partitions in deepcopy(topics).items()}
    definition = topics[f"{app.name}.meta"][0][0]
    definition[3] = msgpack.packb(msgpack.unpackb(definition[3]) | {"topic": app.topic})
    return topics


def by_symbol(folder, name, without=()):
    table = ft.read_table(folder, name).sort_by("symbol")
    return table.select([column for column in table.column_names if column not in (*PLACE, *without)])


def assert_as_uninterrupted(folder, scratch):
    """Each symbol's rows equal those of one replay of all the ticks, in today's columns, sizing apart."""
    ft.replay(ticks(), CONFIG, out=scratch)
    for name in ("bars", "signals", "labels", "open", "rejects"):
        assert_same_table(by_symbol(folder, name, SIZING), by_symbol(scratch, name, SIZING))
    found, expected = ft.read_run(folder), ft.read_run(scratch)
    assert (found["config"], found["counts"]) == (expected["config"], expected["counts"])
    assert _without_sizing(found) == _without_sizing(expected)
    for symbol, one in expected["symbols"].items():
        assert _without_sizing(found["symbols"][symbol]) == _without_sizing(one)
        counts = one.keys() - {"position", "gate", "evaluation"}
        assert {key: found["symbols"][symbol][key] for key in counts} == {key: one[key] for key in counts}
    assert_published_sizes_hold(folder)


def _without_sizing(described):
    evaluation = described["evaluation"]
    return evaluation["primary"], evaluation["fills"]["kinds"], evaluation["fills"]["mean_net_ret"]


def assert_published_sizes_hold(folder):
    """The first release's rows stay, labels repeat their signals, and positions follow those signals."""
    signals, labels, still_open, positions = (
        ft.read_table(folder, name).to_pandas() for name in ("signals", "labels", "open", "positions")
    )
    stored = pd.read_parquet(FOLDER / "parquet" / "out" / "signals.parquet").set_index("id")
    signals = signals.set_index("id")
    pd.testing.assert_frame_equal(signals.loc[stored.index, stored.columns], stored, check_exact=True)
    repeated = pd.concat([labels, still_open]).set_index("id")
    pd.testing.assert_frame_equal(repeated.loc[signals.index, signals.columns], signals, check_exact=True)

    assert positions["position"].any()
    for symbol, ts, position in positions.drop_duplicates(["symbol", "ts"], keep="last").values:
        bets = repeated[(repeated["symbol"] == symbol) & (repeated["bet_size"] > 0)]
        running = bets[(bets["signal_ts"] <= ts) & ~(bets["exit_order_ts"] <= ts)]
        mean = (running["side"] * running["bet_size"]).mean() if len(running) else 0
        assert abs(position - mean) <= 0.05 + 1e-9
    last = dict(positions[["symbol", "position"]].values)
    for symbol, one in ft.read_run(folder)["symbols"].items():
        assert last.get(symbol, 0) == one["position"]


HELD_CONFIG = {
    "bars": {"kind": "tick", "threshold": 1},
    "events": {"kind": "every_bar"},
    "barriers": {"target": 0.01, "horizon": "10s"},
    "primary": {"kind": "long"},
    "meta": {"model": "none"},
    "groups": {"pair": {"symbols": ["BUSY", "QUIET"]}},
}
HELD_SNAPSHOT_AT, HELD_STOPPED_AT = 40, 200
"""Counts of each symbol's ticks, as for the other app."""


def held_ticks():
    """Ticks that the first release came to at other offsets, with each one's `number` within its symbol.

    NIGHT pauses twice, the second time just before the stop. WRONG's last stamp before it is an hour ahead.
    SPIKE has had one tick back from a spike by then. QUIET has had none for long, while BUSY trades on.
    """
    number = pd.RangeIndex(260).to_series()
    seconds = {
        "NIGHT": number + 30_000 * (number >= 100) + 30_000 * (number >= HELD_STOPPED_AT - 2),
        "WRONG": number + 3_600 * (number == HELD_STOPPED_AT - 1),
        "SPIKE": number,
        "BUSY": number,
        "QUIET": number[(number < 150) | (number >= 220)],
    }
    each = [
        pd.DataFrame({"number": own.index, "ts": (1_700_000_000 + own) * 10**9, "symbol": symbol})
        for symbol, own in seconds.items()
    ]
    frame = pd.concat(each).sort_values("number", kind="stable", ignore_index=True)
    frame = frame.assign(price=100 + frame["number"] ** 2 % 7 / 100, size=1.0)
    frame.loc[(frame["symbol"] == "SPIKE") & (frame["number"] == HELD_STOPPED_AT - 2), "price"] = 103.0
    return frame


def send_held(broker, topic, start, stop):
    """The ticks with these numbers. All have the group's key, which is as good as any for the others."""
    part = held_ticks().query("@start <= number < @stop").drop(columns="number")
    broker.produce(topic, [json.dumps(tick).encode() for tick in part.to_dict("records")], key=b"pair")
