"""This module defines the route operator's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class Figures:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"underway_ingress_{name}", text, labels, registry=registry)

        self.routes = gauge("routes", "Routes, by what admission has made of them", "verdict")
        self.troubles = gauge("troubles", "Templates and default certificates that are not in force")
        self.backlog = gauge("status_backlog", "Routes whose status the leader has yet to look at")
        self.writes = Counter("underway_ingress_status_writes", "Writes of a status", registry=registry)
