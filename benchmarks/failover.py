"""The pause in writes after each kind of fault, with default settings, through a router that survives it."""

import dataclasses
import statistics

from benchmarks.stage import for_each_driver, spread, verdict
from tests.support.waiting import until
from underway.core import LeaseTiming
from underway.drill import Drill

LEASE_MS = 1000 * LeaseTiming().duration_s

# Fault, what it hits, the leader that shares the active's node, runs, and the most for the median.
CASES = {
    "valkey": [
        ("kill", "engine", None, 5, 1000),
        ("freeze", "engine", None, 3, 5000),
        ("cut", "engine", None, 3, 5000),
        ("kill", "node", None, 3, 5000),
        ("kill", "node", "masters", 3, 5000 + LEASE_MS),
        ("kill", "node", "agent", 3, 5000 + LEASE_MS),
        ("freeze", "node", "masters", 3, 5000 + LEASE_MS),
    ],
    "postgres": [
        ("kill", "engine", None, 5, 2000),
        ("freeze", "engine", None, 3, 5000),
        ("cut", "engine", None, 3, 5000),
        ("kill", "node", None, 3, 5000),
    ],
}


def surviving_router(site, doomed_node):
    """Kubernetes takes most of a minute to drop a dead node's router from the Service."""
    routers = site.list("pods", "underway.dev/component=router")
    pod = next(pod for pod in routers if pod["spec"]["nodeName"] != doomed_node)
    port = site.get("service", "s1")["spec"]["ports"][0]["targetPort"]
    return dataclasses.replace(site.target(), host=pod["status"]["podIP"], port=port)


def one_run(site, kind, scope, leader):
    node = site.arrange_leaders(beside_active=leader)
    old, new = site.pair()
    with Drill(site.driver.NAME, surviving_router(site, node)) as drill:
        until(lambda: drill.progress().acknowledged > 2000, "steady load")
        drill.lap()
        with site.faulty(kind, old if scope == "engine" else node):
            until(lambda: site.record()["active"]["engine"] == new, "the failover", every_s=1)
            pause_ms = drill.lap()
        result = drill.finish()
    if site.get("engine", old)["status"].get("losses"):
        # Repeated reboots would otherwise add the healing's backoff to the time between runs.
        site.underway("retry", old, check=False)
    site.until_well()
    return pause_ms, result.lost


def measure(site):
    all_met = True
    for kind, scope, leader, runs, most_ms in CASES[site.driver.NAME]:
        pauses, lost = zip(*(one_run(site, kind, scope, leader) for _ in range(runs)), strict=True)
        met = statistics.median(pauses) <= most_ms
        # Only Valkey acknowledges a write that its partner may not have.
        all_met &= met and (site.driver.NAME == "valkey" or not any(lost))
        name = f"{kind} {scope}" + (f", with the leading {leader}" if leader else "")
        figures = f"{spread(pauses)}, n={runs}; at most {most_ms:,.0f}: {verdict(met)}"
        print(f"{name:36} {figures}; writes lost {list(lost)}", flush=True)
    return all_met


if __name__ == "__main__":
    for_each_driver(__doc__, measure)
