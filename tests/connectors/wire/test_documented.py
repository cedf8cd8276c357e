"""The examples in docs/wire.md work as printed."""

import re
import subprocess
import sys
from contextlib import contextmanager

from firsttouch.connectors.storage.output import read_run
from support.broker import ROOT
from support.live import BUSY, tape
from support.workers import wait_until


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "wire.md").read_text(), re.DOTALL)


@contextmanager
def consuming(script, app, table):
    """Runs the script on a table's topic, and gives a function for the whole lines that it has printed."""

    def lines():
        assert consumer.poll() is None
        return printed.read_text().split("\n")[:-1]

    with (printed := app.folder / "printed").open("w") as output:
        command = [sys.executable, "-c", script, app.broker.address, f"{app.name}.{table}"]
        consumer = subprocess.Popen(command, stdout=output)
    try:
        yield lines
    finally:
        consumer.kill()
        consumer.wait()


def test_the_ten_line_consumer_prints_every_label(app):
    script = examples("python")[0]
    app.publish(tape(4000))
    app.run(*BUSY)
    expected = [f"{row['id']} {row['barrier']} {row['net_ret']}" for row in app.rows("labels")]

    with consuming(script, app, "labels") as printed:
        wait_until(lambda: len(printed()) >= len(expected), "the labels")
        assert printed() == expected != []
    assert len([line for line in script.splitlines() if line]) <= 10


def test_the_follower_starts_with_each_symbols_last_position_and_keeps_up(app):
    def last_positions():
        return {row["symbol"]: str(row["position"]) for row in app.rows("positions")}

    app.publish(tape(6000)[:4000], "--partitions", 3)
    app.run(*BUSY, "--set", "meta.model=none")
    at_the_start = last_positions()
    assert len(app.rows("positions")) > len(at_the_start) > 1

    with consuming(examples("python")[1], app, "positions") as printed:
        wait_until(lambda: len(printed()) >= len(at_the_start), "the positions")
        assert sorted(map(tuple, map(str.split, printed()))) == sorted(at_the_start.items())
        app.publish(tape(6000)[4000:])
        app.run()
        at_the_end = last_positions()
        assert at_the_end != at_the_start
        wait_until(lambda: dict(map(str.split, printed())) == at_the_end, "the new positions")


def test_the_example_messages_are_read_under_every_compression(app):
    app.broker.create_topic(app.topic)
    for compression in (None, "gzip", "snappy", "lz4", "zstd"):
        app.broker.produce(
            app.topic, [text.encode() for text in examples("json")] * 5, compression_type=compression
        )
    app.run()
    counts = read_run(app.export())["counts"]
    assert (counts["used"], counts["candles"], counts["unreadable"]) == (5 * 5 * 3 + 1, 1, {})
    assert counts["rejected_events"] == {"unexpected_event": 5 * 5}
