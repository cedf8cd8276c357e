import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

from support.command_line import firsttouch

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
WITH_EXAMPLES = [
    "api",
    "results.curves",
    "one_table",
    "streaming",
    "sweeps.api",
    "sweeps.grid",
    "training.bootstrap",
    "training.dataset",
    "training.saving",
    "training.splits",
    "connectors.sources.messages",
    "connectors.sources.options",
    "engine.config.config",
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(import_module(f"firsttouch.{module}"))
    assert attempted
    assert not failed


def test_the_readme_shows_what_the_sample_prints():
    [shown] = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    assert " ".join(shown.split()) in " ".join(firsttouch("replay").out.split())


def test_the_example_of_own_code_runs():
    names = {}
    [block] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text("utf-8"), re.DOTALL)
    exec(block, names)
    assert names["result"].labels[["f_range", "score"]].notna().all(axis=None)
    assert set(names["result"].labels.side) == {1, -1}


def test_the_example_of_own_events_runs():
    names = {}
    [block] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/events.md").read_text("utf-8"), re.DOTALL)
    exec(block, names)
    assert names["labels"][["side", "label", "f_mood"]].to_numpy().tolist() == [[1, 1, 0.3], [-1, 1, -0.8]]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
