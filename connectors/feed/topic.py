"""Sends a feed's rows to a topic, and finds where the last feed left off."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from hashlib import blake2b

import numpy as np
from aiokafka import TopicPartition

from firsttouch.connectors.feed.instrument import Instrument
from firsttouch.connectors.feed.rows import FeedError, Gap, Row
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import open_partition, written_ends
from firsttouch.connectors.kafka.publishing.routing import partition_of
from firsttouch.connectors.kafka.publishing.tick_sender import (
    SendCounts,
    SendOptions,
    TickSender,
    open_sender,
)
from firsttouch.connectors.kafka.publishing.topic_ticks import decoded_ticks
from firsttouch.connectors.sources.batches import are_trades
from firsttouch.engine.config.config import Config
from firsttouch.engine.ticks import COLUMNS, ROW_KINDS, TickBatch

_KIND_CODES = {kind.name: code for code, kind in enumerate(ROW_KINDS)}
_FIRST_OFFSETS = 256
_MOST_ROWS = 200_000


class Topic:
    """The sink of `--brokers`."""

    def __init__(
        self, cluster: Cluster, config: Config, name: str, partitions: int, sender: TickSender
    ) -> None:
        self._cluster = cluster
        self._config = config
        self._name = name
        self._partitions = partitions
        self._sender = sender

    async def last_trades(self, symbol: str, until: int) -> list[Row]:
        number = partition_of(self._config.group_of(symbol).encode(), self._partitions)
        where = TopicPartition(self._name, number)

        async def read_backwards() -> list[Row]:
            """In ever longer stretches, until it has met a trade from before the last time."""
            end = (await written_ends(self._cluster, [where]))[where]
            found: list[Row] = []
            length, has_earlier = _FIRST_OFFSETS, False
            async with open_partition(self._cluster, self._name, number) as reader:
                first = (await reader.bounds())[0]
                while end > first and not has_earlier:
                    start = max(first, end - length)
                    async for records in reader.read(start, end):
                        if not len(batch := _trades_of(decoded_ticks(records), symbol, until)):
                            continue
                        rows = found + _rows(batch.take(np.flatnonzero(batch.ts == batch.ts.max())), symbol)
                        latest = max(row.ts for row in rows)
                        found = [row for row in rows if row.ts == latest]
                        has_earlier |= len(found) < len(rows) or batch.ts.min() < latest
                    end, length = start, length * 4
            return found

        return await self._cluster.retrying(read_backwards)

    async def send(self, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _MOST_ROWS):
            await self._sender.send(_batch(rows[start : start + _MOST_ROWS]))

    def note_gap(self, gap: Gap) -> None:
        """A topic of ticks has no place for it, so it is only in the log."""


def _trades_of(batch: TickBatch, symbol: str, until: int) -> TickBatch:
    is_own = np.array([name == symbol for name in batch.symbols], np.bool_)[batch.symbol_codes()]
    return batch.take(np.flatnonzero(is_own & are_trades(batch) & (batch.ts <= until)))


def _rows(trades: TickBatch, symbol: str) -> list[Row]:
    columns = (trades.column(name).tolist() for name in ("ts", "price", "size", "side"))
    return [
        Row(ts, symbol, price=price, size=size, side=side)
        for ts, price, size, side in zip(*columns, strict=True)
    ]


def _batch(rows: Sequence[Row]) -> TickBatch:
    cells = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    cells["kind"] = tuple(_KIND_CODES[kind] for kind in cells["kind"])
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in cells["symbol"]], np.int32)
    names = ("ts", "kind", "price", "size", "side", "bid", "ask")
    return TickBatch(
        list(numbers), codes, {name: np.array(cells[name], COLUMNS[name].dtype) for name in names}
    )


@asynccontextmanager
async def open_topic(
    cluster: Cluster, config: Config, options: SendOptions, instruments: Sequence[Instrument]
) -> AsyncIterator[Topic]:
    for one in instruments:
        ticks = config.for_symbol(one.name).ticks
        if one.is_contract and (ticks.inverse or ticks.multiplier != 1):
            raise FeedError(
                f"{one.name}: its sizes are sent in units of the underlying, so ticks.inverse or "
                "ticks.multiplier would convert them twice. Leave those out of the config"
            )
    names = "\n".join(sorted(one.name for one in instruments))
    name, counts = f"feed.{blake2b(names.encode(), digest_size=8).hexdigest()}", SendCounts()
    # The feed needs only each symbol's last trades, so the sender is spared reading the whole topic.
    async with open_sender(cluster, config, replace(options, again=True), counts, name) as sender:
        # Once it answers, the sender has settled what a killed feed left open.
        await sender.unsent(TickBatch.empty())
        yield Topic(cluster, config, options.topic, counts.partitions, sender)
