"""An app's topics: their names, their creation and the settings that they must have."""

import asyncio
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from firsttouch.connectors.kafka.cluster import DEADLINE_SECONDS
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.engine.tables import STREAMED_TABLES

_ORDERED = {"cleanup.policy": "delete", "unclean.leader.election.enable": "false"}
_KEPT = _ORDERED | {"retention.ms": "-1", "retention.bytes": "-1"}
# Workers trim the state topic, and Kafka frees disk by whole segments.
_STATE = _KEPT | {"segment.bytes": str(32 * 2**20), "segment.ms": "600000"}


def check_name(option: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,229}", name):
        raise LiveError(
            f"{option} {name!r:.80}: use up to 230 letters, digits, dots, hyphens and underscores"
        )
    return name


@dataclass(frozen=True)
class AppTopics:
    """The names of an app's topics. All but `meta` have as many partitions as the input."""

    app: str

    def __post_init__(self) -> None:
        check_name("--app", self.app)

    def table(self, name: str) -> str:
        return f"{self.app}.{name}"

    @property
    def state(self) -> str:
        return f"{self.app}.state"

    @property
    def meta(self) -> str:
        return f"{self.app}.meta"

    @property
    def partitioned(self) -> list[str]:
        return [*map(self.table, STREAMED_TABLES), self.state]

    def settings(self) -> dict[str, dict[str, str]]:
        # Rejects hold whole messages, so they expire as the broker's other topics do.
        kept = {self.table(name): _ORDERED if name == "rejects" else _KEPT for name in STREAMED_TABLES}
        return {**kept, self.state: _STATE, self.meta: _KEPT}


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    # Asking for a topic by name would create it, on a broker with default settings.
    async with asyncio.timeout(DEADLINE_SECONDS):
        return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}


def require_topics(names: Iterable[str], existing: Container[str]) -> None:
    """Call it before reading them, which would create them on a broker with default settings."""
    for name in names:
        if name not in existing:
            raise LiveError(f"topic {name} is gone, or `firsttouch run` has yet to create it")


async def create_topic(
    admin: AIOKafkaAdminClient,
    name: str,
    partitions: int,
    replicas: int | None = None,
    settings: Mapping[str, str] = _ORDERED,
) -> int:
    """Creates the topic unless another client just did, and gives its number of partitions."""
    async with asyncio.timeout(DEADLINE_SECONDS):
        replicas = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        settings = {**settings, "min.insync.replicas": "2" if replicas > 2 else "1"}
        response = await admin.create_topics([NewTopic(name, partitions, replicas, topic_configs=settings)])
        for _, code, message in response.topic_errors:
            if errors.for_code(code) not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise LiveError(f"cannot create topic {name}: {message or errors.for_code(code).__name__}")
        while not (count := (await partition_counts(admin)).get(name)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return count


async def topic_settings(admin: AIOKafkaAdminClient, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """A topic whose settings we may not read has none here."""
    keys = dict.fromkeys(["cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes"])
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, keys) for name in names]
    async with asyncio.timeout(DEADLINE_SECONDS):
        responses = await admin.describe_configs(resources)
    return {
        name: {key: value for key, value, *_ in entries}
        for response in responses
        for _, _, _, name, entries in response.resources
    }


async def batch_limits(admin: AIOKafkaAdminClient, names: Iterable[str]) -> dict[str, int]:
    """The bytes of keys and values that surely fit in one batch for each topic."""
    return {
        name: max(256, min(int(settings.get("max.message.bytes", 10**6)), 10**6) - 256)
        for name, settings in (await topic_settings(admin, names)).items()
    }


async def check_settings(admin: AIOKafkaAdminClient, topics: AppTopics, names: Iterable[str]) -> None:
    """Refuses topics on which the broker itself would drop what the app relies on."""
    found = await topic_settings(admin, names)
    for name, settings in found.items():
        if "compact" in settings.get("cleanup.policy", ""):
            raise LiveError(
                f"topic {name} is compacted, so Kafka would keep only the last message of each symbol. "
                "Set its cleanup.policy to delete"
            )
    state = "the app's state"
    # A position that has not changed for a while is only in an old row.
    lasting = {topics.state: state, topics.meta: state, topics.table("positions"): "each symbol's position"}
    for name, contents in lasting.items():
        for key in ("retention.ms", "retention.bytes"):
            if found.get(name, {}).get(key, "-1") != "-1":
                raise LiveError(f"topic {name} holds {contents}, which must not expire. Set its {key} to -1")
