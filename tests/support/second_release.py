"""What commit d0815cb left in tests/fixtures/second_release, from the ticks of `first_release.py`.

Those files stand for what users stored, so never write them again. They were made in tests/, with the command
of an install of that commit: `python -m support.second_release OTHER_VENV/bin/firsttouch`.
"""

import sys
import tempfile
from pathlib import Path

from support.broker import Broker
from support.first_release import ticks
from support.first_release_writer import SETTINGS, write_app, write_replays

FOLDER = Path(__file__).parents[1] / "fixtures" / "second_release"

ASSIGNMENTS = [*SETTINGS, "--set", "symbols.AAA.meta.model=none"]
"""So that positions change, and that the symbols' rows name different models."""

if __name__ == "__main__":
    FOLDER.mkdir()
    (FOLDER / ".gitattributes").write_text("* -text\n")
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "broker")) as broker:
        write_replays(sys.argv[1], ticks(), Path(scratch), ("parquet", "csv"), FOLDER, ASSIGNMENTS)
        write_app(sys.argv[1], ticks(), Path(scratch), broker, FOLDER, ASSIGNMENTS)
