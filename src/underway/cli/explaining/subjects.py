"""This module lists the subjects that `why` can be asked about, and finds the one that a name means."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from underway.api import names
from underway.core import Refused, counted, some

_LISTED = 6


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    state: str
    about: tuple[str, ...]
    """The causes that name any of these subjects apply to this one."""
    look: str
    """This command tells more. It is suggested where a cause would suggest only `why` itself."""
    cluster: str | None = None
    """The command in `look` is run in this member."""
    objects: tuple[str, ...] = ()
    """The Events of these objects count as the subject's own."""

    @property
    def full_name(self) -> str:
        return self.kind if self.kind == self.name else f"{self.kind}/{self.name}"


def find_subject(report: dict[str, Any], name: str) -> Subject:
    """Return the subject that `name` means.

    A kind or a namespace may be left out where that leaves no doubt. A sub-domain needs neither.
    """
    known = list(_subjects(report))
    exact = [
        each for each in known if each.full_name == name or (each.kind, each.name) == ("subdomain", name)
    ]
    fitting = exact or [each for each in known if name in _spellings(each)]
    if len(fitting) == 1 or exact:
        return fitting[0]
    if fitting:
        choices = some([each.full_name for each in fitting], _LISTED)
        raise Refused(f"{name!r} could mean several; give one of: {choices}")
    spellings = sorted({spelling for each in known for spelling in _spellings(each)})
    if name.startswith("binding/"):
        hint = "a Binding is binding/NAMESPACE/NAME"
    elif close := difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.5):
        hint = f"did you mean {close[0]}?"
    else:
        hint = f"there is: {some([each.name for each in known], _LISTED)}"
    if report["member"]:
        hint += " This is a member; sub-domains and Releases need the hub's --context"
    unread = "".join(f" (not read: {each['part']})" for each in report["unread"][:1])
    raise Refused(f"there is nothing named {name!r} in namespace {report['namespace']}{unread}; {hint}")


def _spellings(subject: Subject) -> set[str]:
    last = subject.name.rpartition("/")[2]
    return {subject.full_name, subject.name, last, f"{subject.kind}/{last}"}


def _subjects(report: dict[str, Any]) -> Iterator[Subject]:
    for subdomain in report["subdomains"]:
        yield from _of_subdomain(subdomain)
    for each in report["engines"]:
        name = each["name"]
        look = f"kubectl describe engine {name}"
        yield Subject("engine", name, each["phase"], (name,), look, objects=(name, f"{name}-0"))
    for each in report["releases"]:
        name = each["name"]
        state = "in progress" if each["state"] == "InProgress" else each["state"].lower()
        look = f"underway release wait {name}"
        yield Subject("release", name, state, (f"release/{name}",), look, objects=(name,))
    yield from _clusters(report)
    yield from _nodes(report)
    yield from _of_ingress(report["ingress"])
    yield from _processes(report)


def _of_subdomain(subdomain: dict[str, Any]) -> Iterator[Subject]:
    name, engines = subdomain["name"], []
    for each in subdomain["engines"]:
        role = "partner" if each["name"] == subdomain["partner"] else each["role"]
        state = f"the {role} of {name}, {each['state']}" + (f", on {each['node']}" if each["node"] else "")
        member, pod = None if each["cluster"] == names.HUB else each["cluster"], f"{each['name']}-0"
        look = f"kubectl describe pod {pod}"
        engines.append(Subject("engine", each["name"], state, (name,), look, member, (each["name"], pod)))
    down = [
        subject
        for subject, each in zip(engines, subdomain["engines"], strict=True)
        if each["state"] in ("Down", "Unknown", "Disabled")
    ]
    look, member = (down[0].look, down[0].cluster) if down else (f"kubectl describe subdomain {name}", None)
    about = name, *(f"{name}/{each['name']}" for each in subdomain["datasets"])
    objects = name, *(each.name for each in engines)
    yield Subject("subdomain", name, _ready(subdomain["ready"]), about, look, member, objects)
    yield from engines
    for each in subdomain["datasets"]:
        path, state = f"{name}/{each['name']}", f"{each['state']}: {each['message']}"
        about = (path, name) if each["state"] == "Waiting" else (path,)
        yield Subject("dataset", path, state, about, f"kubectl describe subdomain {name}")


def _clusters(report: dict[str, Any]) -> Iterator[Subject]:
    look = f"kubectl logs deployment/{names.AGENT}"
    for each in report["clusters"]:
        name = each["name"]
        yield Subject("cluster", name, each["state"], (f"cluster/{name}",), look, name, (name,))
    if report["topology"]:
        yield Subject("cluster", names.HUB, "where the masters run", (f"cluster/{names.HUB}",), look)


def _nodes(report: dict[str, Any]) -> Iterator[Subject]:
    engines: dict[str, list[str]] = {}
    members: dict[str, str | None] = {}
    about: dict[str, list[str]] = {}
    members |= {node["name"]: names.HUB for node in report["silent_nodes"]}
    for subdomain in report["subdomains"]:
        for engine in (each for each in subdomain["engines"] if each["node"]):
            engines.setdefault(engine["node"], []).append(engine["name"])
            members[engine["node"]] = engine["cluster"]
    for release in report["releases"]:
        for cluster in release["clusters"]:
            for node in cluster["nodes"]:
                members[node["name"]] = cluster["name"]
                if {node["os"], node["kubernetes"]} - {"Succeeded", "Skipped"}:
                    about.setdefault(node["name"], []).append(f"release/{release['name']}")
    for name, cluster in members.items():
        state = f"runs {some(engines[name], _LISTED)}" if name in engines else "runs no engine"
        subjects, member = (f"node/{name}", *about.get(name, ())), None if cluster == names.HUB else cluster
        if member:
            subjects = (*subjects, f"cluster/{member}")
        yield Subject("node", name, state, subjects, f"kubectl describe node {name}", member)


def _of_ingress(ingress: dict[str, Any] | None) -> Iterator[Subject]:
    if ingress is None:
        return
    look = "kubectl logs deployment/underway-ingress"
    yield Subject("ingress", "ingress", ingress["message"], ("ingress",), look)
    for route in ingress["routes"] or ():
        name = f"{route['namespace']}/{route['name']}"
        state = "rejected" if not route["admitted"] else "pending a reload" if route["pending"] else "served"
        yield Subject("route", name, state, (f"route/{name}", "ingress"), look)


def _processes(report: dict[str, Any]) -> Iterator[Subject]:
    masters = f"kubectl logs deployment/{names.MASTERS}"
    yield Subject("topology", "topology", _ready(report["ready"]), (), masters)
    if report["topology"]:
        state = {"answer": "they answer", "silent": "silent", "unasked": "you may not ask them"}
        yield Subject("masters", "masters", state[report["masters"]], ("masters",), masters)
    if report["routers_ready"] is not None:
        state_of_routers = f"{counted(report['routers_ready'], 'pod')} ready"
        yield Subject(
            "routers", "routers", state_of_routers, ("routers",), "kubectl logs deployment/underway-router"
        )


def _ready(ready: bool) -> str:
    return "ready" if ready else "not ready"
