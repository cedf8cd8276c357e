"""`firsttouch publish`."""

import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from firsttouch.cli.kafka_options import Partitions, Replicas, Topic, choice, seconds, with_cluster
from firsttouch.cli.options import (
    SAMPLE_NOTE,
    Adjustments,
    Assignments,
    ConfigFile,
    Events,
    Quotes,
    TicksOrSample,
)
from firsttouch.cli.read_options import with_read_options
from firsttouch.engine.errors import ConfigError
from firsttouch.terminal import printable

if TYPE_CHECKING:
    from firsttouch.connectors.kafka.publishing.publish import Published

_SYMBOLS_SHOWN = 5
_ONLY_QUOTES = (
    "These were all quotes. To label them at the mid, as a replay of them would, "
    "give `firsttouch run` --set ticks.price=mid."
)


@with_cluster
@with_read_options
def publish(
    cluster: Any,
    read_options: dict[str, Any],
    inputs: TicksOrSample = None,
    quotes: Quotes = None,
    adjustments: Adjustments = None,
    events: Events = None,
    topic: Topic = "ticks",
    partitions: Partitions = None,
    speed: Annotated[
        str, typer.Option(metavar="N|max", help="Seconds of event time to send each second.")
    ] = "max",
    longest_pause: Annotated[
        str, typer.Option(metavar="TIME", help="With --speed, cut longer pauses, such as nights, to this.")
    ] = "5s",
    heartbeat: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Send a clock row to every partition at this interval of event time."
        ),
    ] = None,
    tick_format: Annotated[
        str,
        typer.Option("--format", metavar="frames|msgpack|json|avro", help="Many ticks a message, or one."),
    ] = "frames",
    frame_ticks: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="The most ticks in a frame.")
    ] = 1000,
    again: Annotated[bool, typer.Option("--again", help="Also send the ticks that the topic has.")] = False,
    config_file: ConfigFile = None,
    assignments: Assignments = None,
    replicas: Replicas = None,
) -> None:
    """Send tick files to a Kafka topic.

    It goes on from what is already in the topic, so it is safe to run again. Give it the workers' config if
    that has groups, since a group's members must share a key, or features.columns, since only those columns
    of the ticks are sent.
    """
    from firsttouch.connectors.config_file import load_config
    from firsttouch.connectors.kafka.client import tasks
    from firsttouch.connectors.kafka.publishing.publish import Published, PublishOptions, publish
    from firsttouch.connectors.sources import ReadOptions, open_ticks
    from firsttouch.replay_data import SAMPLE

    options = PublishOptions(
        topic=topic,
        partitions=partitions,
        replicas=replicas,
        tick_format=choice("--format", tick_format, ("frames", "msgpack", "json", "avro")),
        frame_ticks=frame_ticks,
        again=again,
        speed=_speed(speed),
        longest_pause=seconds("--longest-pause", longest_pause),
        heartbeat=None if heartbeat is None else round(seconds("--heartbeat", heartbeat, 0.001) * 10**9),
    )
    config = load_config(config_file, assignments)
    is_sample = not (inputs or quotes or adjustments or events)
    stream = open_ticks(
        SAMPLE if is_sample else inputs or None,
        ReadOptions.of(**read_options),
        config,
        quotes=quotes or None,
        adjustments=adjustments or None,
        events=events or None,
        one_clock=heartbeat is not None or options.speed is not None,
    )
    if is_sample:
        print(SAMPLE_NOTE, flush=True)
    done = Published()
    try:
        tasks.run(publish(cluster, stream, config, options, done))
    except BaseException:
        if sent := done.rows.total():
            way_on = "without --again " * again + "to go on from there"
            print(
                f"firsttouch: stopped early, with {sent:,} rows sent. Run it again {way_on}", file=sys.stderr
            )
        raise
    only_quotes = done.rows["quote"] and not (done.rows["trade"] or done.rows["candle"])
    warnings = [_ONLY_QUOTES] if only_quotes and stream.warnings else stream.warnings
    for line in [*stream.assumptions, *_outcome(done, topic), *warnings]:
        print(printable(line))


def _speed(text: str) -> float | None:
    if text.lower() == "max":
        return None
    try:
        speed = float(text.removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not 0 < speed < math.inf:
        raise ConfigError(f"--speed {text!r:.80}: expected max, or a number above 0, such as 60")
    return speed


def _outcome(done: "Published", topic: str) -> list[str]:
    used = ""
    if done.messages and done.partitions > 1:
        used = f", on {len(done.partitions_used)} of its {done.partitions} partitions"
    rows = done.rows
    sent = f"{rows['trade'] + rows['candle']:,} ticks" + f" and {rows['quote']:,} quotes" * bool(
        rows["quote"]
    )
    others = {
        "events": rows["event"],
        "adjustments": rows["adjustment"] + rows["break"],
        "clock rows": rows["clock"],
    }
    sent += "".join(f", {count:,} {name}" for name, count in others.items() if count)
    lines = [f"Sent {sent} in {done.messages:,} messages to {topic}{used}.", *_not_sent_again(done, topic)]
    for what, counts in (("Skipped", done.skipped), ("Unreadable, and not sent", done.unread)):
        if counts.total():
            lines.append(f"{what}: {', '.join(f'{n:,} {reason}' for reason, n in counts.most_common() if n)}")
    for reject in done.first_unread:
        lines.append(f"  {reject.place.file}, line {reject.place.line}: {reject.detail or reject.reason}")
    return lines


def _not_sent_again(done: "Published", topic: str) -> Iterator[str]:
    if done.already_there:
        yield f"Already in {topic}, and not sent again: {done.already_there:,} rows. --again sends them too."
    if old := done.taken_as_deleted:
        symbols = [symbol or "every symbol" for symbol, _ in old.most_common(_SYMBOLS_SHOWN)]
        more = f" and {len(old) - len(symbols):,} more" * (len(old) > len(symbols))
        yield (
            f"Older than what retention has kept, and so taken as sent: {old.total():,} rows, "
            f"of {', '.join(symbols)}{more}. --again sends them too."
        )
