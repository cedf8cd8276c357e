"""`firsttouch run`."""

import logging
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from firsttouch.cli.kafka_options import (
    AppName,
    OutFormat,
    Replicas,
    Topic,
    row_format,
    seconds,
    with_cluster,
)
from firsttouch.cli.options import Assignments, ConfigFile
from firsttouch.cli.read_options import with_message_options


def _time(help: str) -> Any:
    return typer.Option(metavar="TIME", help=help)


@with_cluster
@with_message_options
def run(
    cluster: Any,
    read_options: dict[str, Any],
    topic: Topic = "ticks",
    app: AppName = "firsttouch",
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start a new app warm, from `replay --state`.")
    ] = None,
    until_end: Annotated[
        bool, typer.Option("--until-end", help="Stop once all that is in the topic now is committed.")
    ] = False,
    out_format: OutFormat = None,
    metrics_host: Annotated[
        str, typer.Option(metavar="HOST", help="For /metrics and /health.")
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="PORT", help="Default: 9464, or any free port if that is taken."
        ),
    ] = None,
    replicas: Replicas = None,
    commit_interval: Annotated[str, _time("The least time between a partition's commits.")] = "50ms",
    snapshot_interval: Annotated[str, _time("The most time between a partition's snapshots.")] = "30s",
    session_timeout: Annotated[str, _time("A worker silent for this long loses its partitions.")] = "6s",
    wait: Annotated[str, _time("How long to wait at the start for the broker and the topic.")] = "0",
    give_up_after: Annotated[str, _time("Exit after failing for this long; 0 never does.")] = "5min",
    reject_strays: Annotated[
        bool, typer.Option("--reject-strays", help="Reject ticks on a wrong partition or key, and go on.")
    ] = False,
    skip_deleted: Annotated[
        bool, typer.Option("--skip-deleted", help="Go on after ticks that retention deleted unread.")
    ] = False,
    accept_drift: Annotated[
        bool,
        typer.Option("--accept-drift", help="Go on if a recovery computes other rows than were committed."),
    ] = False,
    accept_lost_rows: Annotated[
        bool, typer.Option("--accept-lost-rows", help="Go on if an output topic was deleted with its rows.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Also log the Kafka client's warnings.")] = False,
) -> None:
    """Turn a Kafka topic of ticks into bars, signals, labels and positions, exactly once.

    Workers with the same --app share the partitions. A config, reader flags or --out-format that are left
    out stay as the app has them.
    """
    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.kafka.apps.app import AppRequest, open_app
    from firsttouch.connectors.kafka.apps.topics import AppTopics
    from firsttouch.connectors.kafka.client import tasks
    from firsttouch.connectors.kafka.monitoring.metrics import serve_metrics
    from firsttouch.connectors.kafka.workers.options import WorkerOptions
    from firsttouch.connectors.kafka.workers.worker import Worker

    _log_as_a_service(verbose=verbose)
    request = AppRequest(
        topic=topic,
        config=load_config(config_file) if config_file else None,
        assignments=assignments or (),
        read_options=read_options,
        encoding=row_format(out_format, cluster),
        state=state,
        replicas=replicas,
        accept_lost_rows=accept_lost_rows,
    )
    options = WorkerOptions(
        until_end=until_end,
        commit_interval=seconds("--commit-interval", commit_interval),
        snapshot_interval=seconds("--snapshot-interval", snapshot_interval),
        session_timeout=seconds("--session-timeout", session_timeout, least=1),
        give_up_after=seconds("--give-up-after", give_up_after),
        reject_strays=reject_strays,
        skip_deleted=skip_deleted,
        accept_drift=accept_drift,
        accept_lost_rows=accept_lost_rows,
    )
    patience = seconds("--wait", wait)

    async def work() -> None:
        worker = Worker(await open_app(cluster, AppTopics(app), request, patience), options)
        with serve_metrics(worker, app, metrics_host, metrics_port):
            await worker.run()

    tasks.run(work())


def _log_as_a_service(*, verbose: bool) -> None:
    log, client_log = logging.getLogger("firsttouch"), logging.getLogger("aiokafka")
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    for handler in log.handlers:
        handler.setFormatter(formatter)
    if verbose:
        log.setLevel(logging.DEBUG)
        client_log.setLevel(logging.WARNING)
        client_log.handlers = log.handlers
