"""Each part of the package imports only from the parts below it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BESIDE_APP = ("engine", "connectors", "replay_data")
FORBIDDEN = {
    "engine": ["connectors", "replay_data", "app"],
    "connectors": ["replay_data", "app"],
    "connectors/storage": ["connectors/replay", "connectors/kafka"],
    "connectors/kafka": ["connectors/replay"],
    "connectors/replay": ["connectors/kafka"],
    "replay_data": ["app"],
    "app/analysis": ["app/report", "app/compare", "app/sweeps", "app/cli", "app/summary"],
    "app/sweeps": ["app/compare", "app/cli"],
}


def imported(source, package):
    """All that the source imports from firsttouch, also inside functions, as paths in the repository."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for top, *parts in (name.split(".") for name in names):
            if top == "firsttouch":
                yield "/".join(parts if parts and parts[0] in BESIDE_APP else ["app", *parts])


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_a_layer_imports_nothing_from_those_above_or_beside_it(folder):
    files = sorted((ROOT / folder).rglob("*.py"))
    assert files
    for file in files:
        package = ".".join(["firsttouch", *file.parent.relative_to(ROOT).parts]).replace(".app.", ".")
        for target in imported(file.read_text("utf-8"), package):
            assert not any(f"{target}/".startswith(f"{other}/") for other in FORBIDDEN[folder]), file


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("import firsttouch as ft", "app"),
        ("from firsttouch import __version__", "app/__version__"),
        ("def late():\n    from firsttouch.connectors import replay", "connectors/replay"),
        ("from ..replay.run import Replay", "connectors/replay/run/Replay"),
    ],
)
def test_every_way_of_importing_is_seen(source, target):
    assert list(imported(source, "firsttouch.connectors.kafka")) == [target]
