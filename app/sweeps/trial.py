"""One config's pass over the ticks. Sweeps and comparisons are made of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from firsttouch.connectors.replay.reject_limit import MAX_REJECTED_SHARE, RejectLimit, rows_judged
from firsttouch.connectors.replay.runner import ProcessedBatch
from firsttouch.engine.config.config import Config
from firsttouch.engine.config.extensions import Extensions
from firsttouch.engine.engine import Engine
from firsttouch.engine.step import Step
from firsttouch.engine.ticks import TickBatch

ConfigChanges = Mapping[str, Mapping[str, Any]]
"""Keys and values, by section."""

NO_MODEL: ConfigChanges = {"meta": {"model": "none"}}


def varied(config: Config, changes: ConfigChanges, each: Mapping[str, ConfigChanges] | None = None) -> Config:
    """A copy of the config with `changes` for all symbols, over any override, and then `each` by symbol."""
    values = config.to_dict()
    for section, keys in changes.items():
        values[section] |= keys
        for override in values["symbols"].values():
            kept = {key: value for key, value in override.pop(section, {}).items() if key not in keys}
            override |= {section: kept} if kept else {}
    for symbol, sections in (each or {}).items():
        for section, keys in sections.items():
            values["symbols"].setdefault(symbol, {}).setdefault(section, {}).update(keys)
    values["symbols"] = {symbol: override for symbol, override in values["symbols"].items() if override}
    return Config.from_dict(values)


@dataclass(frozen=True)
class Trial:
    """A config to try, with the user's own code. It is plain data, so it can be sent to another process."""

    config: Config
    extensions: Extensions = field(default_factory=Extensions)
    max_rejected_share: float = MAX_REJECTED_SHARE

    def without_model(self) -> "Trial":
        """It is faster, and gives the same bars, bets and fills, since the meta-model only sizes bets."""
        extensions = replace(self.extensions, model=None, fitted={})
        return replace(self, config=varied(self.config, NO_MODEL), extensions=extensions)


class RunningTrial:
    """A trial's engine, under a replay's limit on rejects."""

    def __init__(self, trial: Trial) -> None:
        self._reject_limit = RejectLimit(trial.max_rejected_share)
        self.engine = Engine(trial.config, trial.extensions)

    def process(self, batch: TickBatch, progress: float = 0.0) -> Step:
        """`progress` is the share of the input read so far. With it, too many rejects fail early."""
        step = self.engine.process(replace(batch, unread=()))
        self._reject_limit.note(ProcessedBatch(batch, step, None), self.engine.config, progress)
        return step

    def finish(self) -> None:
        self._reject_limit.check(lambda: rows_judged(self.engine.status()), continues=False)
