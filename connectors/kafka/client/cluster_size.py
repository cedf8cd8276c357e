"""How many brokers a cluster has, counting those that are down."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import IncompatibleBrokerVersion
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int8, Int16, Int32, Schema

from firsttouch.connectors.kafka.client.cluster import DEADLINE_SECONDS, AdminClient
from firsttouch.connectors.kafka.errors import LiveError

MOST_REPLICAS = 3

_DEFAULTS = (
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
)
_TEXT = CompactString("utf-8")
_BROKER_ENDPOINTS = 1


async def default_replicas(admin: AdminClient) -> int:
    """Three, or the number of brokers if that is less.

    Metadata lists only the brokers that are up. Each other source here gives a number that the cluster has,
    or was set up to have, at least.
    """
    async with asyncio.timeout(DEADLINE_SECONDS):
        alive = [broker["node_id"] for broker in (await admin.describe_cluster())["brokers"]]
        if len(alive) >= MOST_REPLICAS:
            return MOST_REPLICAS
        holders = {
            node
            for topic in await admin.describe_topics()
            for partition in topic["partitions"]
            for node in partition["replicas"]
        }
        stated = [*await _registered(admin), *await _configured(admin, alive[0])]
    size = max(len(holders.union(alive)), *stated, 0)
    if size < MOST_REPLICAS and not stated:
        raise LiveError(
            f"cannot tell whether the cluster has more brokers than the {len(alive)} that are up, since it "
            "does not show its settings to this user. Pass --replicas: 3, or the number of brokers if fewer"
        )
    return min(size, MOST_REPLICAS)


async def _registered(admin: AdminClient) -> list[int]:
    """The number of brokers that have ever joined, which Kafka tells from version 4 on."""
    with suppress(IncompatibleBrokerVersion, NotImplementedError):
        response = await admin.send(_DescribeCluster())
        if not response.error_code:
            return [len(response.brokers)]
    return []


async def _configured(admin: AdminClient, node: int) -> list[int]:
    """These also know of a broker that has never started. They need DescribeConfigs on the cluster."""
    keys = dict.fromkeys([*_DEFAULTS, "process.roles", "controller.quorum.voters"])
    (response,) = await admin.describe_configs([ConfigResource(ConfigResourceType.BROKER, str(node), keys)])
    settings = {key: value or "" for *_, entries in response.resources for key, value, *_ in entries}
    sizes = [int(settings[key]) for key in _DEFAULTS if settings.get(key, "").isdigit()]
    # Controllers that run apart say nothing of the number of brokers.
    if "controller" in settings.get("process.roles", ""):
        sizes.append(settings.get("controller.quorum.voters", "").count("@"))
    return sizes


class _DescribeClusterResponse(Response):  # type: ignore[misc]
    """Version 2 of Kafka's DescribeCluster, which aiokafka lacks."""

    API_KEY = 60
    API_VERSION = 2
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("error_code", Int16),
        ("error_message", _TEXT),
        ("endpoint_type", Int8),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "brokers",
            CompactArray(
                ("broker_id", Int32),
                ("host", _TEXT),
                ("port", Int32),
                ("rack", _TEXT),
                ("is_fenced", Boolean),
                tagged_fields=(),
            ),
        ),
        ("cluster_authorized_operations", Int32),
        tagged_fields=(),
    )


class _DescribeClusterRequest(RequestStruct):  # type: ignore[misc]
    """The request for that response."""

    API_KEY = 60
    API_VERSION = 2
    RESPONSE_TYPE = _DescribeClusterResponse
    SCHEMA = Schema(
        ("include_cluster_authorized_operations", Boolean),
        ("endpoint_type", Int8),
        ("include_fenced_brokers", Boolean),
        tagged_fields=(),
    )


class _DescribeCluster(Request[_DescribeClusterRequest]):  # type: ignore[misc]
    """Asks for all brokers, with those that are fenced."""

    API_KEY = 60

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class(
            include_cluster_authorized_operations=False,
            endpoint_type=_BROKER_ENDPOINTS,
            include_fenced_brokers=True,
        )
