"""`firsttouch feed`."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firsttouch.cli.kafka_options import Partitions, Replicas, Topic, seconds, with_cluster
from firsttouch.cli.options import Assignments, ConfigFile
from firsttouch.engine.errors import ConfigError
from firsttouch.terminal import printable

if TYPE_CHECKING:
    from firsttouch.connectors.feed.feed import Feed, OpenSink


@with_cluster
def feed(
    exchange: Annotated[str, typer.Argument(metavar="EXCHANGE", help="As ccxt names it, such as kraken.")],
    symbols: Annotated[
        list[str],
        typer.Argument(metavar="SYMBOL", help="Such as BTC/USD. SYMBOL=NAME gives its rows that name."),
    ],
    cluster: Any = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Record files here, in place of --brokers.")
    ] = None,
    topic: Topic = "ticks",
    partitions: Partitions = None,
    heartbeat: Annotated[
        str, typer.Option(metavar="TIME", help="How often a quiet symbol is checked and gets a clock row.")
    ] = "5s",
    max_fill: Annotated[
        str, typer.Option(metavar="TIME", help="How far back to fetch the trades of a gap.")
    ] = "1h",
    no_quotes: Annotated[bool, typer.Option("--no-quotes", help="Send no bids and asks.")] = False,
    ccxt_options: Annotated[
        list[str] | None,
        typer.Option(
            "--ccxt-option",
            metavar="KEY=VALUE",
            envvar="FIRSTTOUCH_CCXT_OPTIONS",
            help="A setting of ccxt, such as sandbox=true or a proxy. It may be repeated.",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            envvar="FIRSTTOUCH_EXCHANGE_URL",
            help="Ask URL/HOST/PATH in place of each of the exchange's addresses.",
        ),
    ] = None,
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    replicas: Replicas = None,
) -> None:
    """Send an exchange's live trades and quotes to a Kafka topic, or record them.

    It goes on from what is already there, so it is safe to run again. Give it the workers' config if that has
    groups, since a group's members must share a key.
    """
    if out and cluster and cluster.brokers == os.environ.get("FIRSTTOUCH_BROKERS"):
        cluster = None
    if bool(out) == bool(cluster):
        raise ConfigError(
            "give either --brokers HOST:PORT, to send to a topic, or --out DIR, to record files"
        )
    beat, reach = seconds("--heartbeat", heartbeat, 0.1), seconds("--max-fill", max_fill)

    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.feed.exchange import Exchange
    from firsttouch.connectors.feed.feed import Feed, FeedOptions
    from firsttouch.connectors.feed.recording import open_recording
    from firsttouch.connectors.feed.topic import open_topic
    from firsttouch.connectors.kafka.client import tasks
    from firsttouch.connectors.kafka.publishing.tick_sender import SendOptions

    config = load_config(config_file, assignments)
    options = FeedOptions(symbols, heartbeat=beat, max_fill=reach, quotes=not no_quotes)
    running = Feed(Exchange(exchange, ccxt_options or (), url), options)
    to_topic = partial(open_topic, cluster, config, SendOptions(topic, partitions, replicas))
    tasks.run(_until_stopped(running, partial(open_recording, out) if out else to_topic))
    print(printable(_outcome(running.counts, out or topic)))


async def _until_stopped(running: "Feed", open_sink: "OpenSink") -> None:
    import asyncio
    import signal

    loop, numbers = asyncio.get_running_loop(), (signal.SIGTERM, signal.SIGINT)

    def stop() -> None:
        running.stop()
        # A second signal ends it at once, which is as safe as a kill.
        for number in numbers:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in numbers:
        loop.add_signal_handler(number, stop)
    await running.run(open_sink)


def _outcome(counts: Counter[str], where: Path | str) -> str:
    text = f"Sent {counts['trade']:,} trades, {counts['quote']:,} quotes and {counts['clock']:,} clock rows"
    notes = {
        "Trades from the exchange's history": counts["filled"],
        "Gaps that could not be filled": counts["gap"],
        "Trades left out as unreadable or wrongly stamped": counts["left_out"],
    }
    return f"{text} to {where}." + "".join(f" {what}: {count:,}." for what, count in notes.items() if count)
