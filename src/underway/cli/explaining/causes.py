"""This module sorts all that is amiss into a few root causes, each with its consequences under it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from underway.api import names
from underway.cli.explaining.cause import GENERAL, Cause, chains, from_wait
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.planned import REDIAL_S, RESTART_S, excuse, is_within, work_under_way
from underway.cli.explaining.reasons import Severity, about
from underway.cli.explaining.symptoms import (
    cluster_cause,
    dataset_causes,
    dropped_causes,
    ingress_causes,
    installation_causes,
    member_causes,
    member_named,
    node_cause,
    silent_node_cause,
    subdomain_causes,
)
from underway.cli.releases import ENDED

Report = dict[str, Any]

_ALIKE_FROM = 4
_SILENCES = "AgentSilent", "Revoked"
# For these waits of a release, the next command is for the cluster that is being upgraded.
_IN_A_CLUSTER = (
    "Clearing",
    "ForeignPlan",
    "Marking",
    "NodeNotReady",
    "Packaged",
    "Upgrading",
    "UpgradingChart",
)
_OF_THE_ACTIVE = "ActiveDown", "ActiveUnknown"


def causes(report: Report) -> list[dict[str, Any]]:
    """Return the root causes, the most urgent first. Among equals, the more fundamental one comes first."""
    releases = [(each, _release(each, report["at"])) for each in report["releases"]]
    running = [(release, cause) for release, cause in releases if cause]
    # This maps (cluster, node) to what explains an engine's trouble there. A whole cluster has no node.
    places: dict[tuple[str, str | None], Cause] = {
        (cluster["name"], node["name"]): cause
        for release, cause in running
        for cluster in release["clusters"]
        for node in cluster["nodes"]
        if {"InProgress", "Failed"} & {node["os"], node["kubernetes"]}
    }
    # This maps each cluster to the release that is restarting something there.
    upgrades = {
        cluster: cause
        for release, cause in running
        if cause.severity != "failure"
        for cluster in work_under_way(release)
    }
    below = _infrastructure(report, places, upgrades)
    routers = list(_routers(report))
    own: list[Cause] = []
    for subdomain in report["subdomains"]:
        for cause in subdomain_causes(subdomain, report["at"]):
            unrouted = routers and cause.reason == "NoRouter" and cause.cluster is None
            place = routers[0] if unrouted else _place_of(cause, subdomain, places)
            (place.consequences if place else own).append(cause)
        own += dataset_causes(subdomain, report["at"])
    roots = [*below, *_grouped(own, "sub-domains")]
    for _, cause in running:
        holder = _holder_of(cause, below, own)
        (holder.consequences if holder else roots).append(cause)
    roots += [*member_causes(report["engines"]), *_grouped(list(ingress_causes(report["ingress"])), "routes")]
    # Either of these makes all the rest old news.
    first = [*installation_causes(report), *_masters(report, upgrades.get(names.HUB))]
    for cause in upgrades.values():
        excuse(cause, report["at"])
    if not roots and not first and report["topology"] and not report["ready"]:
        severity: Severity = "failure" if report["stalled"] else "progress"
        roots.append(Cause("topology", severity, "NotReady", report["message"], "underway wait"))
    roots += [*_helm_causes(report), *dropped_causes(report)]
    commands = Commands(report)
    return [
        commands.completed(each.described()) for each in (*first, *sorted(routers + roots, key=Cause.rank))
    ]


def causes_about(report: Report, subdomains: Collection[str]) -> list[dict[str, Any]]:
    """Return the root causes that concern these sub-domains, or anything that they depend on."""
    chosen = [each for each in report["subdomains"] if each["name"] in subdomains]
    subjects = {*GENERAL, "routers", *subdomains}
    return [
        root
        for root in causes(report | {"subdomains": chosen})
        if any(chain[0]["subject"].partition("/")[0] in subjects for chain in chains([root]))
    ]


def _helm_causes(report: Report) -> Iterator[Cause]:
    """Yield a cause for each Helm release that is not, or will not stay, as people have asked."""
    if owner := report["helm_chart"]:
        yield Cause("helm-chart", "warning", "OwnedByHelmChart", owner["message"], owner["next"])
    for each in report["releases"]:
        if each["drift"]:
            message, command = (
                f"the clusters no longer match it: {each['drift']}",
                f"kubectl describe release {each['name']}",
            )
            yield Cause(f"release/{each['name']}", "warning", "Drifted", message, command)


def _masters(report: Report, upgrade: Cause | None) -> list[Cause]:
    """Return the masters' silence as a root cause, unless it follows from `upgrade`, the hub's upgrade."""
    if report["masters"] != "silent":
        return []
    message = (
        "the masters do not answer, so the rest of this report may be out of date. While they are down "
        "there is no failover, and healthy sub-domains go on serving"
    )
    cause = Cause("masters", "failure", "MastersSilent", message, _pods("masters"))
    cause.since, cause.detail = report["masters_last_seen"], report["control_plane_problem"]
    if upgrade and is_within(cause, report["at"], RESTART_S):
        upgrade.consequences.append(cause)
        return []
    return [cause]


def _routers(report: Report) -> Iterator[Cause]:
    if report["routers_ready"] == 0:
        message = "no router is ready, so clients cannot connect"
        yield Cause("routers", "failure", "NoRouter", message, _pods("router"))


def _pods(component: str) -> str:
    return f"kubectl describe pods -l {names.COMPONENT_LABEL}={component}"


def _infrastructure(
    report: Report, places: dict[tuple[str, str | None], Cause], upgrades: dict[str, Cause]
) -> list[Cause]:
    """Return the root causes among nodes and clusters. Add each cause that upsets engines to `places`."""
    roots: list[Cause] = []
    upgrading = {cluster: cause for (cluster, _), cause in places.items()} | upgrades
    for node in report["nodes"]:
        if (names.HUB, node["name"]) not in places and (cause := node_cause(node)):
            roots.append(places.setdefault((names.HUB, node["name"]), cause))
    for node in report["silent_nodes"]:
        if (names.HUB, node["name"]) not in places:
            roots.append(places.setdefault((names.HUB, node["name"]), silent_node_cause(node)))
    found = [(each["name"], cluster_cause(each, report["at"])) for each in report["clusters"]]
    for name, cause in (*found, (names.HUB, _hub_agent(report))):
        if cause:
            silent = cause.reason in _SILENCES
            release = upgrading.get(name) if silent else None
            if cause.reason == "AgentSilent" and is_within(cause, report["at"], REDIAL_S):
                release = release or upgrades.get(names.HUB)
            (release.consequences if release else roots).append(cause)
            if release and release.reason == "AgentSilent":
                release.next, release.cluster = cause.next, cause.cluster
            if silent:
                places[name, None] = cause
    return roots


def _hub_agent(report: Report) -> Cause | None:
    """Return a cause if the hub's agent is silent. The hub has no Cluster resource, so only waits tell."""
    waits = (each["waiting"] for each in (*report["subdomains"], *report["releases"]) if each["waiting"])
    for waiting in sorted(waits, key=lambda each: each["since"]):
        if waiting["reason"] == "AgentSilent" and f"agent of {names.HUB} " in waiting["message"]:
            return from_wait(f"cluster/{names.HUB}", waiting | {"next": _pods("agent")}, report["at"])
    return None


