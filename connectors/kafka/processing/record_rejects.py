"""Makes the decoder's rejects speak of the messages as they were sent."""

from dataclasses import replace

from firsttouch.connectors.kafka.client.reading import KafkaRecords
from firsttouch.connectors.kafka.client.record_batches import KafkaRecord, ParsedRecord
from firsttouch.connectors.wire.decoded import DecodedBatch
from firsttouch.connectors.wire.encodings import AVRO_MARK
from firsttouch.connectors.wire.rejects import within_limit
from firsttouch.engine.ticks import Reject


def as_sent(record: KafkaRecord) -> KafkaRecord:
    """Undoes the translation from Avro."""
    if isinstance(record, ParsedRecord) and record.avro is not None:
        return ParsedRecord(record.offset, record.timestamp, record.key, record.avro)
    return record


def with_record_rejects(run: DecodedBatch, records: KafkaRecords) -> DecodedBatch:
    """The decoder sees Avro as msgpack, and a record that could not be unpacked as empty."""
    parsed: dict[int | None, ParsedRecord] = {
        one.offset: one for one in records if isinstance(one, ParsedRecord)
    }
    unread = [within_limit(_mended(one, parsed.get(one.place.offset))) for one in run.batch.unread]
    return run._replace(batch=replace(run.batch, unread=unread))


def _mended(reject: Reject, record: ParsedRecord | None) -> Reject:
    if record and record.reject:
        return record.reject._replace(place=reject.place, payload=record.avro or record.reject.payload)
    if record and record.avro:
        return reject._replace(payload=reject.payload and record.avro)
    if reject.reason == "unreadable_message" and (reject.payload or b"").startswith(AVRO_MARK):
        return reject._replace(detail=f"{reject.detail}. If it is Avro, give `run` --schema-registry")
    return reject
