"""`firsttouch change`."""

from typing import Any

from firsttouch.cli.kafka_options import AppName, OutFormat, row_format, with_cluster
from firsttouch.cli.options import Assignments, ConfigFile
from firsttouch.cli.read_options import with_message_options
from firsttouch.terminal import printable


@with_cluster
@with_message_options
def change(
    cluster: Any,
    read_options: dict[str, Any],
    app: AppName = "firsttouch",
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    out_format: OutFormat = None,
) -> None:
    """Change a live app's meta-model, costs, fills or formats while its workers go on, or change them back.

    Each partition changes at one input offset, which its worker logs.
    """
    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.kafka.apps.app import change_app
    from firsttouch.connectors.kafka.apps.topics import AppTopics
    from firsttouch.connectors.kafka.client import tasks

    config = load_config(config_file) if config_file else None
    encoding = row_format(out_format, cluster)
    is_changed = tasks.run(
        change_app(cluster, AppTopics(app), config, assignments or (), read_options, encoding)
    )
    outcome = (
        "has the new settings. Its workers take them up within seconds" if is_changed else "is unchanged"
    )
    print(printable(f"App {app} {outcome}."))
