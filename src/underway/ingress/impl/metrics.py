"""This module defines the Prometheus metrics of an ingress pod."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge

_PREFIX = "underway_ingress"


class OperatorMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        gauge = partial(Gauge, namespace=_PREFIX, registry=registry)
        counter = partial(Counter, namespace=_PREFIX, registry=registry)
        self.routes = gauge("routes", "Routes that are admitted or rejected", ["verdict"])
        self.troubles = gauge("troubles", "Templates and default certificates that are not in force")
        self.backlog = gauge("status_backlog", "Routes whose status the leader has yet to check")
        self.writes = counter("status_writes", "Writes of a Route's status")


class ProxyMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        gauge = partial(Gauge, namespace=_PREFIX, registry=registry)
        counter = partial(Counter, namespace=_PREFIX, registry=registry)
        self.reloads = counter("reloads", "Configurations rendered, the first included", ["result"])
        self.runtime_changes = counter("runtime_changes", "Routes changed without a reload", ["result"])
        self.crashes = counter("crashes", "Unexpected exits of HAProxy")
        self.processes = gauge("haproxy_processes", "How many workers run, current and old")
        self.memory = gauge("haproxy_resident_bytes", "The resident memory of all workers")
        self.spares = gauge("spare_backends", "Backends that new routes can take without a reload")
        self.left_out = gauge("routes_left_out", "Admitted routes that HAProxy cannot take")
        for result in ("ok", "failed"):
            self.reloads.labels(result)
            self.runtime_changes.labels(result)
