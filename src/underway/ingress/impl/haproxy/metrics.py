"""This module defines the proxy's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str) -> Counter:
            counter = Counter(f"underway_ingress_{name}", text, ["result"], registry=registry)
            for result in ("ok", "failed"):
                counter.labels(result)
            return counter

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"underway_ingress_{name}", text, registry=registry)

        self.reloads = counter("reloads", "Configurations that were rendered, the first included")
        self.runtime_changes = counter("runtime_changes", "Changes of a route through the runtime API")
        self.crashes = Counter("underway_ingress_crashes", "Unasked ends of HAProxy", registry=registry)
        self.processes = gauge("haproxy_processes", "The worker in charge, and those that it has replaced")
        self.memory = gauge("haproxy_resident_bytes", "The resident memory of all workers")
        self.spares = gauge("spare_backends", "Backends that new routes can take without a reload")
        self.left_out = gauge("routes_left_out", "Admitted routes that HAProxy cannot take")
