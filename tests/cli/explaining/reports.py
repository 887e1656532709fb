"""Status reports, made from resources as `gather` makes them."""

import msgspec

from underway.api import Cluster, Release, Subdomain
from underway.cli.explaining.causes import causes
from underway.cli.explaining.wording import later
from underway.cli.installation import CONTEXT_ANNOTATION
from underway.cli.status import blank_report
from underway.cli.status_parts import describe_cluster, describe_release, describe_subdomain
from underway.masters.topology import LiveEngine

EARLIER, NOW, LATER = "2026-01-01T11:56:40Z", "2026-01-01T12:00:00Z", "2026-01-01T12:05:00Z"


def ago(seconds):
    return later(NOW, -seconds)


def condition(type_, status, reason="Why", message="why"):
    said = {"type": type_, "status": str(status), "reason": reason, "message": message}
    return said | {"observedGeneration": 0, "lastTransitionTime": EARLIER}


def waiting(reason, message="waiting", command="underway status", deadline=LATER):
    return {"reason": reason, "message": message, "since": EARLIER, "deadline": deadline, "next": command}


def subdomain(
    name="s1",
    states=("Serving", "InSync"),
    *,
    alone=False,
    driver="valkey",
    durability="available",
    barrier="off",
    phase="Serving",
    clusters=("hub", "hub"),
    node=None,
    wait=None,
    conditions=(),
    datasets=(),
    masters="answer",
    lag=0,
    aside=(),
):
    engines = [
        {"name": f"{name}-e{n}", "role": "standby", "state": state, "cluster": cluster}
        | {"node": node or f"n{n}", "image": "valkey/valkey:9.1.0"}
        for n, (state, cluster) in enumerate(zip(states, clusters, strict=False), 1)
    ]
    engines[-1]["setAside"] = aside
    alone = alone or len(engines) == 1
    record = {"identity": "i", "revision": 9, "epoch": 3, "stampedEpoch": 3, "phase": phase, "members": []}
    record |= {"durability": durability, "barrier": barrier, "active": {"engine": f"{name}-e1"}}
    record |= {} if alone else {"partner": {"engine": f"{name}-e2"}}
    protected = condition(
        "Protected",
        not alone,
        "Alone",
        f"{name}-e1 has no partner, so it has the only copy that is sure to be complete",
    )
    status = {"record": record, "engines": engines, "waiting": wait, "datasets": datasets}
    available = {"Serving": True, "Unknown": "Unknown"}.get(states[0], False)
    usual = condition("Ready", not wait), protected, condition("Available", available, "NoWriter")
    status["conditions"] = list({each["type"]: each for each in (*usual, *conditions)}.values())
    spec = {"driver": driver, "image": "i", "operatorVersion": "0.1.0"}
    made = msgspec.convert({"metadata": {"name": name}, "spec": spec, "status": status}, Subdomain)
    live = {each["name"]: LiveEngine(0.2, 7, lag) for each in engines if each["state"] != "Unknown"}
    return describe_subdomain(made, live if masters == "answer" else {}, masters)


def cluster(name, silent=False, since=EARLIER, contexts=("c2",), joined_as=None):
    ready = condition("Ready", True, "Connected")
    if silent:
        ready = condition("Ready", "Unknown", "AgentSilent", "its agent is not connected")
    ready["lastTransitionTime"] = since
    spec = {"tokenHash": "0" * 64, "tokenExpires": NOW}
    metadata = {"name": name, "annotations": {CONTEXT_ANNOTATION: joined_as} if joined_as else {}}
    made = {"metadata": metadata, "spec": spec, "status": {"conditions": [ready]}}
    return describe_cluster(msgspec.convert(made, Cluster), contexts)


def release(wait, *states, place="hub", charts=()):
    nodes = [{"name": f"n{n}", "os": state, "kubernetes": "Pending"} for n, state in enumerate(states, 1)]
    clusters = [{"name": place, "os": "InProgress", "kubernetes": "Pending", "nodes": nodes}]
    clusters[0]["charts"] = [{"chart": each, "version": "2", "state": "InProgress"} for each in charts]
    run = {"version": "2", "source": "s", "digest": "d", "clusters": clusters}
    status = {"run": run, "waiting": wait, "conditions": [condition("Applied", False, "InProgress")]}
    return describe_release(
        msgspec.convert({"metadata": {"name": "r"}, "spec": {"version": "2"}, "status": status}, Release)
    )


def report(*subdomains, **parts):
    made = blank_report("prod") | {"at": NOW, "topology": "underway", "version": "0.1.0", "ready": True}
    made |= {"masters": "answer", "routers_ready": 2, "subdomains": list(subdomains)} | parts
    return made | {"causes": causes(made)}
