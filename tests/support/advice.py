"""Does what a refusal says, as a user would: takes the options out of its text and runs again."""

import re
from unittest.mock import patch

import typer.main

from firsttouch.cli.main import app
from firsttouch.connectors.replay.runner import EngineRunner
from support.command_line import firsttouch
from support.sources import collect


def replayed(*arguments):
    """The ticks that `firsttouch replay` gives the engine, as a `Read`. Its `assumed` is the summary."""
    batches, process = [], EngineRunner.process

    def recording(runner, batch):
        batches.append(batch)
        return process(runner, batch)

    with patch.object(EngineRunner, "process", recording):
        finished = firsttouch("replay", *arguments)
    assert finished.code == 0, finished.err
    return collect(batches)._replace(assumed=" ".join(finished.out.split()))


def refused(*arguments):
    finished = firsttouch("replay", *arguments)
    assert finished.code == 1 and "Traceback" not in finished.err, finished
    return finished.err


def named_options(text):
    """Each option in the text, as a list of itself and, if it takes one, the next word ("" for none)."""
    command = typer.main.get_command(app).commands["replay"]
    is_flag = {name: getattr(one, "is_flag", False) for one in command.params for name in one.opts}
    found = []
    for match in re.finditer(r"""(?<![\w-])(--[a-z][a-z-]*)(?=(?: ('[^']*'|"[^"]*"|\S+))?)""", text):
        name, word = match[1], match[2] or ""
        value = word[1:-1] if word[:1] in "'\"" else word.rstrip(".,;:)") or word[:1]
        found.append([name] if is_flag[name] else [name, value])
    return found


def follow_advice(*arguments, pick=(0,), fill=None):
    """Expects a refusal, adds the options that it names, and returns the ticks of that second run.

    `pick` says which of them to take, by position or by name; the default is the first. `fill` has what only
    the user knows: {"NAME": "Last"} fills in a placeholder, and {"--tz": "Asia/Tokyo"} an option's value.
    """
    message = refused(*arguments)
    named, added = named_options(message), []
    for which in pick:
        fitting = [one for position, one in enumerate(named) if which in (position, one[0])]
        assert fitting, f"no option {which!r} in: {message}"
        name, *values = fitting[0]
        for old, new in (fill or {}).items():
            values = [new if old == name else value.replace(old, new) for value in values]
        added += [name, *values]
    return replayed(*arguments, *added)
