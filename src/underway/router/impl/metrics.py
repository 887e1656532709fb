"""This module defines a router's Prometheus metrics."""

from collections.abc import Iterator, Sized

from underway.core.metrics import Metric, Sample, resident_bytes
from underway.router.impl.haproxy import HAProxy

_SERVING = Metric("underway_router_serving", "Whether HAProxy and the relay are up, with every known route")
_AGENTS = Metric("underway_router_agents", "How many agents are connected")
_ROUTES = Metric("underway_router_routes", "How many Services the router routes")
_HELD = Metric("underway_router_route_held", "Whether connections are held until there is an engine", "route")
_PROCESSES = Metric("underway_router_haproxy_processes", "How many workers run, current and old")
_RELAY = Metric("underway_router_relay_resident_bytes", "The resident memory of the relay, or 0 without one")
_POOL_UP = Metric("underway_router_pool_up", "Whether the sub-domain's PgBouncer runs", "route")
_POOLS = Metric("underway_router_pool_resident_bytes", "The resident memory of all PgBouncers")
_MEMORY = Metric("underway_router_haproxy_resident_bytes", "The resident memory of all workers")


def router_samples(proxy: HAProxy, agents: Sized) -> Iterator[Sample]:
    routes, pids = proxy.routes, proxy.worker_pids
    yield _SERVING.at(proxy.serving)
    yield _AGENTS.at(len(agents))
    yield _PROCESSES.at(len(pids))
    yield _MEMORY.at(sum(map(resident_bytes, pids)))
    yield _RELAY.at(resident_bytes(proxy.relay_pid) if proxy.relay_pid else 0)
    yield _ROUTES.at(len(routes))
    for route in routes:
        yield _HELD.at(not route.addresses, route.subdomain)
    pools = proxy.pools.pids
    yield _POOLS.at(sum(map(resident_bytes, filter(None, pools.values()))))
    for name, pid in pools.items():
        yield _POOL_UP.at(pid is not None, name)
