"""Where a worker's CPU time goes, while it catches up on the ticks of `live_throughput.py`.

The worker runs in this process. A timer interrupts it each millisecond, and the CPU time since the last
interruption counts for the innermost file on the stack that belongs to a part.
"""

import argparse
import signal
import time
from collections import Counter
from types import FrameType

from live_setup import live_app
from live_throughput import fill
from measuring import print_table

from firsttouch.connectors.kafka.workers.stream import PartitionStream

PARTS = {
    "the engine and its model": ("engine/engine.py",),
    "decoding ticks": ("wire/decoder.py",),
    "building and encoding rows": ("engine/step.py", "wire/rows.py"),
    "keys, digests and the rest of the pipeline": ("processing/pipeline.py",),
    "sending and committing rows": (
        "workers/committer.py",
        "client/sending.py",
        "aiokafka/producer/sender.py",
    ),
    "fetching and unpacking": (
        "client/reading.py",
        "client/fetching.py",
        "aiokafka/conn.py:_read",
        ":_read_ready",
    ),
    "metrics": ("monitoring/monitor.py",),
}
REST, THREADS = "the event loop and the rest", "other threads: snapshots"


def part_of(frame: FrameType | None) -> str:
    while frame:
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        for part, endings in PARTS.items():
            if file.endswith(endings) or f"{file}:{function}".endswith(endings):
                return part
        frame = frame.f_back
    return REST


class Sampler:
    """Samples from when a twentieth of the messages are read, which leaves start-up out, until all are."""

    def __init__(self, messages: int) -> None:
        self.seconds = Counter[str]()
        self.first = 0
        self._messages, self._stream, self._clocks = messages, None, (0.0, 0.0)

    def sample(self, _: int, frame: FrameType | None) -> None:
        own, total = time.thread_time(), time.process_time()
        if self._stream is None:
            self._stream = stream_in(frame)
        elif self._messages // 20 < (offset := self._stream._pipeline.offset) < self._messages:
            self.first = self.first or offset
            self.seconds[part_of(frame)] += own - self._clocks[0]
            self.seconds[THREADS] += total - own - (self._clocks[1] - self._clocks[0])
        self._clocks = time.thread_time(), time.process_time()


def stream_in(frame: FrameType | None) -> PartitionStream | None:
    while frame and frame.f_code is not PartitionStream.advance.__code__:
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="frames", choices=["frames", "msgpack", "json"])
    parser.add_argument("--ticks", type=int, help="default: 30 million in frames, or 3 million singly")
    args = parser.parse_args()
    ticks = args.ticks or (30_000_000 if args.format == "frames" else 3_000_000)
    with live_app() as app:
        sampler = Sampler(messages := fill(app, app.topic, args.format, ticks))
        signal.signal(signal.SIGALRM, sampler.sample)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        try:
            app.run()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    sampled, total = ticks * (1 - sampler.first / messages), sampler.seconds.total()
    print_table(
        ["part", "share of CPU", "ns a tick"],
        [
            [part, f"{seconds / total:.0%}", f"{seconds / sampled * 1e9:.0f}"]
            for part, seconds in [*sampler.seconds.most_common(), ("all", total)]
        ],
    )


if __name__ == "__main__":
    main()
