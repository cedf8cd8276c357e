"""How a worker behaves. None of it changes a row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkerOptions:
    """The flags of `firsttouch run` that are not stored with the app. Times are in seconds."""

    until_end: bool = False
    commit_interval: float = 0.05
    snapshot_interval: float = 30.0
    session_timeout: float = 6.0
    give_up_after: float = 300.0
    reject_strays: bool = False
    skip_deleted: bool = False
    accept_drift: bool = False
    accept_lost_rows: bool = False
