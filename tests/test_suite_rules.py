"""Which tests run and which may skip, tried on small suites under this one's own conftest.py."""

from pathlib import Path

import pytest

CONFTEST = Path(__file__).with_name("conftest.py").read_text()

QUICK_AND_SLOW = """
import pytest

@pytest.fixture(scope="session")
def kafka_installed(): pass
@pytest.fixture
def through_another(kafka_installed): pass
@pytest.fixture
def browser(): pass

def test_quick(): pass
@pytest.mark.slow
def test_marked(): pass
def test_kafka(through_another): pass
def test_page(browser): pass
"""

SKIPS = {
    "call": "def test(): pytest.skip('why')",
    "mark": "@pytest.mark.skipif(True, reason='why')\ndef test(): pass",
    "fixture": "@pytest.fixture\ndef thing(): pytest.skip('why')\ndef test(thing): pass",
    "import in a test": "def test(): pytest.importorskip('no_such_library')",
    "import in a file": "pytest.importorskip('no_such_library')\ndef test(): pass",
    "no parameters": "@pytest.mark.parametrize('x', [])\ndef test(x): pass",
    "no Java": "def test(broker): pass",
    "no Chromium": "from support.browser import chromium\ndef test():\n    with chromium(): pass",
}


@pytest.fixture
def suite(pytester):
    pytester.makeconftest(CONFTEST)
    return pytester


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {"quick"}),
        (["-x"], {"quick"}),
        (["-m", "slow"], {"marked", "kafka", "page"}),
        (["test_some.py"], {"quick", "marked", "kafka", "page"}),
        (["test_some.py", "-m", "not slow"], {"quick"}),
        (["test_some.py::test_marked"], {"marked"}),
        (["-k", "page"], {"page"}),
    ],
)
def test_slow_tests_run_only_when_asked_for(suite, arguments, expected):
    suite.makepyfile(test_some=QUICK_AND_SLOW)
    passed, _, _ = suite.inline_run(*arguments).listoutcomes()
    assert {report.nodeid.split("::test_")[1] for report in passed} == expected


@pytest.mark.parametrize("way", SKIPS)
def test_any_skip_fails_the_run_in_ci_and_only_there(suite, monkeypatch, way):
    suite.makepyfile(test_skips=f"import pytest\n{SKIPS[way]}", test_passes="def test(): pass")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CI", raising=False)
    suite.runpytest(".").assert_outcomes(passed=1, skipped=1)

    monkeypatch.setenv("CI", "true")
    result = suite.runpytest(".")
    assert result.ret != 0
    assert "Under CI=true a skip is a failure" in result.stdout.str()


def test_tests_of_the_real_data_skip_without_it_even_in_ci_and_run_with_it(suite, monkeypatch):
    suite.makepyfile("def test_one(real_data): pass\ndef test_two(real_data): pass")
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("FIRSTTOUCH_TEST_DATA", str(suite.path / "data"))
    result = suite.runpytest("-rs")
    result.assert_outcomes(skipped=2)
    assert result.ret == 0 and "set FIRSTTOUCH_TEST_DATA" in result.stdout.str()

    suite.mkdir("data")
    suite.runpytest().assert_outcomes(passed=2)
