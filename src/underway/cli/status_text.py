"""This module lays out the status report for a person to read: the causes, the verdict, and the tree."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from underway.api import names, timestamp
from underway.cli.explaining.cause import SEVERITIES, chains, worst_of
from underway.cli.explaining.cause_view import cause_trees
from underway.cli.explaining.causes import causes_about
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.ingress_view import ingress_node
from underway.cli.explaining.planned import expected_outage
from underway.cli.explaining.release_view import release_nodes
from underway.cli.explaining.subdomain_view import own_engine_nodes, subdomain_nodes
from underway.cli.explaining.wording import MARKS, duration, seconds_between, styled
from underway.cli.screen import Node, Screen, Span, columns, line
from underway.core import counted

_ON_A_MEMBER = (
    "The roles are recorded in the hub; give the hub's context for the sub-domains. While the hub is down, "
    "writes go on and there is no failover. If the active was lost with it, "
    "see docs/clusters.md#when-a-site-is-lost."
)


def render(report: dict[str, Any]) -> str:
    return Screen().text(status_tree(report))


def status_tree(report: dict[str, Any], named: Sequence[str] = ()) -> list[Node]:
    marks = marks_of(report)
    parts = [
        *_clusters(report, marks),
        *subdomain_nodes(report, marks, named),
        *own_engine_nodes(report["engines"]),
        *release_nodes(report["releases"], Commands(report)),
        *([ingress_node(report["ingress"])] if report["ingress"] else []),
        *unread_nodes(report),
    ]
    if report["member"]:
        parts.append(Node(line((_ON_A_MEMBER, "dim"))))
    top = headline(report)
    top.children = parts
    if not named:
        return [*cause_trees(report["causes"], report["at"]), top]
    own = causes_about(report, named)
    return [*cause_trees(own, report["at"]), top, *_elsewhere(report, own)]


def _elsewhere(report: dict[str, Any], shown: list[dict[str, Any]]) -> list[Node]:
    def subjects(causes: list[dict[str, Any]]) -> set[str]:
        # A heading over many that are alike is no subject of its own.
        return {chain[0]["subject"] for chain in chains(causes) if " " not in chain[0]["subject"]}

    if not (others := subjects(report["causes"]) - subjects(shown)):
        return []
    command = Commands(report).pasteable("underway status")
    text = f"Something is also wrong or under way in {counted(len(others), 'other part')}; see `{command}`."
    return [Node(line((text, "dim")))]


def outage(report: dict[str, Any], problem: str) -> Node:
    age_s = seconds_between(report["at"], timestamp(datetime.now(UTC)))
    mark, why = "failure", ""
    if (expected := expected_outage(report)) and age_s < expected["for_s"]:
        mark, why = "progress", f", as {expected['why']}"
    text = line(
        styled(f"What follows is {duration(age_s)} old", mark), f"{why}. Reading it again fails: {problem}"
    )
    return Node(text, mark=MARKS[mark])


def marks_of(report: dict[str, Any]) -> dict[str, str]:
    """Return the worst severity of each subject among the causes, with the worst subjects first."""
    marks: dict[str, str] = {}
    said = (chain[0] for chain in chains(report["causes"]))
    for cause in sorted(said, key=lambda each: SEVERITIES.index(each["severity"])):
        marks.setdefault(cause["subject"], cause["severity"])
        if cause["reason"].startswith("Dataset"):
            marks.setdefault(cause["subject"].partition("/")[0], cause["severity"])
    return marks


def headline(report: dict[str, Any]) -> Node:
    subdomains, place = report["subdomains"], f" in {report['namespace']}"
    facts = []
    if report["member"]:
        title, facts = "A member", [counted(len(report["engines"]), "engine")]
    elif report["topology"] or subdomains:
        title = report["topology"] or "The topology"
        if subdomains or not report["unread"]:
            facts = _counts(subdomains)
    else:
        title = "The ingress alone" if report["ingress"] else "Nothing that can be read"
    if report["routers_ready"] is not None:
        facts.append(counted(report["routers_ready"], "router"))
    version = f" (Underway {report['version']})" if report["version"] else ""
    text = line((title + place, "bold"), (version, "dim"), f": {', '.join(facts)}" if facts else "")
    unseen = any(None in (each["writes"], each["protected"]) for each in subdomains)
    return Node(text, mark=MARKS[worst_of(report["causes"]) or ("unknown" if unseen else "well")])


def _counts(subdomains: list[dict[str, Any]]) -> list[str]:
    known = [each for each in subdomains if each["writes"] is not None]
    unknown = len(subdomains) - len(known)
    if unknown and not known:
        return [f"no recent report on {counted(unknown, 'sub-domain')}"]
    ready, writing = (sum(each[key] for each in known) for key in ("ready", "writes"))
    return [
        f"{ready:,} of {counted(len(subdomains), 'sub-domain')} ready",
        *[f"{writing:,} taking writes"] * (writing != ready),
        *[f"no recent report on {unknown:,}"] * (unknown > 0),
    ]


def unread_nodes(report: dict[str, Any]) -> list[Node]:
    return [
        Node(line(f"Not read: {each['part']}", (f" ({each['problem']})", "dim")), mark=MARKS["unknown"])
        for each in report["unread"]
    ]


def _clusters(report: dict[str, Any], marks: dict[str, str]) -> Iterator[Node]:
    if not report["clusters"]:
        return
    stale = report["masters"] == "silent"
    hub = marks.get("masters") or marks.get(f"cluster/{names.HUB}", "well")
    shown = [hub]
    state = "masters silent" if stale else "Connected" if hub == "well" else "agent silent"
    rows: list[list[Span]] = [[names.HUB, styled(state, hub), (report["version"] or "-", "dim")]]
    for each in report["clusters"]:
        usual = "unknown" if stale else "well" if each["state"] == "Connected" else "idle"
        shown.append(mark := marks.get(f"cluster/{each['name']}", usual))
        silence = "" if each["silent_s"] is None else f", silent for {duration(each['silent_s'])}"
        about = [(each[key] or "-", "dim") for key in ("version", "gateway")]
        rows.append([each["name"], styled(each["state"] + silence, mark), *about])
    children = [Node(text, mark=MARKS[mark]) for text, mark in zip(columns(rows), shown, strict=True)]
    yield Node(line(("clusters", "bold")), children)
