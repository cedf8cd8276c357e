"""The package as users get it, from a wheel and from a git URL, run outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from firsttouch.connectors.storage.output import read_table

ROOT = Path(__file__).parents[1]
HOMES = {
    "app": "firsttouch",
    **{name: f"firsttouch/{name}" for name in ("engine", "connectors", "replay_data")},
}
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, **keywords):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now, committed or not, in a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in HOMES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "-m", "Sources")
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository)
    [built] = folder.iterdir()
    return built


def test_the_wheel_holds_every_source_and_data_file_and_nothing_else(repository, wheel):
    expected = {
        f"{home}/{path.relative_to(repository / name).as_posix()}"
        for name, home in HOMES.items()
        for path in (repository / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_command_replays_the_sample(origin, repository, wheel, site, tmp_path):
    target = site / "packages"
    shutil.rmtree(target, ignore_errors=True)
    run(
        *PIP,
        "install",
        "--no-deps",
        "--target",
        target,
        wheel if origin == "wheel" else f"git+{repository.as_uri()}",
    )
    # With the same paths and times, the second install can use what numba compiled for the first.
    for path in target.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
    # Without the site module, the libraries are in reach and the checkout's editable install is not.
    libraries = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), *libraries])}
    environment["NUMBA_CACHE_DIR"] = str(site / "numba")
    python = [sys.executable, "-S"]
    found = run(*python, "-c", "import firsttouch; print(firsttouch.__file__)", cwd=tmp_path, env=environment)
    assert Path(found).is_relative_to(target)

    shown = run(
        *python, target / "bin" / "firsttouch", "replay", "--out", "out", cwd=tmp_path, env=environment
    )
    assert "still open" in shown
    assert len(read_table(tmp_path / "out", "labels")) > 100
