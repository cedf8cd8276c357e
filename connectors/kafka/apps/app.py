"""Opens an app: checks that the cluster still fits what the app has stored, or begins a new one."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import UNSET, structs

from firsttouch.connectors.config_file import load_config
from firsttouch.connectors.fitted.loading import with_model_files
from firsttouch.connectors.kafka.apps.deleted_topics import check_none_had_rows
from firsttouch.connectors.kafka.apps.meta_topic import MetaTopic
from firsttouch.connectors.kafka.apps.own_code import OwnCode, stored_config
from firsttouch.connectors.kafka.apps.records import AppDefinition, AppSettings, WarmState
from firsttouch.connectors.kafka.apps.topics import (
    AppTopics,
    check_name,
    check_settings,
    create_topic,
    partition_counts,
    warn_of_few_replicas,
)
from firsttouch.connectors.kafka.apps.undoing import differences
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.errors import LiveError, NotAvailable
from firsttouch.connectors.kafka.processing.warm import WarmStart, read_warm_state
from firsttouch.connectors.sources import ReadOptions
from firsttouch.connectors.wire.encodings import RowFormat
from firsttouch.engine.config.changes import changes, conflicts
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions, settings_that_run_code
from firsttouch.engine.engine import Engine
from firsttouch.engine.errors import SnapshotError, nearest
from firsttouch.engine.models.fitted import FittedModel

log = logging.getLogger("firsttouch")


@dataclass(frozen=True)
class AppRequest:
    """What a worker was started with. A setting that is left out keeps the app's stored value."""

    topic: str
    config: Config | None = None
    assignments: Sequence[str] = ()
    read_options: dict[str, Any] = field(default_factory=dict)
    encoding: RowFormat | None = None
    state: Path | None = None
    replicas: int | None = None
    accept_lost_rows: bool = False
    may_undo: bool = False
    """Whether a setting may go back to an earlier value. A worker's may not, since any restart repeats it."""

    def config_over(self, stored: Config) -> Config:
        """The requested config. With no config file, that is the stored one with the assignments on top.

        A file that was written before a setting existed leaves that setting as it is stored.
        """
        config = load_config(stored if self.config is None else self.config, self.assignments)
        if self.config is not None:
            return config.inheriting(stored)
        allowed: OwnCode = frozenset()
        if settings_that_run_code(config):
            allowed = settings_that_run_code(load_config(None, self.assignments))
        return stored_config(config.to_dict(), allowed)


@dataclass(frozen=True)
class LiveApp:
    """An app that exists on a cluster: its topics, its definition and its current settings."""

    cluster: Cluster
    topics: AppTopics
    meta_topic: MetaTopic
    stored: AppDefinition
    settings: AppSettings
    own_code: OwnCode = frozenset()
    """The settings that run code and were given on the command line. A stored config may use only these."""

    @property
    def extensions(self) -> Extensions:
        """For its engines. The meta topic holds the fitted models, so the partitions' snapshots do not."""
        return Extensions(fitted=self.meta_topic.fitted)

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


def registry_needed() -> LiveError:
    return LiveError("this app reads Avro, so give --schema-registry each time. Its address is never stored")


async def find_app(cluster: Cluster, topics: AppTopics, config: Config | None = None) -> LiveApp:
    """Opens an app that has run before, without writing anything."""
    return await cluster.retrying(lambda: _find(cluster, topics, config))


async def _find(cluster: Cluster, topics: AppTopics, config: Config | None) -> LiveApp:
    async with cluster.admin() as admin:
        counts = await partition_counts(admin)
    meta_topic = MetaTopic(cluster, topics.meta)
    if topics.meta in counts:
        await meta_topic.refresh()
    if meta_topic.app is None or meta_topic.settings is None:
        apps = [
            name.removesuffix(".meta") for name in counts if name.endswith(".meta") and name != topics.meta
        ]
        hint = f"the nearest --app is {nearest(topics.app, apps)}" if apps else "`firsttouch run` begins one"
        raise LiveError(f"no app {topics.app} has run on {cluster.brokers}; {hint}")
    return LiveApp(
        cluster, topics, meta_topic, *_stored(meta_topic), settings_that_run_code(config or Config())
    )


