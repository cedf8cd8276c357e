"""The package as users get it, from a wheel and from a git URL, run outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from firsttouch.connectors.storage.output import read_table
from support.command_line import firsttouch
from support.replays import assert_same_results, tape, write_csv

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
HOMES = {
    "app": "firsttouch",
    **{name: f"firsttouch/{name}" for name in ("engine", "connectors", "replay_data")},
}
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, **keywords):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert finished.returncode == 0, finished.stderr
    return finished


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


def install(source, target):
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", target, source)


def run_installed(target, *arguments, cwd, environment):
    """The `firsttouch` command that was installed in `target`."""
    # Without the site module, the libraries are in reach and the checkout's editable install is not.
    libraries = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    environment = environment | {"PYTHONPATH": os.pathsep.join([str(target), *libraries])}
    python, where = [sys.executable, "-S"], {"cwd": cwd, "env": environment}
    found = run(*python, "-c", "import firsttouch; print(firsttouch.__file__)", **where).stdout
    assert Path(found).is_relative_to(target)
    return run(*python, target / "bin" / "firsttouch", *arguments, **where)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_command_replays_the_sample(origin, repository, wheel, site, tmp_path):
    target = site / "packages"
    shutil.rmtree(target, ignore_errors=True)
    install(wheel if origin == "wheel" else f"git+{repository.as_uri()}", target)
    # With the same paths and times, the second install can use what numba compiled for the first.
    for path in target.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(site / "numba")}

    finished = run_installed(target, "replay", "--out", "out", cwd=tmp_path, environment=environment)
    assert "still open" in finished.stdout
    assert len(read_table(tmp_path / "out", "labels")) > 100


def test_a_read_only_install_with_no_writable_home_runs_and_says_that_it_has_no_cache(wheel, tmp_path):
    install(wheel, target := tmp_path / "packages")
    # Permissions do not stop root. A plain file where a folder must go stops everyone.
    for folder in {path.parent for path in target.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    caches = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: os.environ[name] for name in os.environ.keys() - caches} | {"HOME": str(home)}
    # Times as text need the readers' compiled code as well as the engine's.
    replay = ["replay", write_csv(tmp_path / "ticks.csv", tape()), "--set", "bars.ticks_per_bar=10", "--out"]

    finished = run_installed(target, *replay, "out", cwd=tmp_path, environment=environment)
    assert len([line for line in finished.stderr.splitlines() if "cache" in line.lower()]) == 1
    assert "Traceback" not in finished.stderr
    assert firsttouch(*replay, tmp_path / "expected").code == 0
    assert len(read_table(tmp_path / "out", "labels")) > 50
    assert_same_results(tmp_path / "out", tmp_path / "expected")
