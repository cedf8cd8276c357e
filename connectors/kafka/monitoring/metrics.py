"""Serves /metrics for Prometheus and /health, from a thread, so that they answer while the worker is busy."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from time import monotonic
from typing import Any
from urllib.parse import parse_qs

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from firsttouch.connectors.kafka.errors import LiveError
from firsttouch.connectors.kafka.monitoring.monitor import COMMIT_BUCKETS, PartitionMonitor
from firsttouch.connectors.kafka.workers.worker import Worker
from firsttouch.engine.config.durations import SECOND
from firsttouch.engine.tables import STREAMED_TABLES

log = logging.getLogger("firsttouch")

DEFAULT_PORT = 9464
_SYMBOLS_NAMED = 5

# Symbols are never labels: they are users' text, and there may be a hundred thousand.
_COUNTERS = {
    "ticks": ("Ticks that reached the engine.", []),
    "quotes": ("Quotes that the engine used.", []),
    "candles": ("Candles among the ticks that the engine used.", []),
    "wild_candle_prices": ("Opens, highs and lows that were ignored as wild.", []),
    "rejected_events": ("Given events that could not be labelled.", ["reason"]),
    "fills": ("Labels, by how their bets filled.", ["kind"]),
    "rows": ("Committed rows.", ["table"]),
    "rejects": ("Rejected rows and messages.", ["reason"]),
    "skipped": ("Messages and ticks that were passed over.", ["reason"]),
    "breaks": ("Jumps that were taken for a split or a roll that nobody stated.", []),
    "failures": ("Times that this worker started the partition again from its last commit.", []),
}
_GAUGES = {
    "streaming": ("1 once the partition is restored and running.", []),
    "lag": ("Offsets between the last commit and the end of the partition.", []),
    "lag_seconds": ("How long the oldest uncommitted message has been known to wait.", []),
    "last_tick_timestamp_seconds": ("The event time of the newest tick.", []),
    "symbols": ("Symbols with state.", []),
    "mostly_rejected_symbols": ("Symbols whose recent ticks are mostly being rejected.", []),
    "open_barriers": ("Signals that have not resolved.", []),
    "pending_ticks": ("Ticks that the screen holds.", []),
    "waiting_events": ("Given events that wait for their entry price.", []),
    "trusted_symbols": ("Symbols whose evidence gate is open.", []),
    "gate_evidence": ("The most evidence of profit that any symbol's gate has.", []),
    "exposure": ("The sum of the symbols' long positions, and that of the short ones.", ["side"]),
    "backlog_bytes": ("Roughly the size of the rows that wait for the next commit.", []),
    "snapshot_bytes": ("The size of the engine's last snapshot.", []),
    "recovery_seconds": ("How long the last takeover took.", []),
    "evaluation": ("The running evaluation, from values stored at entry.", ["model", "measure"]),
}

Sample = tuple[str, list[str], float | None]


def _samples(monitor: PartitionMonitor) -> Iterator[Sample]:
    yield "streaming", [], monitor.streaming
    yield "failures", [], monitor.failures
    if monitor.offset is None:
        return
    stats = monitor.stats
    yield "ticks", [], stats.ticks
    yield "quotes", [], stats.quotes
    yield "candles", [], stats.candles
    yield "wild_candle_prices", [], stats.wild_candle_prices
    yield from (("rejected_events", [reason], count) for reason, count in stats.rejected_events.items())
    yield "waiting_events", [], stats.waiting_events
    yield from (("rows", [name], monitor.rows.get(name, 0)) for name in STREAMED_TABLES)
    yield from (("rejects", [reason], n) for reason, n in (stats.rejected + stats.rejected_other).items())
    yield from (("skipped", [reason], count) for reason, count in stats.skipped.items())
    yield "breaks", [], stats.breaks
    yield "mostly_rejected_symbols", [], len(monitor.symbol_health.mostly_rejected(monotonic()))
    yield "lag", [], monitor.lag
    yield "lag_seconds", [], monitor.lag_seconds
    yield "last_tick_timestamp_seconds", [], None if stats.clock is None else stats.clock / SECOND
    yield "symbols", [], stats.symbols
    yield "open_barriers", [], stats.open
    yield "pending_ticks", [], stats.pending
    yield "trusted_symbols", [], stats.trusted
    yield "gate_evidence", [], stats.evidence
    yield "exposure", ["long"], stats.long
    yield "exposure", ["short"], stats.short
    yield "backlog_bytes", [], monitor.backlog_bytes
    yield "snapshot_bytes", [], monitor.snapshot_bytes or None
    yield "recovery_seconds", [], monitor.recovery_seconds
    yield from _evaluation_samples(stats.evaluation)


def _evaluation_samples(evaluation: dict[str, Any]) -> Iterator[Sample]:
    for name, value in evaluation.items():
        if name == "fills":
            yield from (("fills", [kind], count) for kind, count in value["kinds"].items())
            yield from (("evaluation", ["primary", key], value[key]) for key in value if key != "kinds")
        elif isinstance(value, dict):
            yield from (("evaluation", [name, measure], number) for measure, number in value.items())
        else:
            yield "evaluation", ["meta", name], value


def metric_families(app: str, monitors: Sequence[PartitionMonitor]) -> list[Metric]:
    families: dict[str, Any] = {
        name: kind(f"firsttouch_{name}", text, labels=["app", "partition", *labels])
        for kind, declared in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES))
        for name, (text, labels) in declared.items()
    }
    commits = HistogramMetricFamily(
        "firsttouch_commit_seconds", "How long transactions take.", labels=["app", "partition"]
    )
    for monitor in monitors:
        where = [app, str(monitor.partition)]
        for name, labels, value in _samples(monitor):
            if value is not None:
                families[name].add_metric([*where, *labels], value)
        buckets = zip(map(floatToGoString, COMMIT_BUCKETS), accumulate(monitor.commit_counts), strict=True)
        commits.add_metric(where, list(buckets), monitor.commit_seconds)
    return [*families.values(), commits]


def _registry_wait(worker: Worker, app: str) -> Metric:
    text = "How long the worker has been waiting for the schema registry."
    family = GaugeMetricFamily("firsttouch_schema_registry_wait_seconds", text, labels=["app"])
    waiting = worker.registry and worker.registry.waiting()
    family.add_metric([app], waiting[0] if waiting else 0)
    return family


def _health(worker: Worker, *, strict: bool) -> tuple[int, bytes]:
    """A restart mends neither a symbol's feed nor the schema registry, so those fail only if asked."""
    if problem := worker.problem():
        return 503, f"{problem}\n".encode()
    if waiting := worker.registry and worker.registry.waiting():
        return 503 if strict else 200, f"waiting, for {waiting[0]:.0f} s now: {waiting[1]}\n".encode()
    found = [one for monitor in worker.monitors for one in monitor.symbol_health.mostly_rejected(monotonic())]
    lines = [f"degraded: {one}" for one in found[:_SYMBOLS_NAMED]] or ["ok"]
    if len(found) > _SYMBOLS_NAMED:
        lines.append(f"and {len(found) - _SYMBOLS_NAMED:,} more symbols")
    return 503 if found and strict else 200, "\n".join([*lines, ""]).encode()


@contextmanager
def serve_metrics(worker: Worker, app: str, host: str, port: int | None) -> Iterator[None]:
    """With no port, the default is tried and then any free one, so that workers can share a machine."""

    class Partitions(Collector):
        """Gives Prometheus the metrics of the partitions that the worker has now."""

        def collect(self) -> list[Metric]:
            return [*metric_families(app, worker.monitors), _registry_wait(worker, app)]

    registry = CollectorRegistry()
    registry.register(Partitions())
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        """Answers /metrics and /health."""

        timeout = 10

        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            if path == "/metrics":
                status, body = 200, generate_latest(registry)
            elif path == "/health":
                status, body = _health(worker, strict="strict" in parse_qs(query, keep_blank_values=True))
            else:
                status, body = 404, b"try /metrics or /health\n"
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        """An HTTP server for the host's address family, which logs failed requests quietly."""

        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            log.debug("a metrics request failed", exc_info=True)

    for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            server = Server((host, candidate), Handler)
            break
        except OSError as error:
            cause = error.strerror
    else:
        raise LiveError(
            f"cannot serve metrics on {host}:{candidate} ({cause}); see --metrics-host and --metrics-port"
        )
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log.info("metrics at http://%s:%d/metrics, health at /health", host, server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()
