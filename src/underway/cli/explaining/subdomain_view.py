"""This module lays out the sub-domains in `status`, and a member's own engines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from underway.cli.explaining.losses import believed_state
from underway.cli.explaining.planned import is_down_as_planned
from underway.cli.explaining.wording import MARKS, duration, more, seconds_between, styled
from underway.cli.screen import Node, Span, columns, line
from underway.core import counted, some

_IN_FULL = 6
_UNWELL_IN_FULL = 10
_NAMES_SHOWN = 5
_ENGINES_SHOWN = 40
_STATES = {
    **dict.fromkeys(("Serving", "InSync", "Running", "Loaded"), "well"),
    **dict.fromkeys(("Down", "Disabled", "Failed", "Refused"), "failure"),
    "Unknown": "unknown",
    **dict.fromkeys(("Closed", "Busy"), "warning"),
}


def subdomain_nodes(report: dict[str, Any], marks: Mapping[str, str], named: Sequence[str]) -> list[Node]:
    """Lay out the sub-domains. `marks` has the subjects that the causes mention, the worst first."""
    found = {each["name"]: each for each in report["subdomains"]}
    unwell = [name for name in marks if name in found]
    unwell += [name for name, each in found.items() if not each["ready"] and name not in marks]
    if named or len(found) <= _IN_FULL:
        return [subdomain_node(found[name], report, marks) for name in named or found if name in found]
    nodes = [subdomain_node(found[name], report, marks) for name in unwell[:_UNWELL_IN_FULL]]
    if rest := unwell[_UNWELL_IN_FULL:]:
        text = line((f"{len(rest):,} more", "bold"), f" to look at: {some(rest, _NAMES_SHOWN)}")
        nodes.append(Node(text, mark=MARKS["warning"]))
    folded = set(unwell)
    return [*nodes, *_folded([each for name, each in found.items() if name not in folded], report)]


def _folded(healthy: list[dict[str, Any]], report: dict[str, Any]) -> list[Node]:
    """Fold healthy sub-domains together where they share a driver and the sentence on what would be lost."""
    alike = defaultdict(list)
    for each in healthy:
        sentence = each["if_active_died"]
        for engine, role in (each["active"], "the active"), (each["partner"], "the partner"):
            sentence = sentence.replace(engine, role) if engine else sentence
        alike[each["driver"], sentence[0].upper() + sentence[1:]].append(each["name"])
    stale = report["masters"] == "silent"
    return [
        Node(
            line(
                (counted(len(names), "sub-domain"), "bold"),
                f" ({driver}) {_ready(stale)}: ",
                some(names, _NAMES_SHOWN),
            ),
            [Node(line(sentence))],
            MARKS["unknown" if stale else "well"],
        )
        for (driver, sentence), names in alike.items()
    ]


def _ready(stale: bool) -> str:
    return "last known to be ready" if stale else "ready"


def subdomain_node(subdomain: dict[str, Any], report: dict[str, Any], marks: Mapping[str, str]) -> Node:
    stale = report["masters"] == "silent"
    mark = marks.get(subdomain["name"], "well" if subdomain["ready"] else "progress")
    if mark == "well" and None in (subdomain["writes"], subdomain["protected"]):
        mark = "unknown"
    epoch = f", epoch {subdomain['epoch']}" if subdomain["epoch"] else ""
    unready = {True: "takes writes but is not ready", False: "not ready", None: "unknown"}[
        subdomain["writes"]
    ]
    verdict = _ready(stale) if subdomain["ready"] else unready
    if subdomain["ready"] and subdomain["writes"] is False:
        verdict = "takes no writes"
    conditions = {each["type"]: each for each in subdomain["conditions"]}
    reasons = [subdomain["waiting"]["reason"]] if subdomain["waiting"] else []
    reasons += [
        each for each in ("Paused", "RestartPending") if conditions.get(each, {}).get("status") == "True"
    ]
    text = line(
        (subdomain["name"], "bold"),
        (f" ({subdomain['driver']}, durability {subdomain['durability']}{epoch})", "dim"),
        ": ",
        styled(", ".join([verdict, *dict.fromkeys(reasons)]), mark),
    )
    loss = line(subdomain["if_active_died"])
    protected = conditions.get("Protected")
    if protected and protected["status"] == "False" and subdomain["phase"] != "Stopped":
        age = duration(seconds_between(protected["lastTransitionTime"], report["at"]))
        loss = line(styled(f"Unprotected for {age}. ", "warning")) + loss
    engines = _engines(subdomain, report)
    return Node(
        text,
        [*engines, *_datasets(subdomain["datasets"]), *_logins(subdomain), *_aside(subdomain), Node(loss)],
        MARKS[mark],
    )


def _logins(subdomain: dict[str, Any]) -> list[Node]:
    """Lay out the logins whose password is changing, or whose last change had no overlap."""
    nodes = []
    for each in subdomain.get("logins", ()):
        whose = f"user {each['user']}" if each["user"] else "Underway's own logins"
        if each["changing"]:
            nodes.append(Node(line(f"{whose}: a new password is on its way"), mark=MARKS["progress"]))
        elif each["note"]:
            nodes.append(Node(line(f"{whose}: at {each['changed_at']}, {each['note']}")))
        elif each["old_until"]:
            nodes.append(Node(line(f"{whose}: the old password works until {each['old_until']}")))
    return nodes


def _aside(subdomain: dict[str, Any]) -> list[Node]:
    return [
        Node(line(f"set aside on {each['name']}: {', '.join(each['set_aside'])}"), mark=MARKS["warning"])
        for each in subdomain["engines"]
        if each["set_aside"]
    ]


def _engines(subdomain: dict[str, Any], report: dict[str, Any]) -> list[Node]:
    with_clusters, masters = bool(report["clusters"]), report["masters"]
    believed = (
        "Unknown" if masters == "silent" else believed_state(e, masters) for e in subdomain["engines"]
    )
    tones = _STATES | ({"Down": "progress"} if is_down_as_planned(subdomain["name"], report) else {})
    marks = [tones.get(each, "progress") for each in believed]
    if subdomain["writes"] is False:
        # An active can be open and still take no writes, as with a full volume.
        actives = (each["role"] == "active" for each in subdomain["engines"])
        marks = ["warning" if active and m == "well" else m for active, m in zip(actives, marks, strict=True)]
    rows: list[list[Span]] = []
    for engine, mark in zip(subdomain["engines"], marks, strict=True):
        role = "partner" if engine["name"] == subdomain["partner"] else engine["role"]
        following = engine["state"] in ("InSync", "CatchingUp") and engine["lag"] is not None
        lag = f", lag {engine['lag']:,}" if following else ""
        rows.append(
            [
                engine["name"],
                (
                    role + " (spare)" * (engine["name"] == subdomain["spare"]),
                    "bold" if role == "active" else "",
                ),
                styled(engine["state"] + lag, mark),
                f"{engine['cluster'] or '-'}/" * with_clusters + (engine["node"] or "-"),
                _short(engine["image"]),
                (_seen(engine["age_s"]), "dim"),
            ]
        )
    return [Node(text, mark=MARKS[mark]) for text, mark in zip(columns(rows), marks, strict=True)]


def _seen(age_s: float | None) -> str:
    if age_s is None:
        return ""
    return f"seen {age_s:.1f}s ago" if age_s < 10 else f"seen {duration(age_s)} ago"


def _short(image: str | None) -> str:
    name, _, digest = (image or "-").rpartition("/")[2].partition("@sha256:")
    return f"{name}@{digest[:8]}" if digest else name


def _datasets(datasets: list[dict[str, Any]]) -> list[Node]:
    marks = [_STATES.get(each["state"], "progress") for each in datasets]
    rows: list[list[Span]] = [
        [
            f"dataset {each['name']}",
            styled(each["state"], mark),
            _versions(each),
            counted(each["rows"], "row") if each["rows"] else "",
            ((each["checksum"] or "")[:12], "dim"),
        ]
        for each, mark in zip(datasets, marks, strict=True)
    ]
    return [Node(text, mark=MARKS[mark]) for text, mark in zip(columns(rows), marks, strict=True)]


def _versions(dataset: dict[str, Any]) -> str:
    loaded, wanted = dataset["version"], dataset["wanted"]
    said = loaded and f"version {loaded}", wanted != loaded and f"wanted {wanted or 'none'}"
    return ", ".join(each for each in said if each)


def own_engine_nodes(engines: list[dict[str, Any]]) -> list[Node]:
    shown = sorted(engines, key=lambda each: each["phase"] == "Running")[:_ENGINES_SHOWN]
    marks = [_STATES.get(each["phase"], "progress") for each in shown]
    rows: list[list[Span]] = [
        [
            each["name"],
            styled(each["phase"], mark),
            each["node"] or "-",
            _short(each["image"]),
            ("routed to as the active" * each["routed"], "bold"),
            styled("forced" * each["forced"], "warning"),
        ]
        for each, mark in zip(shown, marks, strict=True)
    ]
    nodes = [Node(text, mark=MARKS[mark]) for text, mark in zip(columns(rows), marks, strict=True)]
    return [*nodes, *more(len(engines) - len(shown))]
