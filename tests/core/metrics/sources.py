"""The real sources of metrics, over made-up clusters."""

from types import SimpleNamespace

import msgspec
from msgspec.structs import replace

from tests.masters.topology.situations import E1, E2
from underway.api import Metadata, Release, Subdomain, SubdomainStatus, conditions
from underway.clusters.link import Heard
from underway.clusters.membership.impl.metrics import cluster_samples
from underway.clusters.placement import QueueEntry
from underway.core import LoopClock
from underway.masters.topology import LiveEngine
from underway.masters.topology.findings import members, subdomain_findings
from underway.masters.topology.impl.metrics import topology_samples
from underway.releases.operator.impl.metrics import release_samples

DATE = "2026-01-01T00:00:00Z"


def store(*objects):
    return SimpleNamespace(all=lambda: objects, count=lambda: len(objects))


def topology_source(situation, wait=None, deleted=None, copies=1):
    """With the status that the operator would write."""
    date = LoopClock().date()
    move = {
        "epoch": 1,
        "kind": "Failover",
        "why": "",
        "old": E2,
        "new": E1,
        "newPosition": 1,
        "history": "h",
        "proof": "",
    }
    stages = {"detectMs": 1000, "fenceMs": 20, "promoteMs": 3, "routeMs": 4}
    dataset = {"name": "tax", "observedGeneration": 0, "state": "Failed", "message": ""}
    status = msgspec.convert(
        {"history": [{"at": DATE, "move": move, "stages": stages}], "datasets": [dataset]}, SubdomainStatus
    )
    status = replace(
        status,
        record=situation.record,
        engines=members(situation),
        waiting=wait and wait.recorded(None, date),
        conditions=conditions(subdomain_findings(situation, wait, bool(wait)), status, 0, date),
    )
    named = (Metadata(name=f"s{number + 1}", deletion_timestamp=deleted) for number in range(copies))
    subdomains = store(*(Subdomain(metadata=each, spec=situation.spec, status=status) for each in named))
    heard = {name: Heard(report, "hub", 0) for name, report in situation.reports.items()}
    live = {
        name: LiveEngine(0.1, 1, 0) if situation.snapshot.usable(name) else LiveEngine(0.1, None, None)
        for name in heard
    }
    launch = QueueEntry(subdomain="s1", count=1, since=DATE, state="Unmatched", message="")
    agents, queue = SimpleNamespace(engines=lambda _: heard), SimpleNamespace(entries=lambda: [launch])
    return lambda: topology_samples(subdomains, lambda _: live, agents, queue)


def release_source(reason="Failed", condition="Stalled", annotations=None):
    nodes = [
        {"name": name, "os": os, "kubernetes": "Pending"}
        for name, os in (("n1", "Failed"), ("n2", "Pending"))
    ]
    cluster = {"name": "hub", "os": "Failed", "kubernetes": "Pending", "nodes": nodes}
    holding = {"type": condition, "status": "True", "reason": reason, "message": ""}
    status = {
        "observedGeneration": 0,
        "conditions": [holding | {"observedGeneration": 0, "lastTransitionTime": DATE}],
        "waiting": {"reason": reason, "message": "", "since": DATE, "deadline": DATE, "next": ""},
        "run": {"version": "2", "source": "", "digest": "", "clusters": [cluster]},
    }
    metadata = {"name": "r", "annotations": annotations or {}}
    release = {"metadata": metadata, "spec": {"version": "2", "paused": True}, "status": status}
    return lambda: release_samples(store(msgspec.convert(release, Release)))


def clusters_source():
    agents = SimpleNamespace(
        connections=lambda: {"hub": 1},
        members=lambda: ["silent", "awaited", "forgotten"],
        unheard=lambda: {"awaited"},
        fate=lambda cluster: "forgotten" if cluster == "forgotten" else "staying",
    )
    return lambda: cluster_samples(agents)
