"""The service's figures for Prometheus."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from belated.live.alarms import KINDS
from belated.service.desk import Desk

_STATUSES = ("waiting", "presumed", "confirmed", "closed")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, math.inf)


class _RouteTally:
    """One route's answers. Only the event loop counts, so it needs none of the locks in the client's own counters."""

    def __init__(self) -> None:
        self.by_status: Counter[int] = Counter()
        self.by_duration = [0] * len(_SECONDS)
        self.seconds = 0.0


class Metrics(Collector):
    """Counts as requests are answered, and asks the monitor for the rest when it is scraped."""

    def __init__(self, desk: Desk, routes: list[str]) -> None:
        self._desk = desk
        self._routes = {route: _RouteTally() for route in routes}
        self._flags = 0
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def note(self, route: str, status: int, seconds: float) -> None:
        tally = self._routes[route]
        tally.by_status[status] += 1
        tally.by_duration[bisect_left(_SECONDS, seconds)] += 1
        tally.seconds += seconds

    def note_items(self, answer: Any) -> None:
        """The answer to one item, or to a list."""
        self._flags += sum([each["flag"] for each in answer]) if isinstance(answer, list) else answer["flag"]

    def as_text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_routes()
        yield CounterMetricFamily("belated_flags", "Answers to items that were flags, since the start.", self._flags)
        journal = self._desk.journal
        yield GaugeMetricFamily(
            "belated_journal_entries", "Requests not yet folded.", journal.position - journal.folded
        )
        yield from self._of_monitor()

    def _of_routes(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("belated_requests", "Requests answered.", labels=["route", "status"])
        durations = HistogramMetricFamily("belated_request_seconds", "From a request to its answer.", labels=["route"])
        bounds = [floatToGoString(bound) for bound in _SECONDS]
        for route, tally in self._routes.items():
            for status, count in tally.by_status.copy().items():
                requests.add_metric([route, str(status)], count)
            buckets = list(zip(bounds, accumulate(tally.by_duration), strict=True))
            durations.add_metric([route], buckets, tally.seconds)
        yield requests
        yield durations

    def _of_monitor(self) -> Iterator[Metric]:
        monitor = self._desk.monitor
        counts = monitor.counts()
        yield CounterMetricFamily("belated_items", "Items that the state has taken.", counts.pop("items"))
        remembered = GaugeMetricFamily("belated_remembered_items", "By their status.", labels=["status"])
        for status in _STATUSES:
            remembered.add_metric([status], counts.pop(status))
        yield remembered
        others = GaugeMetricFamily("belated_counts", "Forgotten items, and the feed's irregularities.", labels=["name"])
        for name, count in counts.items():
            others.add_metric([name], count)
        yield others
        if math.isfinite(monitor.clock):
            yield GaugeMetricFamily("belated_clock_seconds", "The latest item's Unix time.", monitor.clock)
        standing = Counter(alarm.kind for alarm in monitor.alarms())
        alarms = GaugeMetricFamily("belated_alarms", "Alarms that stand now.", labels=["kind"])
        for kind in KINDS:
            alarms.add_metric([kind], standing[kind])
        yield alarms
