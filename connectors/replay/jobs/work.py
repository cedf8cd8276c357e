"""Estimates how much work an input is, and so whether starting more processes pays.

It goes by sizes and settings, and not by a clock, so that the same command always writes the same files.
"""

from collections.abc import Sequence
from pathlib import Path

from firsttouch.connectors.replay.jobs.workers import OneProcess
from firsttouch.connectors.sources.files import TickFile
from firsttouch.connectors.sources.inputs import TickInput
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import own_objects
from firsttouch.engine.config.settings import Settings

WORK_WORTH_A_PROCESS = 400 * 2**20
"""Bytes of input whose replay, at default settings, takes about twice as long as starting a process."""
_COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zstd"}
_COMPRESSION_RATIO = 5

# Costs against that of a tick at default settings.
_SIGNAL_COSTS = {"none": 100, "forest": 1_000, "adaptive": 1_000}
_USUAL_SIGNAL_COST, _BAR_COST = 200, 10
# The user's code is taken to be slow: guessing so wrongly loses a second, and the other way can lose hours.
_OWN_SIGNAL_COST = 50_000
_BARS_A_SIGNAL = 10
_MOST_SLOWNESS = 100


def files_of(inputs: Sequence[TickInput]) -> list[TickFile]:
    files = [one.source for one in inputs if isinstance(one.source, TickFile)]
    if len(files) < len(inputs):
        raise OneProcess("the prices are a table in memory, and jobs read files")
    return files


def work_of(files: Sequence[TickFile]) -> int:
    """Their bytes, unpacked."""
    return sum(
        (file.size + 1) * _COMPRESSION_RATIO ** (Path(file.member or file.path).suffix.lower() in _COMPRESSED)
        for file in files
    )


def slowness_of(config: Config) -> float:
    """Roughly how long a tick takes, against the default. Short bars and slow models make it longer."""
    return min(_MOST_SLOWNESS, max(1, *map(_tick_cost, (config, *map(config.for_symbol, config.symbols)))))


def _tick_cost(settings: Settings) -> float:
    bars = settings.bars
    ticks = (
        bars.threshold if bars.kind == "tick" and isinstance(bars.threshold, float) else bars.ticks_per_bar
    )
    signal = _SIGNAL_COSTS.get(settings.meta.model, _USUAL_SIGNAL_COST)
    signal += _OWN_SIGNAL_COST if own_objects(settings) else 0
    return (_BAR_COST + signal / (1 if settings.events.kind == "every_bar" else _BARS_A_SIGNAL)) / ticks


def require_worth_it(work: float) -> None:
    """`work` is that which other processes would take off the busiest one, times its slowness."""
    if work < WORK_WORTH_A_PROCESS:
        raise OneProcess("the input is too small to make up for starting more")
