"""The meta topic: what all workers of an app must agree on.

It has one partition and is only appended to. A worker writes, then reads up to what it wrote, so all see
the same first claim on a symbol.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import NoReturn

from firsttouch.connectors.kafka.apps.records import (
    AppDefinition,
    AppSettings,
    Claim,
    ModelFile,
    StateRecord,
    StateRecordReader,
    encode_record,
)
from firsttouch.connectors.kafka.apps.topics import batch_limits
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import PartitionReader, open_partition
from firsttouch.connectors.kafka.client.sending import MAX_BATCH_BYTES, send
from firsttouch.connectors.kafka.errors import TRANSIENT, describe, raise_if_denied
from firsttouch.engine.config.changes import conflicts, meta_changes
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.models.fitted import FittedModel

log = logging.getLogger("firsttouch")

_FOLLOW_SECONDS = 1.0


class MetaTopic:
    """Reads and appends to the meta topic, and holds what it has said so far."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.app: AppDefinition | None = None
        self.settings: AppSettings | None = None
        """The current settings: the latest that fitted all symbols claimed before they were written."""
        self.earlier_settings: list[AppSettings] = []
        self.first_config: Config | None = None
        """The config until a symbol's model, costs or fills first changed, if they have."""
        self.owners: dict[str, int] = {}
        """The partition of each symbol and group. An entry never changes."""
        self.fitted: dict[str, FittedModel] = {}
        """By digest. One that is added here is written with the first settings that name it."""
        self._written_models: set[str] = set()
        self._cluster = cluster
        self._topic = topic
        self._reader = StateRecordReader(topic)
        self._next_offset = 0

    async def refresh(self) -> None:
        async with open_partition(self._cluster, self._topic, 0) as meta:
            await self._read(meta, *await meta.bounds())

    async def follow(self) -> NoReturn:
        """Keeps reading, so that new settings reach a worker that has no cause to write."""
        failing = False
        while True:
            try:
                async with self._cluster.attempt(), open_partition(self._cluster, self._topic, 0) as meta:
                    while True:
                        await self._read(meta, *await meta.bounds())
                        failing = False
                        await asyncio.sleep(_FOLLOW_SECONDS)
            except TRANSIENT as error:
                raise_if_denied(error)
                if not failing:
                    log.warning(
                        "cannot read %s for new settings (%s); trying again", self._topic, describe(error)
                    )
                failing = True
            await asyncio.sleep(_FOLLOW_SECONDS)

    async def append(self, record: StateRecord) -> None:
        async with self.writer() as append:
            await append([record])

    @asynccontextmanager
    async def writer(self) -> AsyncIterator[Callable[[Iterable[StateRecord]], Awaitable[None]]]:
        """Gives a function that appends records, and returns once they and all before them are applied."""
        async with self._cluster.admin() as admin:
            limit = (await batch_limits(admin, [self._topic]))[self._topic]
        async with (
            self._cluster.producer(max_batch_size=MAX_BATCH_BYTES) as producer,
            open_partition(self._cluster, self._topic, 0) as meta,
        ):
            start, _ = await meta.bounds()

            async def append(records: Iterable[StateRecord]) -> None:
                records = self._with_models(records)
                messages = [(None, value) for record in records for value in encode_record(record, limit)]
                written = await send(producer, self._topic, 0, messages, limit)
                await self._read(meta, start, written.stop)

            yield append

    def _with_models(self, records: Iterable[StateRecord]) -> Iterator[StateRecord]:
        for record in records:
            settings = record.settings if isinstance(record, AppDefinition) else record
            if isinstance(settings, AppSettings):
                named = Extensions(fitted=self.fitted).fitted_for(Config.from_dict(settings.config))
                new = {one.digest: one for one in named.values() if one.digest not in self._written_models}
                yield from (ModelFile(model.data) for model in new.values())
            yield record

    async def _read(self, meta: PartitionReader, start: int, end: int) -> None:
        async for messages in meta.read(max(start, self._next_offset), end):
            for message in messages:
                # Another task may be reading too.
                if message.offset >= self._next_offset:
                    self._apply(self._reader.read(message.value))
                    self._next_offset = message.offset + 1

    def _apply(self, record: StateRecord | None) -> None:
        if isinstance(record, AppDefinition) and self.app is None:
            self.app, self.settings = record, record.settings
        elif isinstance(record, AppSettings):
            self._change_settings(record)
        elif isinstance(record, ModelFile):
            for digest, model in Extensions().holding([record.data]).fitted.items():
                self.fitted.setdefault(digest, model)
                self._written_models.add(digest)
        elif isinstance(record, Claim):
            for name in record.names:
                self.owners.setdefault(name, record.partition)

    def _change_settings(self, settings: AppSettings) -> None:
        assert self.settings is not None
        before, now = Config.from_dict(self.settings.config), Config.from_dict(settings.config)
        # The worker that wrote them checked too, but a symbol may have been claimed just after its check.
        if conflicts(now, before, self.owners):
            return
        if self.first_config is None and any(map(any, meta_changes(now, before, self.owners).values())):
            self.first_config = before
        self.earlier_settings.append(self.settings)
        self.settings = settings
