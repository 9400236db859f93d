"""Request counts and times, for Prometheus and the dashboard."""

from collections import deque
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from ostend.collection import Collection

RECENT_SEARCHES = 1_000
BUCKETS_S = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10


class Metrics:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.registry = CollectorRegistry()
        self.search_seconds: deque[float] = deque(maxlen=RECENT_SEARCHES)
        self._requests = Counter("ostend_requests", "Requests", ["route", "status"], registry=self.registry)
        self._seconds = Histogram(
            "ostend_request_seconds", "Time to answer", ["route"], buckets=BUCKETS_S, registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        if route.startswith("search") and status == 200:
            self.search_seconds.append(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Prometheus calls it at each scrape."""
        status = self.collection.status()
        failed = sum(run.state in ("failed", "killed") for run in status.runs)
        gauges = {
            "images": ("Images that search can return", status.images),
            "experiences": ("Experiences in the log", status.experiences),
            "unlearned_experiences": ("Experiences that the live model has not seen", status.unlearned),
            "model_version": ("The live model, or 0", status.model.version if status.model else 0),
            "failed_runs": ("Failures among the recent runs", failed),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"ostend_{name}", meaning, value)
