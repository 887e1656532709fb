"""Sorts all that is amiss into a few root causes, each with its consequences under it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from underway.api import names
from underway.cli.explaining.cause import Cause, Severity, from_wait
from underway.cli.explaining.symptoms import (
    cluster_cause,
    dataset_causes,
    ingress_causes,
    member_causes,
    member_named,
    node_cause,
    subdomain_causes,
)
from underway.cli.releases import ENDED

Report = dict[str, Any]

_ALIKE_FROM = 4
_SILENCES = "AgentSilent", "Revoked"
# A release's waits whose next command is for the cluster that is being upgraded.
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
# A lost node or cluster explains none of these.
_OWN_FAULTS = (
    "AwaitingApproval",
    "BudgetSpent",
    "ChoiceNeeded",
    "DatasetRefused",
    "Disabled",
    "Diverged",
    "ForeignData",
    "InvalidSpec",
    "OneWayDoor",
    "OtherFormat",
    "OtherVersion",
    "Paused",
    "RestartPending",
)


def causes(report: Report) -> list[dict[str, Any]]:
    """The most urgent first; among equals, the one that lies deeper."""
    releases = [(each, _release(each, report["at"])) for each in report["releases"]]
    running = [(release, cause) for release, cause in releases if cause]
    # By (cluster, node): what explains the trouble of an engine there. A whole cluster has no node.
    places: dict[tuple[str, str | None], Cause] = {
        (cluster["name"], node["name"]): cause
        for release, cause in running
        for cluster in release["clusters"]
        for node in cluster["nodes"]
        if {"InProgress", "Failed"} & {node["os"], node["kubernetes"]}
    }
    below = _infrastructure(report, places)
    own: list[Cause] = []
    for subdomain in report["subdomains"]:
        for cause in subdomain_causes(subdomain, report["at"]):
            place = _place_of(cause, subdomain, places)
            (place.consequences if place else own).append(cause)
        own += dataset_causes(subdomain, report["at"])
    roots = [*below, *_grouped(own, "sub-domains")]
    for _, cause in running:
        holder = _holder_of(cause, below, own)
        (holder.consequences if holder else roots).append(cause)
    roots += [*member_causes(report["engines"]), *_grouped(list(ingress_causes(report["ingress"])), "routes")]
    if not roots and report["topology"] and not report["ready"]:
        severity: Severity = "failure" if report["stalled"] else "progress"
        roots.append(Cause("topology", severity, "NotReady", report["message"], "underway wait"))
    # With the masters away, all the rest is old news.
    roots = [*_masters(report), *sorted([*_routers(report), *roots], key=Cause.rank)]
    return [each.described() for each in roots]


def _masters(report: Report) -> Iterator[Cause]:
    if report["masters"] == "silent":
        message = (
            "they do not answer from here, so the rest may be out of date. While they are down there is no "
            f"failover, and healthy sub-domains go on serving ({report['control_plane_problem']})"
        )
        yield Cause("masters", "failure", "MastersSilent", message, _pods("masters"))


def _routers(report: Report) -> Iterator[Cause]:
    if report["routers_ready"] == 0:
        message = "no router is ready, so clients cannot connect"
        yield Cause("routers", "failure", "NoRouter", message, _pods("router"))


def _pods(component: str) -> str:
    return f"kubectl describe pods -l {names.COMPONENT_LABEL}={component}"


def _infrastructure(report: Report, places: dict[tuple[str, str | None], Cause]) -> list[Cause]:
    """The roots among nodes and clusters. Each that upsets engines is added to `places`."""
    roots: list[Cause] = []
    upgrading = {cluster: cause for (cluster, _), cause in places.items()}
    for node in report["nodes"]:
        if (names.HUB, node["name"]) not in places and (cause := node_cause(node)):
            roots.append(places.setdefault((names.HUB, node["name"]), cause))
    found = [(each["name"], cluster_cause(each)) for each in report["clusters"]]
    for name, cause in (*found, (names.HUB, _hub_agent(report))):
        if cause:
            silent = cause.reason in _SILENCES
            release = upgrading.get(name) if silent else None
            (release.consequences if release else roots).append(cause)
            if release and release.reason == "AgentSilent":
                release.next, release.cluster = cause.next, cause.cluster
            if silent:
                places[name, None] = cause
    return roots


def _hub_agent(report: Report) -> Cause | None:
    """The hub has no Cluster resource, so only the waits tell of its agent."""
    waits = (each["waiting"] for each in (*report["subdomains"], *report["releases"]) if each["waiting"])
    for waiting in sorted(waits, key=lambda each: each["since"]):
        if waiting["reason"] == "AgentSilent" and f"agent of {names.HUB} " in waiting["message"]:
            return from_wait(f"cluster/{names.HUB}", waiting | {"next": _pods("agent")}, report["at"])
    return None


def _place_of(
    cause: Cause, subdomain: dict[str, Any], places: dict[tuple[str, str | None], Cause]
) -> Cause | None:
    """The trouble of a node or a cluster that explains this one."""
    if cause.reason in _OWN_FAULTS:
        return None
    engines = subdomain["engines"]
    if cause.reason in _OF_THE_ACTIVE:
        engines = [each for each in engines if each["role"] == "active"]
    elif cause.reason == "EngineDown":
        engines = [each for each in engines if each["state"] not in ("Serving", "InSync")]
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
    """What a release waits for, where that is a cause in its own right."""
    if release.reason not in ("AgentSilent", "NodeNotReady", "Replicating"):
        return None
    words = {word.strip(":;,") for word in release.message.split()}
    candidates = [*below, *(each for root in below for each in root.consequences), *own]
    return next((each for each in candidates if each.subject.rpartition("/")[2] in words), None)


def _grouped(found: list[Cause], what: str) -> Iterator[Cause]:
    """Many with one reason are likely to have one remedy."""
    alike = defaultdict(list)
    for cause in found:
        alike[cause.reason, cause.severity].append(cause)
    for (reason, severity), members in alike.items():
        if len(members) < _ALIKE_FROM:
            yield from members
        else:
            subject, first = f"{len(members):,} {what}", f"underway why {members[0].subject}"
            yield Cause(
                subject, severity, reason, f"all for one reason, {reason}", first, consequences=members
            )
