from datetime import timedelta

import numpy as np
import pytest

import firsttouch as ft
from firsttouch.connectors.config_file import load_config
from firsttouch.engine.config.changes import conflicts
from firsttouch.engine.config.config import SECTIONS


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("bars.knd=tick", "bars.knd: unknown key; the nearest is bars.kind"),
        ("bar.kind=tick", "bar: unknown key; the nearest is bars"),
        ("bars.horizon=1h", "the nearest is barriers.horizon"),
        ("bars.kind=dolar", "bars.kind = 'dolar'.*the nearest is 'dollar'"),
        ("bars.threshold=book", 'bars.threshold: "book" is for imbalance and run bars'),
        ("bars.threshold=5min", 'bars.threshold: a duration is for kind = "time"'),
        ("bars.threshold=-1", "bars.threshold = -1.*above 0"),
        ("bars.ticks_per_bar=true", "bars.ticks_per_bar = True: expected a number"),
        ("barriers.horizon=40", 'barriers.horizon = 40.*"40 bars"'),
        ("barriers.horizon=1M", "barriers.horizon = '1M'"),
        ("barriers.horizon=0 bars", "more than zero"),
        ("barriers.stop_loss=nan", "barriers.stop_loss = nan"),
        ("barriers.target=volatilty", 'the nearest is "volatility"'),
        ("meta.model=logstic", 'the nearest is "logistic"'),
        ('features.use=["ret_5"]', 'the nearest is "return_5"'),
        ('features.use=["market_return"]', r"every member of a \[groups.NAME\]"),
        ("features.custom.side=mine:side", "side is the name of a built-in feature"),
        ("primary.fast=50", "primary.fast: must be below slow"),
        ("symbols.BRK.B.bars.knd=tick", "symbols.BRK.B.bars.knd: unknown key"),
        ("symbols.SPY.bras.kind=tick", "symbols.SPY.bras: unknown key; the nearest is bars"),
        ('groups.pair.symbols=["A", "A"]', "A is already in pair"),
        ("bars=3", "expected a section"),
        ("bars.kind", "expected section.key=value"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(assignment, message):
    with pytest.raises(ft.ConfigError, match=message):
        load_config(None, [assignment])


def test_an_override_changes_its_keys_for_its_symbol_only():
    config = load_config({"bars": {"kind": "volume"}}, ["symbols.BRK.B.bars.ticks_per_bar=7"])
    assert (config.for_symbol("BRK.B").bars.kind, config.for_symbol("BRK.B").bars.ticks_per_bar) == (
        "volume",
        7,
    )
    assert config.for_symbol("BRK").bars.ticks_per_bar == 100
    assert ft.Config.from_dict(config.to_dict()).to_dict() == config.to_dict()


def test_an_overridden_multiple_is_not_hidden_by_everyone_elses_fixed_threshold():
    config = ft.Config(events={"threshold": 0.02}, symbols={"A": {"events": {"multiple": 2}}})
    assert config.for_symbol("A").events.threshold is None


def test_a_file_with_a_byte_order_mark_reads_and_a_broken_one_names_its_line(tmp_path):
    path = tmp_path / "config.toml"
    path.write_bytes(b'\xef\xbb\xbf[bars]\r\nkind = "tick"\r\n')
    assert load_config(path).bars.kind == "tick"
    path.write_text("[bars]\nkind = tick\n")
    with pytest.raises(ft.ConfigError, match=r"config\.toml.*line 2"):
        load_config(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_numpys_small_floats_are_numbers_in_every_setting(kind):
    numbers = [("barriers", "target", 0.5), ("bars", "threshold", 8.0), ("events", "threshold", 0.5)] + [
        (name, key, field.default)
        for name, section in SECTIONS.items()
        for key, field in section.model_fields.items()
        if type(field.default) is float
    ]
    for name, key, number in numbers:
        given = kind(number)
        assert ft.Config({name: {key: given}}).to_dict()[name][key] == float(given)
    with pytest.raises(ft.ConfigError, match="a number"):
        ft.Config(barriers={"target": np.True_})


@pytest.mark.parametrize("call", [ft.replay, ft.bars])
def test_a_setting_that_is_passed_as_a_keyword_is_named_with_its_section(call):
    with pytest.raises(ft.ConfigError, match=r"is barriers\.horizon in the config"):
        call("ticks.csv", horizon="1h")


def test_a_timedelta_is_a_duration():
    hour = timedelta(hours=1)
    given = ft.Config({"barriers": {"horizon": hour}, "bars": {"kind": "time", "threshold": hour}})
    assert (
        conflicts(given, ft.Config(barriers={"horizon": "1h"}, bars={"kind": "time", "threshold": "1h"}), [])
        == []
    )


def test_a_symbol_in_an_assignment_may_hold_an_equals_sign():
    config = ft.Config().with_assignments(
        ["symbols.ES=F.meta.model=file:a.meta.b=c", "symbols.A.bars={kind='tick'}"]
    )
    assert (config.for_symbol("ES=F").meta.model, config.for_symbol("A").bars.kind) == (
        "file:a.meta.b=c",
        "tick",
    )
