"""A pytest plugin: plain `pytest` leaves out the slow tests. A path, an id, -k or -m chooses among all."""

import pytest

SLOW_FIXTURES = {"kafka_installed", "browser"}
"""A test that uses one of these, even through another fixture, is slow without a mark of its own."""


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of plain `pytest`; run with `pytest -m slow`")
    named = config.args_source is pytest.Config.ArgsSource.ARGS
    if not (named or config.option.keyword or config.option.markexpr):
        config.option.markexpr = "not slow"


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


def pytest_report_header(config):
    if config.option.markexpr == "not slow":
        return "the slow tests are left out: `pytest -m slow` runs them"
    return None