def _place_of(
    cause: Cause, subdomain: dict[str, Any], places: dict[tuple[str, str | None], Cause]
) -> Cause | None:
    """Return the trouble of a node or a cluster that explains `cause`, if there is any."""
    if about(cause.reason).own_fault:
        return None
    engines = subdomain["engines"]
    if cause.reason in _OF_THE_ACTIVE:
        engines = [each for each in engines if each["role"] == "active"]
    elif cause.reason == "EngineDown":
        engines = [each for each in engines if each["state"] not in ("Serving", "InSync")]
    elif cause.reason == "EngineBusy":
        engines = [each for each in engines if each["state"] == "Busy"]
    keys = [*((each["cluster"], None) for each in engines), *((e["cluster"], e["node"]) for e in engines)]
    return next((places[key] for key in keys if key in places), None)


def _release(release: dict[str, Any], now: str) -> Cause | None:
    if release["state"] in ENDED:
        return None
    subject = f"release/{release['name']}"
    if not release["waiting"]:
        command = f"underway release wait {release['name']}"
        return Cause(subject, "progress", release["state"], release["message"], command)
    cause = from_wait(subject, release["waiting"], now)
    if cause.reason in _IN_A_CLUSTER:
        cause.cluster = member_named(cause.message, (each["name"] for each in release["clusters"]))
    return cause


def _holder_of(release: Cause, below: list[Cause], own: list[Cause]) -> Cause | None:
    """Return what a release waits for, if that is a cause in its own right."""
    if release.reason not in ("AgentSilent", "NodeNotReady", "Replicating"):
        return None
    words = {word.strip(":;,") for word in release.message.split()}
    candidates = [*below, *(each for root in below for each in root.consequences), *own]
    return next((each for each in candidates if each.subject.rpartition("/")[2] in words), None)


def _grouped(found: list[Cause], what: str) -> Iterator[Cause]:
    """Group many causes with one reason under one heading, since they are likely to have one remedy."""
    alike = defaultdict(list)
    for cause in found:
        alike[cause.reason, cause.severity].append(cause)
    for (reason, severity), members in alike.items():
        if len(members) < _ALIKE_FROM:
            yield from members
        else:
            subject, first = f"{len(members):,} {what}", f"underway why {members[0].subject}"
            yield Cause(
                subject,
                severity,
                reason,
                f"these all have the same reason, {reason}",
                first,
                consequences=members,
            )
