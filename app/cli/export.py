"""`firsttouch export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from firsttouch.cli.kafka_options import AppName, choice, with_cluster
from firsttouch.cli.options import Assignments, ConfigFile, Overwrite
from firsttouch.terminal import printable


@with_cluster
def export(
    cluster: Any,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the tables and run.json.")],
    app: AppName = "firsttouch",
    out_format: Annotated[
        str, typer.Option(metavar="parquet|csv|jsonl", help="The tables' format.")
    ] = "parquet",
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a live app's committed rows as the files of a replay.

    The app's stored config is used. Give yours only if it names code of your own, to allow running that.
    """
    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.kafka.apps.app import find_app
    from firsttouch.connectors.kafka.apps.topics import AppTopics
    from firsttouch.connectors.kafka.client import tasks
    from firsttouch.connectors.kafka.export import export
    from firsttouch.connectors.storage.formats import FORMATS
    from firsttouch.engine.config.config import Config
    from firsttouch.summary import summarise

    choice("--out-format", out_format, tuple(FORMATS))
    config = load_config(config_file, assignments)

    async def write() -> dict[str, Any]:
        found = await find_app(cluster, AppTopics(app), config)
        return await export(found, out, out_format, overwrite=overwrite)

    run = tasks.run(write())
    print(summarise(run, Config.from_dict(run["config"]), out), end="\n\n")
    print(printable(f"Wrote bars, signals, labels, open, positions, rejects and run.json to {out}."))
