import hashlib
import random
from contextlib import suppress

import msgpack
import numpy as np
import pandas as pd
import pytest

import firsttouch as ft
from firsttouch.engine.operators.record import FLOAT, INT, Field, RecordType, unstored
from firsttouch.engine.snapshot import format as snapshot
from firsttouch.engine.snapshot.columns import to_records, to_table
from support import snapshot_fixture
from support.snapshot_fixture import CONFIG, ticks_before_and_after
from support.tapes import merged, rough_tape

BEFORE, AFTER = ticks_before_and_after()
OF_BARS_FIRST_TICK = {f"bar.{name}" for name in ("open", "high", "low", "start_seq", "start_ts")}


@pytest.fixture(scope="module")
def data():
    engine = ft.Engine(CONFIG)
    engine.process(BEFORE)
    return engine.snapshot()


def resealed(body):
    return snapshot.MAGIC + snapshot.VERSION.to_bytes(2) + hashlib.sha256(body).digest() + body


@pytest.mark.parametrize("version", range(1, snapshot.VERSION + 1))
def test_a_snapshot_of_each_format_version_opens_whole_and_goes_on(version):
    engine = ft.Engine.restore((snapshot_fixture.FOLDER / f"v{version}.bin").read_bytes())
    was_open = pd.read_parquet(snapshot_fixture.FOLDER / f"v{version}-open.parquet")
    pd.testing.assert_frame_equal(engine.open_signals().to_pandas()[was_open.columns], was_open)
    assert sum(status.ticks for status in engine.status().values()) == len(BEFORE)
    assert all(status.evaluation.model.labels > 10 for status in engine.status().values())
    step = engine.process(AFTER)
    assert step.rejects.price.tolist()[0] == 150
    assert set(was_open.id) < set(step.labels.id)
    assert set(was_open.symbol) == {"A", "B", "C"}


def test_the_current_format_is_still_the_fixtures():
    stored = (snapshot_fixture.FOLDER / f"v{snapshot.VERSION}.bin").read_bytes()
    ours, theirs = (snapshot.read(data)[0] for data in (ft.Engine.restore(stored).snapshot(), stored))
    for name, table in theirs.tables.items():
        assert {column: ours.tables[name][column] for column in table} == table
    assert (ours.symbols, ours.places, ours.models) == (theirs.symbols, theirs.places, theirs.models)


@pytest.mark.parametrize("version", range(1, snapshot.VERSION))
def test_a_migrated_snapshot_holds_what_this_release_makes_of_the_same_ticks(version):
    migrated, config = snapshot.read((snapshot_fixture.FOLDER / f"v{version}.bin").read_bytes())
    # Before version 4 no tick waited after a gap of minutes.
    engine = ft.Engine(config.with_assignments(["ticks.max_lateness=1h"] * (version < 4)))
    engine.process(BEFORE)
    made = snapshot.read(engine.snapshot())[0]
    for name, table in migrated.tables.items():
        for column, stored in table.items():
            ours = made.tables[name][column]
            assert stored.type == ours.type, column
            # These mean nothing in an empty bar.
            if column in OF_BARS_FIRST_TICK:
                begun = table["bar.ticks"].to_array() > 0
                np.testing.assert_allclose(stored.to_array()[begun], ours.to_array()[begun], err_msg=column)
                continue
            # Before version 5 these came from other learners, and a published signal keeps them.
            if version < 5 and column in ("score", "probability", "bet_size", "trusted"):
                continue
            # A migrated state learns these from its last tick on.
            if version < 4 and column.startswith(("gaps.", "last_signal.", "results.hit_rate_at_prints")):
                continue
            # So did the sides of C, the third symbol.
            theirs, mine = (
                values.to_array()[owners.to_array() < (2 if version < 5 else 3)]
                for values, owners in (
                    (stored, table.get("owner", migrated.tables["signals"]["owner"])),
                    (ours, made.tables[name].get("owner", made.tables["signals"]["owner"])),
                )
            )
            np.testing.assert_allclose(theirs, mine, rtol=1e-6, err_msg=column)


