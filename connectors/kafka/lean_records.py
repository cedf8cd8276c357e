"""Has aiokafka hand over the records that its C parser made, instead of a dataclass copy of each.

With one tick a message, those copies cost a third of a worker's time. This reaches into aiokafka, but only
for consumers that ask. Should a release drop the method, they get the copies again, and all still works.
"""

from typing import Any, Protocol

from aiokafka.consumer.fetcher import PartitionRecords


class KafkaRecord(Protocol):
    """The fields that aiokafka's parsed record and its dataclass copy both have."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def lean(key: bytes | None) -> bytes | None:
    """Pass it to a consumer as `key_deserializer`."""
    return key


if _copy := getattr(PartitionRecords, "_consumer_record", None):

    def _consumer_record(self: Any, where: Any, record: Any) -> Any:
        return record if self._key_deserializer is lean else _copy(self, where, record)  # type: ignore[misc]

    PartitionRecords._consumer_record = _consumer_record