async def open_app(cluster: Cluster, topics: AppTopics, request: AppRequest, wait: float = 0) -> LiveApp:
    """Opens or creates an app. Waits up to `wait` seconds for the broker and the input topic."""
    if check_name("--topic", request.topic) in topics.settings():
        raise LiveError(f"--topic {request.topic} is one of the app's own topics; choose another --app")
    ReadOptions.of(**request.read_options)
    warm = read_warm_state(request.state) if request.state else None
    deadline, said = monotonic() + wait, None
    while True:
        try:
            return await cluster.retrying(lambda: _open(cluster, topics, request, warm))
        except NotAvailable as error:
            if monotonic() >= deadline:
                raise
            if str(error) != said:
                log.info("waiting: %s", said := str(error))
            await asyncio.sleep(1)


async def _open(cluster: Cluster, topics: AppTopics, request: AppRequest, warm: WarmState | None) -> LiveApp:
    """Checks all that it can before the worker joins the group, as a failure then disturbs other workers."""
    async with cluster.admin() as admin:
        counts = await partition_counts(admin)
        if not (partitions := counts.get(request.topic)):
            others = [name for name in counts if not name.startswith("__")]
            hint = f" The nearest is {nearest(request.topic, others)}." if others else ""
            raise NotAvailable(
                f"no topic {request.topic} on {cluster.brokers}, or no right to see it.{hint} "
                f"`firsttouch publish --topic {request.topic}` creates it"
            )
        existing = [request.topic, *(name for name in topics.settings() if name in counts)]
        await check_settings(admin, topics, existing)
        if topics.meta not in counts:
            _first_settings(request, warm, {})  # Fail on bad settings before a topic is created.
            await create_topic(admin, topics.meta, 1, request.replicas, topics.settings()[topics.meta])
        meta_topic = MetaTopic(cluster, topics.meta)
        await meta_topic.refresh()
        if meta_topic.app is None:
            await meta_topic.append(
                AppDefinition(
                    request.topic, partitions, _first_settings(request, warm, meta_topic.fitted), warm
                )
            )
        app = _continued(LiveApp(cluster, topics, meta_topic, *_stored(meta_topic)), request, warm)
        app.check_partitions(partitions)
        if not request.accept_lost_rows:
            await check_none_had_rows(cluster, topics, partitions, counts)
        for name in topics.partitioned:
            count = counts.get(name) or await create_topic(
                admin, name, partitions, request.replicas, topics.settings()[name]
            )
            if count < partitions:
                raise LiveError(
                    f"topic {name} needs a partition for each of the {partitions} in {request.topic}, and "
                    f"has {count}. Add partitions to it, or choose another --app"
                )
        # Where a setting was not allowed, the broker's default holds.
        if created := [name for name in topics.settings() if name not in counts]:
            await check_settings(admin, topics, created)
        if not request.replicas:
            await warn_of_few_replicas(admin, existing)
    await _store_settings(app, request)
    return app


async def change_app(
    cluster: Cluster,
    topics: AppTopics,
    config: Config | None,
    assignments: Sequence[str],
    read_options: dict[str, Any],
    encoding: RowFormat | None,
) -> bool:
    """Stores other settings, which may be earlier ones. Returns whether they differ from the app's."""
    ReadOptions.of(**read_options)

    async def change() -> bool:
        found = await _find(cluster, topics, None)
        request = AppRequest(found.stored.topic, config, assignments, read_options, encoding, may_undo=True)
        app = _continued(found, request, None)
        await _store_settings(app, request)
        return any(differences(app.settings, found.settings, ()))

    return await cluster.retrying(change)


