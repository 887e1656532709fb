"""The pause in writes after each kind of fault, through a router that survives it or through the Service.

The settings are the defaults, but for an `unresponsiveSeconds` of 1, which is the tuned Sentinel's patience.
Underway takes turns with the tuned peer, which is started afresh for each of its runs.
"""

import dataclasses
from collections import defaultdict

from benchmarks.comparison import Runs, compare
from benchmarks.dead_router import failing_for_ms
from benchmarks.peers import PEERS
from benchmarks.stage import await_steady_load, for_each_driver, on_loopback, spread
from tests.support.site import NEW, OPERATORS, subdomain
from tests.support.waiting import until
from underway.cli.drilling import Drill

# Fault, what it hits, the leader that shares the active's node, and runs.
CASES = {
    "valkey": [
        ("kill", "engine", None, 5),
        ("freeze", "engine", None, 3),
        ("cut", "engine", None, 3),
        ("kill", "node", None, 3),
        ("kill", "node", "masters", 3),
        ("kill", "node", "agent", 3),
        ("freeze", "node", "masters", 3),
    ],
    "postgres": [
        ("kill", "engine", None, 5),
        ("freeze", "engine", None, 3),
        ("cut", "engine", None, 3),
        ("kill", "node", None, 3),
    ],
}
# For a case: the faults of the peer that it is set beside.
# On loopback nothing can be cut off, so a freeze stands in for that.
BESIDE = {
    "valkey": {"kill engine": ["kill", "kill_and_restart"], "freeze engine": ["freeze"]},
    "postgres": {
        "kill engine": ["kill", "kill_and_restart"],
        "freeze engine": ["freeze"],
        "cut engine": ["freeze"],
        "kill node": ["kill"],
    },
}
CROWDED_RUNS, ROUTER_RUNS = 5, 3
PEER_RUNS = {"valkey": 5, "postgres": 3}
PEER_FAULTS = {"kill": "left dead", "kill_and_restart": "restarted", "freeze": "frozen"}


def surviving_router(site, doomed_node):
    """A client whose router dies hears nothing until its own timeout, which is no part of a failover."""
    routers = site.list("pods", "underway.dev/component=router")
    pod = next(pod for pod in routers if pod["spec"]["nodeName"] != doomed_node)
    port = site.get("service", "s1")["spec"]["ports"][0]["targetPort"]
    return dataclasses.replace(site.target(), host=pod["status"]["podIP"], port=port)


def one_run(site, kind, scope, leader):
    node = site.arrange_leaders(beside_active=leader)
    return strike(site, kind, site.pair()[0] if scope == "engine" else node, surviving_router(site, node))


def crowded_run(site):
    """The active's node dies with both leaders and a router. The clients go through the Service."""
    node = site.node_of(f"{site.pair()[0]}-0")
    for component in "router", *OPERATORS:
        site.put_on(node, component)
    site.until_well()
    return strike(site, "kill", node, site.target())


def strike(site, kind, victim, target):
    old, new = site.pair()
    with Drill(site.driver.NAME, target) as drill:
        await_steady_load(drill)
        with site.faulty(kind, victim):
            until(lambda: site.record()["active"]["engine"] == new, "the failover", every_s=1)
            pause_ms = drill.lap()
        result = drill.finish()
    if site.get("engine", old)["status"].get("losses"):
        # Repeated reboots would otherwise add the healing's backoff to the time between runs.
        site.underway("retry", old, check=False)
    site.until_well()
    return [pause_ms], result


def one_run_of_peer(driver, fault):
    with on_loopback(PEERS[driver]) as peer, Drill(driver, peer.target) as drill:
        await_steady_load(drill)
        getattr(peer, fault)()
        return [drill.lap()], drill.finish()


def measure(site):
    driver = site.driver.NAME
    site.deploy(subdomain(image=NEW, unresponsiveSeconds=1))
    theirs = defaultdict(Runs)
    lost = 0
    for kind, scope, leader, runs in CASES[driver]:
        case = f"{kind} {scope}" + (f", with the leading {leader}" if leader else "")
        beside = BESIDE[driver].get(case, [])
        ours = Runs()
        for _ in range(runs):
            ours.add(*one_run(site, kind, scope, leader))
            for fault in beside:
                if len(theirs[fault].pauses_ms) < PEER_RUNS[driver]:
                    theirs[fault].add(*one_run_of_peer(driver, fault))
        compare(driver, case, ours, {f"{PEERS[driver].NAME}, {PEER_FAULTS[f]}": theirs[f] for f in beside})
        lost += ours.lost
    crowded = Runs()
    for _ in range(CROWDED_RUNS):
        crowded.add(*crowded_run(site))
    compare(driver, "kill node, with both leaders and a router, through the Service", crowded, {})
    for leader, fate in (False, "lives"), (True, "dies with it"):
        taken_ms = [failing_for_ms(site, with_leader=leader) for _ in range(ROUTER_RUNS)]
        print(
            f"a dead router leaves the Service, if the leading agent {fate}: {spread(taken_ms)}", flush=True
        )
    return not (lost or crowded.lost)


if __name__ == "__main__":
    for_each_driver(__doc__, measure, PEERS)
