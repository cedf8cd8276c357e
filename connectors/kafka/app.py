"""Opens an app: checks that the cluster still fits what the app has stored, or begins a new one."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any

from firsttouch.connectors.config_file import load_config
from firsttouch.connectors.kafka.cluster import Cluster
from firsttouch.connectors.kafka.errors import LiveError, NotThere
from firsttouch.connectors.kafka.own_code import OwnCode, own_code, stored_config
from firsttouch.connectors.kafka.records import App, Settings, Warm
from firsttouch.connectors.kafka.registry import Registry
from firsttouch.connectors.kafka.topics import (
    AppTopics,
    check_name,
    check_settings,
    create_topic,
    partition_counts,
)
from firsttouch.connectors.kafka.warm import WarmStart
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.storage.state import read_state
from firsttouch.connectors.wire.encodings import Encoding
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import SnapshotError, nearest
from firsttouch.engine.snapshot import format as snapshot

log = logging.getLogger("firsttouch")


@dataclass(frozen=True)
class Request:
    """What a worker was started with. A setting that is left out stays as the app has it."""

    topic: str
    config: Config | None = None
    assignments: Sequence[str] = ()
    read_options: dict[str, Any] = field(default_factory=dict)
    encoding: Encoding | None = None
    state: Path | None = None
    replicas: int | None = None

    def config_over(self, stored: Config) -> Config:
        config = load_config(stored if self.config is None else self.config, self.assignments)
        if self.config is not None:
            return config
        given = frozenset() if not own_code(config) else own_code(load_config(None, self.assignments))
        return stored_config(config.to_dict(), given)


@dataclass(frozen=True)
class LiveApp:
    cluster: Cluster
    topics: AppTopics
    registry: Registry
    stored: App
    settings: Settings
    own_code: OwnCode = frozenset()
    """What the command line allows a stored config to run."""

    @cached_property
    def warm(self) -> WarmStart | None:
        return WarmStart(self.stored.warm) if self.stored.warm else None

    def check_partitions(self, count: int) -> None:
        if count != self.stored.partitions:
            raise LiveError(
                f"topic {self.stored.topic} had {self.stored.partitions} partitions when the app began and "
                f"has {count} now, which moves symbols away from their state. Send the ticks to a new topic "
                "and run a new --app on it; --state starts that one warm"
            )


async def find_app(cluster: Cluster, topics: AppTopics, config: Config | None = None) -> LiveApp:
    """An app that has run before. Nothing is written."""
    await cluster.check()
    async with cluster.admin() as admin:
        counts = await partition_counts(admin)
    registry = Registry(cluster, topics.meta)
    if topics.meta in counts:
        await registry.refresh()
    if registry.app is None or registry.settings is None:
        apps = [
            name.removesuffix(".meta") for name in counts if name.endswith(".meta") and name != topics.meta
        ]
        hint = f"the nearest --app is {nearest(topics.app, apps)}" if apps else "`firsttouch run` begins one"
        raise LiveError(f"no app {topics.app} has run on {cluster.brokers}; {hint}")
    if missing := [name for name in topics.partitioned if name not in counts]:
        raise LiveError(f"topic {missing[0]} is gone, or not yet created")
    return LiveApp(cluster, topics, registry, *_stored(registry), own_code(config or Config()))


async def open_app(cluster: Cluster, topics: AppTopics, request: Request, wait: float = 0) -> LiveApp:
    """Waits this many seconds for the broker and the input topic to be there."""
    deadline, said = monotonic() + wait, None
    while True:
        try:
            return await _open(cluster, topics, request)
        except NotThere as error:
            if monotonic() >= deadline:
                raise
            if str(error) != said:
                log.info("waiting: %s", said := str(error))
            await asyncio.sleep(1)


async def _open(cluster: Cluster, topics: AppTopics, request: Request) -> LiveApp:
    """Refuses here what would otherwise fail after joining the group, and disturb the other workers."""
    if check_name("--topic", request.topic) in topics.settings():
        raise LiveError(f"--topic {request.topic} is one of the app's own topics; choose another --app")
    ReadOptions.of(**request.read_options)
    warm = _warm_state(request.state) if request.state else None
    await cluster.check()
    async with cluster.admin() as admin:
        counts = await partition_counts(admin)
        if not (partitions := counts.get(request.topic)):
            others = [name for name in counts if not name.startswith("__")]
            hint = f" The nearest is {nearest(request.topic, others)}." if others else ""
            raise NotThere(
                f"no topic {request.topic} on {cluster.brokers}, or no right to see it.{hint} "
                f"`firsttouch publish --topic {request.topic}` creates it"
            )
        await check_settings(admin, topics, [request.topic, *(n for n in topics.settings() if n in counts)])
        if topics.meta not in counts:
            _first_settings(request, warm)  # A mistake in them should leave no topic behind.
            await create_topic(admin, topics.meta, 1, request.replicas, topics.settings()[topics.meta])
        registry = Registry(cluster, topics.meta)
        await registry.refresh()
        if registry.app is None:
            await registry.append(App(request.topic, partitions, _first_settings(request, warm), warm))
        app = _continued(LiveApp(cluster, topics, registry, *_stored(registry)), request, warm)
        app.check_partitions(partitions)
        for name in topics.partitioned:
            count = counts.get(name) or await create_topic(
                admin, name, partitions, request.replicas, topics.settings()[name]
            )
            if count < partitions:
                raise LiveError(
                    f"topic {name} needs a partition for each of the {partitions} in {request.topic}, and "
                    f"has {count}. Add partitions to it, or choose another --app"
                )
    if app.settings != registry.settings:
        await registry.append(app.settings)
    if app.settings != registry.settings:
        # Another worker got in between. This raises if that is why the settings did not count.
        _continued(LiveApp(cluster, topics, registry, *_stored(registry)), request, None)
    return app


def _stored(registry: Registry) -> tuple[App, Settings]:
    assert registry.app is not None and registry.settings is not None
    return registry.app, registry.settings


def _warm_state(path: Path) -> Warm:
    state = read_state(path)
    return Warm(state.snapshot, state.seen.to_state(), list(snapshot.read(state.snapshot)[0].symbols))


def _first_settings(request: Request, warm: Warm | None) -> Settings:
    if warm is None:
        engine = Engine(request.config_over(Config()))
    else:
        try:
            engine = Engine.restore(warm.engine, request.config_over(snapshot.read(warm.engine)[1]))
        except SnapshotError as error:
            raise SnapshotError(f"{request.state}: {error}") from None
    engine.require_storable()
    return Settings(engine.config.to_dict(), request.read_options, request.encoding or "msgpack")


def _continued(app: LiveApp, request: Request, warm: Warm | None) -> LiveApp:
    name, stored = app.topics.app, app.settings
    if app.stored.topic != request.topic:
        raise LiveError(
            f"app {name} reads topic {app.stored.topic}, and its state belongs to that. "
            f"Give {request.topic} an --app of its own"
        )
    if warm and (not app.stored.warm or app.stored.warm.engine != warm.engine):
        log.warning("--state is not used: app %s began without this state, and goes on from its own", name)
    before = Config.from_dict(stored.config)
    config = request.config_over(before)
    symbols = [*app.registry.owners, *(app.stored.warm.symbols if app.stored.warm else ())]
    if differences := config.differences(before, symbols):
        raise LiveError(
            f"the config does not fit the state of app {name}: {'; '.join(differences[:10])}. Leave out "
            "--config and --set to go on as before, or run a new --app, which starts from the earliest tick"
        )
    Engine(config).require_storable()
    settings = Settings(
        config.to_dict(), request.read_options or stored.read_options, request.encoding or stored.encoding
    )
    if settings.read_options != stored.read_options:
        log.warning("the reader flags changed; messages that app %s has read are not read again", name)
    return LiveApp(app.cluster, app.topics, app.registry, app.stored, settings, own_code(config))
