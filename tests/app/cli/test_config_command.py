import tomllib

import pytest

from firsttouch import Config
from firsttouch.config_text import commented_toml
from firsttouch.connectors.config_file import load_config
from firsttouch.engine.config.config import SECTIONS
from firsttouch.replay_data import EXAMPLE_CONFIGS
from support.command_line import firsttouch

AWKWARD = {
    "events": {"threshold": 1e-05},
    "features": {"custom": {"mine": "my.module:feature"}},
    "groups": {"a.b c": {"symbols": ['say "x"\\', "\x1b[31m\x7f", "€\U0001f600\n"]}},
    "symbols": {
        "BRK.B": {"events": {"multiple": 2}},
        "X": {"bars": {"kind": "time", "threshold": "5min"}},
        "Y": {},
        "\x1b€": {"features": {"custom": {"other": "my.module:other"}}},
    },
}


@pytest.mark.parametrize("source", [None, AWKWARD, *EXAMPLE_CONFIGS.values()])
def test_the_printed_config_loads_back_to_the_same_config(source):
    config = load_config(source)
    text = commented_toml(config)
    assert Config.from_dict(tomllib.loads(text)).to_dict() == config.to_dict()
    assert text.isascii() and text.replace("\n", "").isprintable()


def test_an_override_that_lifts_a_fixed_threshold_keeps_its_meaning():
    config = Config(events={"threshold": 0.02}, symbols={"X": {"events": {"threshold": None}}})
    loaded = Config.from_dict(tomllib.loads(commented_toml(config)))
    assert loaded.for_symbol("X") == config.for_symbol("X")


def test_every_key_is_printed_under_a_comment():
    lines = firsttouch("config").out.splitlines()
    for name, section in SECTIONS.items():
        for key in section.model_fields:
            start = lines.index(f"[{name}]")
            at = next(
                i for i in range(start, len(lines)) if lines[i].removeprefix("# ").startswith(f"{key} =")
            )
            assert lines[at - 1].startswith("# "), f"{name}.{key}"


def test_assignments_go_on_top_of_the_file():
    printed = firsttouch("config", "--config", EXAMPLE_CONFIGS["book"], "--set", "bars.kind=volume").out
    values = tomllib.loads(printed)
    assert (values["bars"]["kind"], values["barriers"]["path"]) == ("volume", "closes")


def test_examples_print_with_their_own_comments_and_are_all_listed_in_the_help():
    assert firsttouch("config", "--example", "book").out == EXAMPLE_CONFIGS["book"].read_text()
    assert all(name in firsttouch("config", "--help").out for name in EXAMPLE_CONFIGS)
    assert "choose from book" in firsttouch("config", "--example", "nope").err


def test_a_mistake_is_one_line_that_cannot_act_on_the_terminal():
    code, out, err = firsttouch("config", "--set", "bars.kin\x1b[2J=volume")
    assert (code, out) == (1, "")
    assert err == "firsttouch: bars.kin\\x1b[2J: unknown key; the nearest is bars.kind\n"