async def _store_settings(app: LiveApp, request: AppRequest) -> None:
    meta_topic, before = app.meta_topic, _stored(app.meta_topic)[1]
    if app.settings == before:
        return
    await meta_topic.append(app.settings)
    if app.settings != meta_topic.settings:
        # Another worker wrote at the same time. Check again, in case it claimed a symbol that we override.
        _continued(LiveApp(app.cluster, app.topics, meta_topic, *_stored(meta_topic)), request, None)
    for change in changes(Config.from_dict(app.settings.config), Config.from_dict(before.config)):
        log.warning("app %s: %s", app.topics.app, change)


def _stored(meta_topic: MetaTopic) -> tuple[AppDefinition, AppSettings]:
    assert meta_topic.app is not None and meta_topic.settings is not None
    return meta_topic.app, meta_topic.settings


def _first_settings(
    request: AppRequest, warm: WarmState | None, fitted: dict[str, FittedModel]
) -> AppSettings:
    """Adds the models that they name to `fitted`."""
    if warm is None:
        engine = Engine(*with_model_files(request.config_over(Config()), Extensions()))
    else:
        try:
            stored = Engine.stored_config(warm.engine)
            loaded = with_model_files(request.config_over(stored), Extensions(), lambda: stored)
            engine = Engine.restore(warm.engine, *loaded)
        except SnapshotError as error:
            raise SnapshotError(f"{request.state}: {error}") from None
    engine.require_storable()
    fitted.update(engine.extensions.fitted)
    return AppSettings(engine.config.to_dict(), request.read_options, request.encoding or "msgpack")


def _continued(app: LiveApp, request: AppRequest, warm: WarmState | None) -> LiveApp:
    """The app with the requested settings. Raises if they do not fit its state."""
    name, stored = app.topics.app, app.settings
    if app.stored.topic != request.topic:
        raise LiveError(
            f"app {name} reads topic {app.stored.topic}, and its state belongs to that. "
            f"Give {request.topic} an --app of its own"
        )
    if warm and (not app.stored.warm or app.stored.warm.engine != warm.engine):
        log.warning("--state is not used: app %s began without this state, and goes on from its own", name)
    before = Config.from_dict(stored.config)
    config, extensions = with_model_files(request.config_over(before), app.extensions, lambda: before)
    app.meta_topic.fitted.update(extensions.fitted)
    if stored.reads_avro and not app.cluster.registry:
        raise registry_needed()
    settings = AppSettings(
        config.to_dict(),
        request.read_options or stored.read_options,
        request.encoding or stored.encoding,
        reads_avro=True if app.cluster.registry else UNSET,
    )
    app = replace(app, own_code=settings_that_run_code(config))
    undone, new = differences(settings, stored, () if request.may_undo else app.meta_topic.earlier_settings)
    if undone and not new:
        # This worker's command line is from before a change, as when an old pod restarts.
        log.warning(
            "app %s has changed %s since it had this worker's settings, and keeps its own. Update the "
            "worker's command line and config, or go back with `firsttouch change`",
            *(name, ", ".join(undone[:10])),
        )
        stored_config(stored.config, app.own_code)
        return replace(app, settings=structs.replace(stored, reads_avro=settings.reads_avro))
    symbols = [*app.meta_topic.owners, *(app.stored.warm.symbols if app.stored.warm else ())]
    if unfit := conflicts(config, before, symbols):
        raise LiveError(
            f"the config does not fit the state of app {name}: {'; '.join(unfit[:10])}. Leave out "
            "--config and --set to go on as before, or run a new --app, which starts from the earliest tick"
        )
    if undone:
        raise LiveError(
            f"these settings change {', '.join(new[:10])}, and would also undo a change to "
            f"{', '.join(undone[:10])} of app {name}. If you mean both, run `firsttouch change` first"
        )
    Engine(config, extensions).require_storable()
    if settings.read_options != stored.read_options:
        log.warning("the reader flags changed; messages that app %s has read are not read again", name)
    return replace(app, settings=settings)
