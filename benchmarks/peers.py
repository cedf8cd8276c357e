"""Runs another library in its own environment, one timed round at a time, so that rounds can interleave."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

# Each pins versions of Python, numba or pandas that are not firsttouch's.
ENVIRONMENTS = {
    "finmlkit": ("3.11", "finmlkit==0.1.11"),
    "mlfinpy": ("3.11", "mlfinpy==0.1.2", "scikit-learn"),
    "ml4t": ("3.12", "ml4t-engineer==0.2.1"),
}
FOLDER = Path(__file__).resolve().parents[1] / "build" / "peers"


class Peer:
    """Calling it runs a function of peer_NAME.py once on each job, and returns the sum of their counts."""

    def __init__(self, name: str, function: str, jobs: list[dict]) -> None:
        script = Path(__file__).with_name(f"peer_{name}.py")
        with tempfile.TemporaryDirectory() as folder:
            for number, job in enumerate(jobs):
                np.savez(f"{folder}/{number}", **job)
            self._process = subprocess.Popen(
                [_python(name), script, function, *sorted(Path(folder).iterdir())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=folder,
            )
            self()

    def __call__(self) -> tuple[int, ...]:
        print(file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("counts "):
                return tuple(json.loads(line.removeprefix("counts ")))
        raise SystemExit("the peer failed")

    def close(self) -> None:
        self._process.communicate()


def arrays_of(rows: pd.DataFrame) -> dict:
    """Its numbers, with times as nanoseconds and categories as codes."""
    times = {"ts": rows["ts"].to_numpy("datetime64[ns]").view(np.int64)}
    codes = {name: column.cat.codes for name, column in rows.select_dtypes("category").items()}
    return times | codes | dict(rows.select_dtypes("number").items())


def _python(name: str) -> Path:
    python, ready = FOLDER / name / "bin" / "python", FOLDER / name / "ready"
    if not ready.exists():
        version, *requirements = ENVIRONMENTS[name]
        is_ours = version == "{}.{}".format(*sys.version_info)
        subprocess.run(
            [sys.executable if is_ours else f"python{version}", "-m", "venv", FOLDER / name], check=True
        )
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        ready.touch()
    return python
