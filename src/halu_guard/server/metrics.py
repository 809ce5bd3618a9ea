"""What Prometheus reads at /metrics. No label comes from a request's text."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from halu_guard.schema.report import Report
from halu_guard.server.queue import Queue
from halu_guard.telemetry import OUTCOME, labels_of

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)


class Metrics:
    """One server's figures, apart from any that the program around it keeps."""

    def __init__(self, queue: Queue) -> None:
        own = self._registry = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter(
            "halu_guard_requests", "Requests that ended.", ["route", "status"], registry=own
        )
        self._seconds = Histogram(
            "halu_guard_request_seconds",
            "Time to a good answer, with the wait in the queue.",
            ["route"],
            buckets=_SECONDS,
            registry=own,
        )
        self._reports = Counter(
            "halu_guard_reports", "Reports on replies.", ["outcome", "kind"], registry=own
        )
        held = Gauge("halu_guard_queue", "Requests that wait or run.", registry=own)
        held.set_function(lambda: queue.held)
        ready = Gauge("halu_guard_ready", "1 once the models are loaded.", registry=own)
        ready.set_function(lambda: queue.is_ready)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """Refusals are quick, and would make an overloaded server look fast."""
        self._requests.labels(route, status).inc()
        if status < 300:
            self._seconds.labels(route).observe(seconds)

    def count_report(self, report: Report) -> None:
        """The outcome is `passed`, `flagged`, `no_claims` or `error`."""
        self._reports.labels(labels_of(report)[OUTCOME], report.kind or "").inc()

    def text(self) -> bytes:
        """In Prometheus's text format."""
        return generate_latest(self._registry)
