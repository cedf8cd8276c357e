"""The examples in docs/wire.md work as printed."""

import re
import subprocess
import sys

from firsttouch.connectors.storage.output import read_run
from support.broker import ROOT
from support.live import BUSY, tape
from support.workers import wait_until


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "wire.md").read_text(), re.DOTALL)


def test_the_ten_line_consumer_prints_every_label(app, tmp_path):
    (script,), printed = examples("python"), tmp_path / "printed"
    app.publish(tape(4000))
    app.run(*BUSY)
    expected = [f"{row['id']} {row['barrier']} {row['ret']}" for row in app.rows("labels")]

    with printed.open("w") as output:
        command = [sys.executable, "-c", script, app.broker.address, f"{app.name}.labels"]
        consumer = subprocess.Popen(command, stdout=output)
    try:
        wait_until(lambda: consumer.poll() or printed.read_text().count("\n") >= len(expected), "the labels")
    finally:
        consumer.kill()
        consumer.wait()

    assert printed.read_text().splitlines() == expected != []
    assert len([line for line in script.splitlines() if line]) <= 10


def test_the_example_messages_are_read_under_every_compression(app):
    app.broker.create_topic(app.topic)
    for compression in (None, "gzip", "snappy", "lz4", "zstd"):
        app.broker.produce(
            app.topic, [text.encode() for text in examples("json")] * 5, compression_type=compression
        )
    app.run()
    counts = read_run(app.export())["counts"]
    assert (counts["used"], counts["unreadable"]) == (5 * 5 * 3, {})
