"""With NUMBA_DISABLE_JIT=1 the readers' kernels run as plain Python, and give the same results."""

import os
import random
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO

from support.sources import write

SCRIPT = """
from firsttouch.connectors.sources import ReadOptions, open_ticks

stream = open_ticks(path, ReadOptions.of(max_bad_share=1, sort=True))
for batch in stream:
    print(batch.ts.tolist(), batch.id_hashes.tolist(), ascii(batch.unread), batch.skipped)
print(stream.carried.trade_ids.to_state())
"""
TIMES = [
    "2024-01-02T12:00:{:02}.123456789Z",
    "2024-01-02 12:00:{:02}-05:00",
    "2 Jan 2024 1:00:{:02} PM",
    "2024-01-02 12:00:{:02} GMT",
    "17041968{:02}.25",
    "17041968{:02}000000000",
    "99999999{:02}999999999",
    "17041968{:02}00000000000000",
    "noon é {}",
]
IDS = ["{}", "a-{}-é", "99999999999999999999999{}", " {} ", "3.8E+0{}", ""]


def test_times_and_trade_ids_read_the_same_and_nothing_warns(tmp_path):
    chance = random.Random(0)
    rows = [
        f"{chance.choice(TIMES).format(chance.randrange(60))},{chance.choice('AB')},1,1,"
        + chance.choice(IDS).format(chance.randrange(200))
        for _ in range(600)
    ]
    path = write(tmp_path / "ticks.csv", "time,symbol,price,size,trade_id", *sorted(rows[:50] * 2), *rows)
    script = f"path = {str(path)!r}{SCRIPT}"

    with redirect_stdout(StringIO()) as compiled:
        exec(script, {})
    plain = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )

    assert (plain.returncode, plain.stderr) == (0, "")
    assert plain.stdout == compiled.getvalue()
    assert "duplicate" in plain.stdout and "unreadable_time" in plain.stdout
