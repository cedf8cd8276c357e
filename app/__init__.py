"""Streaming bars, triple-barrier labels and online meta-labelling, the same in replay and live."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from firsttouch.engine.version import __version__ as __version__

if TYPE_CHECKING:
    from firsttouch.api import Result as Result
    from firsttouch.api import replay as replay
    from firsttouch.connectors.storage.disk import OutputError as OutputError
    from firsttouch.connectors.storage.folder import read_run as read_run
    from firsttouch.connectors.storage.folder import read_table as read_table
    from firsttouch.engine.config.config import Config as Config
    from firsttouch.engine.config.extensions import Event as Event
    from firsttouch.engine.errors import ConfigError as ConfigError
    from firsttouch.engine.errors import ExtensionError as ExtensionError
    from firsttouch.engine.errors import FirsttouchError as FirsttouchError
    from firsttouch.engine.errors import InputError as InputError
    from firsttouch.engine.errors import SnapshotError as SnapshotError
    from firsttouch.engine.ticks import Adjustment as Adjustment
    from firsttouch.engine.ticks import Candle as Candle
    from firsttouch.engine.ticks import Clock as Clock
    from firsttouch.engine.ticks import GivenEvent as GivenEvent
    from firsttouch.engine.ticks import Quote as Quote
    from firsttouch.engine.ticks import Tick as Tick
    from firsttouch.one_table import UnlabelledEvents as UnlabelledEvents
    from firsttouch.one_table import bars as bars
    from firsttouch.one_table import label as label
    from firsttouch.report import write_report as write_report
    from firsttouch.results.curves import equity as equity
    from firsttouch.results.curves import equity_stats as equity_stats
    from firsttouch.streaming import Engine as Engine
    from firsttouch.sweeps.api import sweep as sweep
    from firsttouch.training.bootstrap import sequential_bootstrap as sequential_bootstrap
    from firsttouch.training.dataset import TrainingSet as TrainingSet
    from firsttouch.training.dataset import training_set as training_set
    from firsttouch.training.saving import save_model as save_model
    from firsttouch.training.splits import CombinatorialPurgedKFold as CombinatorialPurgedKFold
    from firsttouch.training.splits import PurgedKFold as PurgedKFold

# Names load on first use, so that the command line starts without numba or pandas.
_HOMES = {
    "Adjustment": "engine.ticks",
    "Candle": "engine.ticks",
    "Clock": "engine.ticks",
    "CombinatorialPurgedKFold": "training.splits",
    "Config": "engine.config.config",
    "ConfigError": "engine.errors",
    "Engine": "streaming",
    "Event": "engine.config.extensions",
    "ExtensionError": "engine.errors",
    "FirsttouchError": "engine.errors",
    "GivenEvent": "engine.ticks",
    "InputError": "engine.errors",
    "OutputError": "connectors.storage.disk",
    "PurgedKFold": "training.splits",
    "Quote": "engine.ticks",
    "Result": "api",
    "SnapshotError": "engine.errors",
    "Tick": "engine.ticks",
    "TrainingSet": "training.dataset",
    "UnlabelledEvents": "one_table",
    "bars": "one_table",
    "equity": "results.curves",
    "equity_stats": "results.curves",
    "label": "one_table",
    "read_run": "connectors.storage.folder",
    "read_table": "connectors.storage.folder",
    "replay": "api",
    "save_model": "training.saving",
    "sequential_bootstrap": "training.bootstrap",
    "sweep": "sweeps.api",
    "training_set": "training.dataset",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'firsttouch' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"firsttouch.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
