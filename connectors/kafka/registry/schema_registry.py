"""Reads and writes Avro with a registry's schemas, and waits while the registry is unavailable."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from time import monotonic
from typing import TypeVar

from firsttouch.connectors.kafka.apps.topics import AppTopics
from firsttouch.connectors.kafka.client.record_batches import KafkaRecord, ParsedRecord
from firsttouch.connectors.kafka.client.sending import KeyAndValue
from firsttouch.connectors.kafka.processing.pipeline import PipelineOutput
from firsttouch.connectors.kafka.registry.registry_client import RegistryClient, RegistryUnavailable
from firsttouch.connectors.wire import avro
from firsttouch.connectors.wire.encodings import UNKNOWN_SCHEMA
from firsttouch.engine.tables import STREAMED_TABLES
from firsttouch.engine.ticks import Reject

T = TypeVar("T")

log = logging.getLogger("firsttouch")

_RETRY_SECONDS = 1.0
_PATIENCE_SECONDS = 20.0
_LOG_INTERVAL = 60.0
# If nothing has failed for this long, whatever needed the registry has gone to another worker.
_FORGET_SECONDS = 15.0


class SchemaRegistry:
    """The schemas that this process has met. Each is asked for once, since an id keeps its meaning."""

    def __init__(self, client: RegistryClient) -> None:
        self.waits_without_limit = False
        """A worker does. Any other command gives up soon."""
        self._client = client
        self._readers: dict[int, avro.AvroReader | Reject] = {}
        self._ids: dict[tuple[str, str], int] = {}
        self._failure: tuple[float, float, str] | None = None
        """When the failures began, when the last one was, and its cause."""
        self._logged_at = 0.0

    def waiting(self) -> tuple[float, str] | None:
        """The seconds for which the registry has been needed and unavailable, and why. Any thread may ask."""
        if (failure := self._failure) is None or monotonic() - failure[1] > _FORGET_SECONDS:
            return None
        return monotonic() - failure[0], failure[2]

    async def read(self, records: Sequence[KafkaRecord]) -> list[KafkaRecord]:
        """The records, with those in Avro as msgpack. It stops before one whose schema cannot be had now."""
        # An unknown id is asked for again at each call, since it may have been given out meanwhile.
        unknown: set[int] = set()
        translated: list[KafkaRecord] = []
        for record in records:
            if (number := avro.schema_id(record.value)) is None:
                translated.append(record)
                continue
            if number not in self._readers and number not in unknown:
                if not await self._tried(self._load, number):
                    break
                unknown |= {number} - self._readers.keys()
            translated.append(self._translated(record, number))
        return translated

    def _load(self, number: int) -> None:
        if (schema := self._client.schema(number)) is None:
            return
        try:
            if schema.kind != "AVRO":
                raise ValueError(f"it is {schema.kind!s:.20}, and only Avro is read")
            self._readers[number] = avro.AvroReader(schema.text, schema.referenced)
        except ValueError as error:
            self._readers[number] = Reject(
                "unusable_schema", detail=f"schema {number} cannot be used: {error}"
            )

    def _translated(self, record: KafkaRecord, number: int) -> ParsedRecord:
        message, reader = record.value or b"", self._readers.get(number)
        translated = ParsedRecord(record.offset, record.timestamp, record.key, avro=message)
        if reader is None:
            translated.reject = Reject(
                UNKNOWN_SCHEMA, detail=f"the registry has no schema with the id {number}"
            )
        elif isinstance(reader, Reject):
            translated.reject = reader
        elif len(message) > avro.MAX_AVRO_BYTES:
            detail = f"an Avro message may have {avro.MAX_AVRO_BYTES:,} bytes"
            translated.reject = Reject("too_large", detail=detail)
        else:
            try:
                translated.value = reader.to_msgpack(message)
            except ValueError as error:
                detail = f"the message does not follow Avro schema {number} ({error})"
                translated.reject = Reject("unreadable_message", detail=detail)
        return translated

    async def write_rows(self, topics: AppTopics, output: PipelineOutput) -> PipelineOutput:
        """Every table's schema is registered, also before it has a row."""
        assert output.avro_schemas is not None
        messages = {}
        for name in STREAMED_TABLES:
            writer = avro.row_writer(name, output.avro_schemas[name])
            if written := await self._write(topics.table(name), writer, output.messages.get(name, [])):
                messages[name] = written
        return output._replace(messages=messages)

    async def write_ticks(self, topic: str, messages: Sequence[KeyAndValue]) -> list[KeyAndValue]:
        """Takes single ticks in msgpack."""
        return await self._write(topic, avro.tick_writer(value for _, value in messages), messages)

    async def _write(
        self, topic: str, writer: avro.AvroWriter, messages: Sequence[KeyAndValue]
    ) -> list[KeyAndValue]:
        named = (f"{topic}-value", writer.schema)
        while named not in self._ids:
            await self._tried(self._register, named)
        if not messages:
            return []
        # In a thread, since many rows would hold up heartbeats.
        values = await asyncio.to_thread(writer.from_msgpack, [one for _, one in messages], self._ids[named])
        return [(key, value) for (key, _), value in zip(messages, values, strict=True)]

    def _register(self, named: tuple[str, str]) -> None:
        self._ids[named] = self._client.register(*named)

    async def _tried(self, request: Callable[[T], None], argument: T) -> bool:
        """Whether the registry answered. If not, it returns after a pause."""
        waiting = self.waiting()
        try:
            await asyncio.to_thread(request, argument)
        except RegistryUnavailable as error:
            now, seconds = monotonic(), waiting[0] if waiting else 0.0
            if not self.waits_without_limit and (seconds > _PATIENCE_SECONDS or not error.will_pass):
                raise
            self._failure = (self._failure[0] if waiting and self._failure else now, now, str(error))
            if not waiting or now - self._logged_at > _LOG_INTERVAL:
                self._logged_at = now
                log.warning("waiting for the schema registry, and rejecting nothing meanwhile: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)
            return False
        if waiting:
            log.info("the schema registry answers again, after %.0f s", waiting[0])
        self._failure = None
        return True
