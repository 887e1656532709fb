"""This module lays out the Releases in `status`."""

from collections.abc import Iterator
from typing import Any

from underway.cli.explaining.commands import Commands
from underway.cli.explaining.wording import MARKS, bar, more, styled
from underway.cli.releases import ENDED
from underway.cli.screen import Node, Span, columns, line

_NODES_SHOWN = 12
_LOG_LINES = 20
_BAR = 20
# The most urgent state comes first.
_PROGRESS = {
    "Failed": ("failure", "failed"),
    "InProgress": ("progress", "under way"),
    "Pending": ("idle", "to do"),
    "Succeeded": ("well", "done"),
    "Skipped": ("well", "skipped"),
}
_STATES = {
    "Applied": "well",
    "Failed": "failure",
    "Paused": "held",
    "Aborted": "warning",
    "Aborting": "warning",
}


def release_nodes(releases: list[dict[str, Any]], commands: Commands) -> Iterator[Node]:
    """Lay out the unfinished Releases, and all from the last applied one on. The lowest version is first."""
    last = max((at for at, each in enumerate(releases) if each["applied_version"]), default=-1)
    # One that was aborted since then has left the clusters between two versions.
    return (
        release_node(each, commands)
        for at, each in enumerate(releases)
        if each["state"] not in ENDED or at >= last
    )


def release_node(release: dict[str, Any], commands: Commands) -> Node:
    state, before = release["state"], release["applied_version"]
    mark = "warning" if release["drift"] else _STATES.get(state, "progress")
    origin = f"{before} to " if before and before != release["version"] else ""
    text = line(
        (f"release {release['name']}", "bold"),
        (f" ({origin}{release['version']})", "dim"),
        ": ",
        styled("in progress" if state == "InProgress" else state.lower(), mark),
        f": {release['message']}" if state == "Aborted" else "",
        ", but no longer matches" if release["drift"] else "",
    )
    node = Node(text, mark=MARKS[mark])
    if state in ENDED:
        return node
    if steps := [step for cluster in release["clusters"] for step in _steps(cluster)]:
        done = steps.count("Succeeded") + steps.count("Skipped")
        node.notes.append(
            line(*bar(done / len(steps), _BAR, MARKS[mark][1]), f" {done} of {len(steps)} steps")
        )
    node.children = [_cluster(each) for each in release["clusters"]]
    if failure := release["failure"]:
        node.children.append(_failure(failure, release["name"], commands))
    return node


def _steps(cluster: dict[str, Any]) -> list[str]:
    """Return the state of each step that is shown. Until the nodes have been seen, a phase is one step."""
    nodes = [each[phase] for each in cluster["nodes"] or [cluster] for phase in ("os", "kubernetes")]
    return [*nodes, _packaged(cluster), *(each["state"] for each in cluster["charts"])]


def _packaged(cluster: dict[str, Any]) -> str:
    """Return the state of the packaged components.

    They end with the Kubernetes phase, even where that phase was skipped without a look at them.
    """
    left_out = cluster["packaged"] == "Pending" and cluster["kubernetes"] == "Skipped"
    return "Skipped" if left_out else str(cluster["packaged"])


def _failure(failure: dict[str, str], release: str, commands: Commands) -> Node:
    notes = [line((f"| {each.expandtabs()}", "dim")) for each in failure["log"].splitlines()[-_LOG_LINES:]]
    ways_on = f"Go on with `underway retry release/{release}`, or give up with `underway abort {release}`."
    notes.append(line(commands.within(ways_on)))
    message = commands.within(failure["message"], failure["cluster"])
    text = line(f"{failure['subject']} in {failure['cluster']}: {message}")
    return Node(text, mark=MARKS["failure"], notes=notes)


def _cluster(cluster: dict[str, Any]) -> Node:
    nodes, charts = cluster["nodes"], cluster["charts"]
    shown = nodes if len(nodes) <= _NODES_SHOWN else sorted(nodes, key=_urgency)[:_NODES_SHOWN]
    rows = columns([[each["name"], *_phases(each)] for each in shown])
    children = [
        Node(text, mark=_mark([each["os"], each["kubernetes"]]))
        for text, each in zip(rows, shown, strict=True)
    ]
    children += more(len(nodes) - len(shown))
    packaged = _packaged(cluster)
    children.append(Node(line("packaged components  ", _said("", packaged)), mark=_mark([packaged])))
    rows = columns(
        [[f"chart {c['chart']} {c['version']}", _said("", c["state"]), (c["message"], "dim")] for c in charts]
    )
    children += [Node(text, mark=_mark([each["state"]])) for text, each in zip(rows, charts, strict=True)]
    if plans := cluster["foreign_plans"]:
        warning = f"Plans that are not Underway's may take nodes down at any time: {', '.join(plans)}"
        children.append(Node(line(warning), mark=MARKS["warning"]))
    (text,) = columns([[(cluster["name"], "bold"), *([] if nodes else _phases(cluster))]])
    return Node(text, children, _mark([cluster["os"], cluster["kubernetes"], *_steps(cluster)]))


def _phases(of: dict[str, Any]) -> list[Span]:
    return [_said("OS ", of["os"]), _said("Kubernetes ", of["kubernetes"])]


def _said(what: str, state: str) -> Span:
    mark, words = _PROGRESS[state]
    return styled(what + words, "idle" if state == "Skipped" else mark)


def _mark(states: list[str]) -> Span:
    return MARKS[_PROGRESS[min(states, key=list(_PROGRESS).index)][0]]


def _urgency(node: dict[str, Any]) -> int:
    return min(map(list(_PROGRESS).index, (node["os"], node["kubernetes"])))