@pytest.mark.parametrize("version", range(1, 4))
def test_a_state_from_before_market_time_is_not_rescaled_held_or_broken(version):
    engine = ft.Engine.restore((snapshot_fixture.FOLDER / f"v{version}.bin").read_bytes())
    fresh = ft.Engine(engine.config)
    fresh.process(BEFORE)
    # C's primary learns, from features that older versions worked out in another way.
    after = AFTER[AFTER.symbol != "C"]
    step, expected = engine.process(after), fresh.process(after)
    pd.testing.assert_frame_equal(step.bars, expected.bars)
    columns = ["entry_price", "adjustment", "exit_seq", "exit_adjustment", "barrier", "ret"]
    ours, theirs = (one.labels.set_index("id")[columns].sort_index() for one in (step, expected))
    pd.testing.assert_frame_equal(ours, theirs)
    assert set(ours.adjustment) == set(ours.exit_adjustment) == {1}
    assert (step.labels.net_ret - step.labels.ret).abs().max() < 0.02
    assert step.rejects.seq.tolist() == expected.rejects.seq.tolist()
    assert (engine.pending, engine.warnings()) == (fresh.pending, [])


def test_any_msgpack_reader_can_open_the_body(data):
    body = msgpack.unpackb(data[42:], strict_map_key=False)
    assert body["config"] == ft.Config(**CONFIG).to_dict()
    assert body["symbols"] == ["A", "B", "C"]
    seen = body["tables"]["symbols"]["screen.ticks_seen"]
    assert np.frombuffer(seen["values"], seen["type"]).tolist() == BEFORE.groupby("symbol").size().tolist()


STORED = RecordType(params=unstored(span=INT), count=INT, sums=Field(FLOAT, ("buys", "sells")))


def stored_table():
    return to_table(STORED, [np.array([((9,), 3, (1.5, 2.5))], STORED.dtype)])


def test_fields_can_be_added_renamed_and_reordered_without_a_migration():
    later = RecordType(
        sums=Field(FLOAT, ("unknown", "sells", "buys"), default=-1.0),
        quote=Field(RecordType(bid=FLOAT, ts=Field(INT, default=7)), default=0.5),
        ticks=Field(INT, stored_as="count"),
        params=unstored(span=INT, width=FLOAT),
    )
    [record] = to_records(later, stored_table())
    assert record["sums"].tolist() == [-1.0, 2.5, 1.5]
    assert (record["ticks"], record["quote"].tolist(), record["params"].tolist()) == (3, (0.5, 7), (0, 0.0))


def test_a_fields_name_does_not_decide_whether_it_is_stored():
    kind = RecordType(rule=INT, params=RecordType(room=INT), scratch=unstored(count=INT))
    assert list(kind.stored_fields) == ["rule", "params.room"]


def test_a_new_field_without_a_default_is_named():
    with pytest.raises(ValueError, match="extra is missing, and has no default"):
        to_records(RecordType(count=INT, sums=Field(FLOAT, ("buys", "sells")), extra=INT), stored_table())


def test_a_stored_field_is_never_dropped_in_silence():
    with pytest.raises(ft.SnapshotError, match=r"'sums\.buys'.*later release"):
        to_records(RecordType(count=INT), stored_table())


def test_every_cut_and_flipped_bit_is_refused(data):
    chance = random.Random(0)
    for position in [*range(60), *chance.sample(range(len(data)), 200)]:
        flipped = bytearray(data)
        flipped[position] ^= 1 << chance.randrange(8)
        for damaged in (data[:position], bytes(flipped)):
            with pytest.raises(ft.SnapshotError, match="damaged"):
                ft.Engine.restore(damaged)


def test_a_later_format_is_refused_by_name(data):
    with pytest.raises(ft.SnapshotError, match=r"format version 99.*later release"):
        ft.Engine.restore(data[:8] + (99).to_bytes(2) + data[10:])


