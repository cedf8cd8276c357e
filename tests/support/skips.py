"""A pytest plugin: under CI=true a skip is a failure, unless it is for lack of the real market data."""

import os

import pytest

NO_REAL_DATA = "no real market data: set FIRSTTOUCH_TEST_DATA to its folder"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """Whole files are skipped here, as by `importorskip` at the top of one."""
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    # pytest also reports an expected failure as skipped, though it ran.
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        if not reason.endswith(NO_REAL_DATA):
            report.outcome, report.longrepr = "failed", f"{reason}. Under CI=true a skip is a failure"
    return report
