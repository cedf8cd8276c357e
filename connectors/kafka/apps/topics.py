"""An app's topics: their names, their creation and the settings that they must have."""

import asyncio
import logging
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS, AdminClient
from firsttouch.connectors.kafka.client.cluster_size import MOST_REPLICAS, default_replicas
from firsttouch.connectors.kafka.errors import LiveError, NotAvailable, is_retriable, raise_if_denied
from firsttouch.engine.tables import STREAMED_TABLES

log = logging.getLogger("firsttouch")


@dataclass(frozen=True)
class NewSettings:
    """The settings of a new topic. A managed service may forbid the `optional` ones."""

    required: Mapping[str, str] = field(default_factory=dict)
    optional: Mapping[str, str] = field(default_factory=dict)


_ORDERED = {"cleanup.policy": "delete", "unclean.leader.election.enable": "false"}
_KEPT = {"retention.ms": "-1", "retention.bytes": "-1"}
# Workers trim the state topic, and Kafka frees disk by whole segments.
_SMALL_SEGMENTS = {"segment.bytes": str(32 * 2**20), "segment.ms": "600000"}
_EXPIRING = NewSettings(optional=_ORDERED)

_CREATED = (errors.NoError, errors.TopicAlreadyExistsError)
_FORBIDDEN = (errors.PolicyViolationError, errors.InvalidConfigurationError, errors.InvalidRequestError)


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

    def settings(self) -> dict[str, NewSettings]:
        return {self.table(name): NewSettings(optional=_ORDERED | _KEPT) for name in STREAMED_TABLES} | {
            self.table("positions"): NewSettings(_KEPT, _ORDERED),
            # Rejects hold whole messages, so they expire as the broker's other topics do.
            self.table("rejects"): _EXPIRING,
            self.state: NewSettings(_KEPT, _ORDERED | _SMALL_SEGMENTS),
            self.meta: NewSettings(_KEPT, _ORDERED),
        }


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
    admin: AdminClient,
    name: str,
    partitions: int,
    replicas: int | None = None,
    settings: NewSettings = _EXPIRING,
) -> int:
    """Creates the topic unless another client just did, and gives its number of partitions."""
    replicas = replicas or await default_replicas(admin)

    async def create(configs: Mapping[str, str], *, validate_only: bool = False) -> tuple[type, str]:
        topic = NewTopic(name, partitions, replicas, topic_configs=dict(configs))
        async with asyncio.timeout(DEADLINE_SECONDS):
            response = await admin.create_topics([topic], validate_only=validate_only)
        ((_, code, message),) = response.topic_errors
        return errors.for_code(code), message or errors.for_code(code).__name__

    optional = {**settings.optional, "min.insync.replicas": "2" if replicas > 2 else "1"}
    forbidden = []
    outcome, message = await create({**settings.required, **optional})
    if outcome in _FORBIDDEN:
        # Each service words its refusal differently, so ask about one setting at a time.
        allowed = dict(settings.required)
        for key, value in optional.items():
            if (await create(allowed | {key: value}, validate_only=True))[0] in _FORBIDDEN:
                forbidden.append(f"{key}={value}")
            else:
                allowed[key] = value
        outcome, message = await create(allowed)
    if outcome is errors.InvalidReplicationFactorError:
        raise NotAvailable(
            f"cannot create topic {name} with {replicas} replicas: {message.rstrip('.')}. Start the brokers "
            "that are down, or pass a lower --replicas"
        )
    if outcome not in _CREATED:
        error = outcome(text := f"cannot create topic {name}: {message}")
        raise_if_denied(error)
        raise error if is_retriable(error) else LiveError(text)
    if outcome is errors.NoError:
        shape = f"partitions {partitions}, replicas {replicas}"
        without = f"; the cluster does not allow {', '.join(forbidden)}" if forbidden else ""
        log.info("created topic %s (%s)%s", name, shape, without)
    async with asyncio.timeout(DEADLINE_SECONDS):
        while not (count := (await partition_counts(admin)).get(name)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return count


async def warn_of_few_replicas(admin: AIOKafkaAdminClient, names: Container[str]) -> None:
    async with asyncio.timeout(DEADLINE_SECONDS):
        possible = min(MOST_REPLICAS, len((await admin.describe_cluster())["brokers"]))
        topics = [topic for topic in await admin.describe_topics() if topic["topic"] in names]
    if weak := [t["topic"] for t in topics if any(len(p["replicas"]) < possible for p in t["partitions"])]:
        log.warning(
            "fewer than %d replicas in %s, so one broker's failure can stop the app or lose rows. "
            "Add replicas, or pass --replicas if you mean it",
            *(possible, ", ".join(sorted(weak))),
        )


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
