"""Notices an output topic that was deleted, also where a broker has since made an empty one of that name."""

from collections.abc import Mapping

from aiokafka import TopicPartition

from firsttouch.connectors.kafka.apps.state_topic import read_stored
from firsttouch.connectors.kafka.apps.topics import AppTopics
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.client.reading import written_ends
from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.engine.tables import STREAMED_TABLES


def deleted_topic(name: str) -> LiveError:
    return LiveError(
        f"topic {name} was deleted, and its rows with it. Run a new --app to compute them again from the "
        "input, or give `firsttouch run` --accept-lost-rows to go on without them. Before that, delete any "
        "topic of that name that the broker has made by itself, since it has the broker's default settings"
    )


async def check_none_had_rows(
    cluster: Cluster, topics: AppTopics, partitions: int, counts: Mapping[str, int]
) -> None:
    """Before missing topics are created. One that this release adds, or that was empty, loses nothing."""
    if missing := [name for name in STREAMED_TABLES if counts.get(topics.table(name), 0) < partitions]:
        for partition in range(min(partitions, counts.get(topics.state, 0))):
            stored = await read_stored(cluster, topics, partition)
            for name in missing:
                if stored and stored.progress.ends.get(name):
                    raise deleted_topic(topics.table(name))


async def emptied_tables(
    cluster: Cluster, topics: AppTopics, partition: int, ends: Mapping[str, int]
) -> list[str]:
    """The tables whose topics end before their last committed row. Retention never moves an end back."""
    places = {name: TopicPartition(topics.table(name), partition) for name in ends}

    async def find() -> list[str]:
        written = await written_ends(cluster, places.values())
        return [name for name, where in places.items() if written[where] < ends[name]]

    return await cluster.confirmed(find) if ends else []