@pytest.mark.slow
def test_damage_under_a_good_checksum_is_refused_or_harmless(data):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        body = bytearray(data[42:])
        for _ in range(chance.choice([1, 1, 8])):
            body[chance.randrange(len(body))] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        try:
            engine = ft.Engine.restore(resealed(bytes(body)))
        except ft.FirsttouchError:
            refused += 1
            continue
        # Numbers that are wrong but possible cannot be told from right ones. They must not corrupt memory.
        with suppress(ArithmeticError, ValueError, KeyError):
            engine.process(AFTER[:300])
    assert refused > 30


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"barriers": {"stop_loss": 2}}, "barriers.stop_loss was 3.0 and is now 2.0"),
        (
            {"symbols": {"A": {"bars": {"kind": "tick"}}}},
            "symbols.A.bars.kind was 'dollar' and is now 'tick'",
        ),
        ({"symbols": {"C": {}}}, "symbols.C.primary.kind was 'online' and is now 'bollinger'"),
        ({"groups": {"pair": {"symbols": ["A", "B", "D"]}}}, "groups.pair has other members"),
    ],
)
def test_another_config_is_refused_by_key(data, change, named):
    with pytest.raises(ft.SnapshotError, match=named):
        ft.Engine.restore(data, merged(CONFIG, **change))


def test_an_override_for_a_new_symbol_fits_and_is_in_force(data):
    override = {"bars": {"kind": "tick", "threshold": 5}, "features": {"use": ["lag_2"]}}
    config = merged(CONFIG, symbols={"NEW": override}, ticks={"max_lateness": "5000ms"})
    engine = ft.Engine.restore(data, config)
    assert set(engine.process(rough_tape(0, symbols=["NEW"])).bars.ticks) == {5}
    labels = engine.process(AFTER).labels
    pd.testing.assert_frame_equal(
        labels[(same := ft.Engine.restore(data).process(AFTER).labels).columns], same
    )
    assert labels.f_lag_2.isna().all()


def test_groups_can_be_split_off_and_put_together_again(data):
    engine, rejoined = ft.Engine.restore(data), ft.Engine(CONFIG)
    assert ft.Engine.restore(engine.snapshot(["pair"])).symbols == ["A", "B"]
    for group in ("C", "pair"):
        rejoined.absorb(engine.snapshot([group]))
    assert rejoined.snapshot() == data
    with pytest.raises(ft.SnapshotError, match="already has a state for A"):
        rejoined.absorb(data)


def test_an_old_state_goes_on_with_fills_at_the_print_also_under_its_old_config():
    stored = (snapshot_fixture.FOLDER / "v1.bin").read_bytes()
    labels = ft.Engine.restore(stored, CONFIG).process(AFTER).labels
    assert set(labels.fill_kind) == {"print"}
    assert labels.net_ret.equals(labels.ret) and labels.entry_fill.equals(labels.entry_price)
    changed = ft.Engine.restore(stored, merged(CONFIG, fills={"kind": "auto"}))
    assert changed.changes == ["fills.kind was 'print' and is now 'auto'"]
    assert changed.process(AFTER).labels.fill_kind.iloc[-1] == "trades"


def test_a_newer_setting_that_a_config_leaves_out_keeps_its_stored_value():
    made = ft.Engine({"fills": {"latency": "1s"}, "symbols": {"FX": {"ticks": {"price": "mid"}}}})
    made.process(ft.Tick(0, "FX", 1.0, 1.0))
    config = ft.Config().with_assignments(["symbols.NEW.bars.kind=tick"])
    restored = ft.Engine.restore(made.snapshot(), config).config
    assert (restored.fills.latency, restored.for_symbol("FX").ticks.price) == ("1s", "mid")
    assert (restored.ticks.price, restored.for_symbol("NEW").bars.kind) == ("trade", "tick")
