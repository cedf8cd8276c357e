"""A sweep from start to end: check the grid, read the ticks, and run every combination on each batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from firsttouch.analysis.equity import Equity
from firsttouch.analysis.equity_stats import require_period
from firsttouch.connectors.config_file import config_values
from firsttouch.connectors.fitted.loading import with_model_files
from firsttouch.connectors.replay.config_choice import fit_to_input
from firsttouch.connectors.replay.jobs.workers import open_workers, or_one_process, require_valid
from firsttouch.connectors.replay.reject_limit import RejectLimit
from firsttouch.connectors.replay.request import ReplayRequest
from firsttouch.connectors.sources import TickStream, open_ticks
from firsttouch.engine.config.config import Config
from firsttouch.engine.errors import ConfigError, InputError
from firsttouch.formatting import plural
from firsttouch.sweeps.grid import Combination, checked_grid, combinations, concerns_the_model, naming
from firsttouch.sweeps.jobs import Row, measure_here, measure_in_jobs
from firsttouch.sweeps.measurement import Measurement, Outcome
from firsttouch.sweeps.readings import shared_readings
from firsttouch.sweeps.scoring import Scores, score
from firsttouch.sweeps.trial import Trial


@dataclass(frozen=True, kw_only=True)
class SweepRequest:
    """What to sweep: the arguments of `ft.sweep` and `firsttouch sweep`."""

    replay: ReplayRequest
    """The input, the config, the user's own code, the jobs, and `out` if the sweep has one."""
    grid: Any
    curve: str | None = None
    period: str | None = None
    keep_labels: bool = False


class Sweep:
    """One sweep. A bad grid is refused as it is made. Call `run` once."""

    def __init__(self, request: SweepRequest) -> None:
        replay = request.replay
        if replay.ticks is None and replay.quotes is None:
            raise InputError("a sweep needs ticks or quotes, and none were given")
        if request.curve not in (None, *Equity._fields):
            raise ConfigError(f'curve = {request.curve!r}: expected "primary" or "model"')
        if request.period is not None:
            require_period(request.period)
        require_valid(replay.jobs, replay.scheduler)
        RejectLimit(replay.max_rejected_share)
        self._request, self.grid = request, checked_grid(request.grid)
        self.combinations = combinations(self.grid, config_values(replay.config, replay.assignments))
        self.curve = request.curve or ("model" if concerns_the_model(self.grid) else "primary")
        self._extensions = replay.extensions
        self._notes: list[str] = []

    def run(
        self, folder: Path, on_progress: Callable[[float, int], object] = lambda share, rows: None
    ) -> Scores:
        """`folder` takes the temporary files, and the labels that are kept."""
        configs = [one.config for one in self.combinations]
        readings = shared_readings(configs, has_events=self._request.replay.events is not None)
        if len(readings) > 1:
            self._notes.append(
                f"The input was read {len(readings)} times, since a swept setting changes how it is read."
            )
        inputs = self._inputs(len(readings))
        started = [self._start(inputs, rows, folder) for rows in readings]
        measured, replay = None, self._request.replay
        with open_workers(replay.jobs, replay.scheduler) as workers:
            if workers:
                is_shared = workers.is_local or replay.out is not None
                with or_one_process():
                    measured = measure_in_jobs(started, workers, folder if is_shared else None, on_progress)
        outcomes: dict[int, Outcome] = {}
        warnings, assumptions = [], []
        for (stream, _), one in zip(started, measured or measure_here(started, on_progress), strict=True):
            outcomes |= one.outcomes
            warnings += stream.warnings
            if one.unreadable:
                warnings.append(f"{plural(one.unreadable, 'row')} could not be read; a replay lists them.")
            assumptions += stream.assumptions
        in_order = [outcomes[row] for row in range(len(outcomes))]
        warnings += sorted({warning for outcome in in_order for warning in outcome.warnings})
        notes = list(dict.fromkeys([*self._notes, *assumptions]))
        return score(self.grid, self.combinations, in_order, self.curve, list(dict.fromkeys(warnings)), notes)

    def _inputs(self, readings: int) -> dict[str, Any]:
        replay = self._request.replay
        inputs = {name: getattr(replay, name) for name in ("ticks", "quotes", "adjustments", "events")}
        for name, given in inputs.items():
            if readings > 1 and isinstance(given, Iterator):
                raise InputError(
                    f"{name}: can be read only once, and the swept settings need {readings} readings; "
                    "give a table, a path or a list of paths"
                )
        return inputs

    def _start(self, inputs: dict[str, Any], rows: list[int], folder: Path) -> tuple[TickStream, list[Row]]:
        first = self.combinations[rows[0]].config
        stream, planned = open_ticks(**inputs, options=self._request.replay.options, config=first), []
        for row in rows:
            settings, stream.config = self.combinations[row]
            self._notes += fit_to_input(stream).notes
            self.combinations[row] = combination = Combination(settings, stream.config)
            with naming(combination.name):
                planned.append(Row(row, combination.name, self._measurement(row, stream.config, folder)))
        return stream, planned

    def _measurement(self, row: int, config: Config, folder: Path) -> Measurement:
        request, held = self._request, self._extensions.fitted
        config, extensions = with_model_files(config, self._extensions)
        # The rows share one copy of each fitted model.
        self._extensions = replace(extensions, fitted={**extensions.fitted, **held})
        trial = Trial(config, self._extensions, request.replay.max_rejected_share)
        return Measurement(
            trial if self.curve == "model" or request.keep_labels else trial.without_model(),
            self.curve,
            request.period,
            spill_file=folder / f"row-{row}.spill",
            labels_file=folder / labels_name(row) if request.keep_labels else None,
        )


def labels_name(row: int) -> str:
    return f"row-{row:03}.parquet"
