"""What junk among the ticks costs a worker: decoding, the engine and encoding, without a broker."""

import time
from types import SimpleNamespace

import numpy as np
from live_setup import Walks
from measuring import print_table

from firsttouch.connectors.kafka.apps.records import AppSettings
from firsttouch.connectors.kafka.processing.pipeline import Pipeline
from firsttouch.connectors.wire.single import encode_ticks
from firsttouch.engine.config.config import Config
from support.live import START
from support.live_fixtures import NO_APP

TICKS, POLL, ROUNDS = 40_000, 2048, 3
JUNK = [b"not a tick", None, b'{"hello": 1}']


def seconds(values: list[bytes | None]) -> float:
    pipeline = Pipeline.empty(NO_APP, 0, AppSettings(Config().to_dict(), {}, "msgpack"), 0)
    records = [
        SimpleNamespace(offset=n, timestamp=0, key=None, value=value) for n, value in enumerate(values)
    ]
    began = time.process_time()
    for start in range(0, len(records), POLL):
        polled = records[start : start + POLL]
        pipeline.process(pipeline.decode(polled), polled, {}, reject_strays=False)
    pipeline.drain()
    return time.process_time() - began


def main() -> None:
    ticks = encode_ticks(Walks(4).at(START + np.arange(TICKS) * 10**7), "msgpack")
    clean, rows = min(seconds(list(ticks)) for _ in range(ROUNDS)), []
    for every in (1000, 100, 10, 1):
        mixed: list[bytes | None] = []
        for number, tick in enumerate(ticks):
            mixed += [tick] if number % every else [tick, JUNK[number // every % len(JUNK)]]
        taken = min(seconds(mixed) for _ in range(ROUNDS if every > 10 else 1))
        rows.append([f"{every:,}", f"{TICKS / taken:,.0f}", f"{taken / clean:.1f}x"])
    header = ["ticks for each junk message", "ticks a second", "time"]
    print_table(header, [["no junk", f"{TICKS / clean:,.0f}", "1.0x"], *rows])


if __name__ == "__main__":
    main()
