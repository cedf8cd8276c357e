import pytest

import firsttouch as ft
from firsttouch.engine.operators.features import FEATURES
from firsttouch.engine.operators.primaries import PRIMARIES
from firsttouch.engine.ticks import COLUMNS, ROW_KINDS, TRADE
from support.tapes import EVERY_TICK, ticks


def test_an_unknown_feature_fails_loudly():
    engine = ft.Engine(EVERY_TICK)
    engine._memory.arrays.feature_plans["number"][0] = len(FEATURES)
    with pytest.raises(ValueError, match="unknown feature"):
        engine.process(ticks([100, 101]))


def test_an_unknown_primary_fails_loudly():
    engine = ft.Engine(EVERY_TICK)
    engine._memory.templates.symbols["primary"]["params"]["number"] = len(PRIMARIES)
    with pytest.raises(ValueError, match="unknown primary"):
        engine.process(ticks([100, 101]))


def test_a_single_tick_can_give_every_column_of_a_trade_but_a_candles_open():
    assert {*ft.Tick._fields, "candle_open"} == {"symbol", "columns", *TRADE.required, *TRADE.optional}
    assert {name for kind in ROW_KINDS for name in (*kind.required, *kind.optional)} <= set(COLUMNS)


def test_the_help_of_the_setting_names_every_primary():
    described = ft.Config().primary.model_json_schema()["properties"]["kind"]["description"]
    assert all(name in described for name in PRIMARIES)


def test_an_optional_value_of_none_is_absent():
    steps = [ft.Engine(EVERY_TICK).process(ft.Tick(0, "A", 100, 1, side)) for side in (None, 0)]
    assert steps[0].bars.equals(steps[1].bars)
