from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import settings_that_run_code, without_imports_or_pickle

CONFIG = Config(
    primary={"kind": "mine:side"},
    features={"custom": {"passed": "python", "named": "mine:feature"}},
    symbols={
        "BRK.B": {"meta": {"model": "mine:model", "allow_pickle": True, "cost_bps": 2}},
        "IBM": {"primary": {"kind": "long"}, "features": {"custom": {"own": "mine:other"}}},
    },
)


def test_code_and_pickle_are_found_in_overrides_too():
    assert settings_that_run_code(Config()) == set()
    assert settings_that_run_code(CONFIG) == {
        "primary.kind=mine:side",
        "features.custom.passed=python",
        "features.custom.named=mine:feature",
        "features.custom.own=mine:other",
        "meta.model=mine:model",
        "meta.allow_pickle=true",
    }


def test_only_what_imports_or_unpickles_is_removed():
    config = Config.from_dict(without_imports_or_pickle(CONFIG))
    assert settings_that_run_code(config) == {"features.custom.passed=python"}
    assert (config.for_symbol("BRK.B").meta.cost_bps, config.for_symbol("IBM").primary.kind) == (2, "long")
