"""This module finds what is amiss with each part of a report, taken by itself."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from underway.api import names
from underway.cli.explaining.cause import SEVERITIES, Cause, from_wait
from underway.cli.explaining.reasons import Severity
from underway.cli.explaining.wording import seconds_between
from underway.core import some

_OF_ROUTERS = "NoCertificate", "NoRouter"
_REFUSALS_SHOWN = 5
_WRITE_OFF_FROM_S = 3600
"""`forget` is suggested only after this long a silence: most end by themselves, and it cannot be undone."""


def installation_causes(report: dict[str, Any]) -> Iterator[Cause]:
    if since := report["namespace_deleted"]:
        message = (
            "its namespace is being deleted without an uninstall. Finalizers that its operators did "
            "not remove are blocking the deletion, and the rest of this report is out of date"
        )
        command = f"underway leave {names.HUB} --force"
        yield Cause("installation", "failure", "NamespaceDeleted", message, command, since)
    for each in report["missing_crds"]:
        message = (
            f"the CRD {each['name']} is missing, so the operators cannot work; the next command restores it"
        )
        # Under any other manager's name, Helm's next change of it would be a conflict.
        command = f"kubectl apply --server-side --field-manager=helm -f {shlex.quote(each['file'])}"
        yield Cause("installation", "failure", "CrdMissing", message, command)
    for each in report["refusals"][:_REFUSALS_SHOWN]:
        yield Cause(
            "installation", "failure", "PodRefused", each["message"], f"kubectl describe {each['workload']}"
        )


def dropped_causes(report: dict[str, Any]) -> Iterator[Cause]:
    message = (
        "the values no longer have it, and it runs on because of `protect`. Put its entry back, or stop it "
        "with `kubectl delete subdomain {}`, which keeps its volumes"
    )
    for name in report["dropped"]:
        yield Cause(name, "warning", "Dropped", message.format(name), "underway install -f VALUES")


def subdomain_causes(subdomain: dict[str, Any], now: str) -> Iterator[Cause]:
    """Yield what the sub-domain waits for, with the alarms that follow from it, and then unrelated causes."""
    name, waiting = subdomain["name"], subdomain["waiting"]
    conditions = {each["type"]: each for each in subdomain["conditions"]}

    def raised(type_: str, status: str, severity: Severity, command: str = "") -> Iterator[Cause]:
        if (found := conditions.get(type_)) and found["status"] == status:
            reason = type_ if status == "True" else found["reason"]
            command = command or f"underway why {name}"
            yield Cause(name, severity, reason, found["message"], command, found["lastTransitionTime"])

    wait = from_wait(name, waiting, now) if waiting and not waiting["reason"].startswith("Dataset") else None
    planned = wait is not None and wait.severity == "progress" and subdomain["phase"] != "FailingOver"
    alarms = [
        *raised("Healthy", "False", "warning"),
        *(
            raised("Available", "False", "warning" if planned else "failure")
            if subdomain["writes"] is False
            else ()
        ),
        *(_with_remedy(each, subdomain) for each in raised("Protected", "False", "warning")),
        *raised("DrainBlocked", "True", "warning"),
    ]
    if wait and wait.severity == "held":
        yield wait
    elif wait:
        wait.cluster = _member_meant(wait, subdomain)
        # A wait for what keeps the active from writing says all that `Available` does, and the remedy too.
        if echoes := [each for each in alarms if each.reason == wait.reason]:
            wait.severity = min(wait.severity, echoes[0].severity, key=SEVERITIES.index)
        alarms = [wait, *(each for each in alarms if each not in echoes)]
    if alarms:
        alarms[0].consequences = alarms[1:]
        yield alarms[0]
    if not wait or wait.reason != "Paused":
        yield from raised("Paused", "True", "held", f"underway resume {name}")
    yield from raised("RestartPending", "True", "held", f"underway approve {name}")
    yield from (each for each in raised("Spare", "False", "warning") if each.reason == "NoSpare")
    yield from raised("SetAside", "True", "warning", _look_aside(subdomain))


def _with_remedy(unprotected: Cause, subdomain: dict[str, Any]) -> Cause:
    """Add to the cause how a second copy could be had, for the cases in which no wait says so."""
    if unprotected.reason == "SameNode":
        unprotected.next = "kubectl get nodes"
    elif subdomain["ready"] and len(subdomain["engines"]) == 1:
        unprotected.message += "; `engines: 2` in the values gives it a standby"
        unprotected.next = "underway install -f VALUES"
    return unprotected


def _look_aside(subdomain: dict[str, Any]) -> str:
    """Return a command that lists the data that was set aside.

    The condition's message has the command that deletes the data, which must not be the first to be pasted.
    """
    for engine in subdomain["engines"]:
        if engine["set_aside"]:
            return f"kubectl exec {engine['name']}-0 -- ls -l {shlex.join(engine['set_aside'])}"
    return ""


def member_named(message: str, clusters: Iterable[str]) -> str | None:
    """Return the member that a message is about, or None for the hub. A node or chart may share its name."""
    known = set(clusters)
    places = re.findall(r"^([\w-]+):|\bin ([\w-]+)|(?:components|routers?) of ([\w-]+)", message)
    name = next((each for each in map("".join, places) if each in known), None)
    return None if name == names.HUB else name


def _member_meant(wait: Cause, subdomain: dict[str, Any]) -> str | None:
    command = wait.next
    if command.endswith(names.AGENT) or (wait.reason in _OF_ROUTERS and command.startswith("kubectl")):
        return member_named(wait.message, (each["cluster"] for each in subdomain["engines"]))
    for engine in subdomain["engines"] if command.startswith("kubectl") else ():
        if engine["cluster"] != names.HUB and re.search(rf"\b{re.escape(engine['name'])}\b", command):
            return str(engine["cluster"])
    return None


def dataset_causes(subdomain: dict[str, Any], now: str) -> Iterator[Cause]:
    waiting = subdomain["waiting"]
    for each in subdomain["datasets"]:
        subject, state = f"{subdomain['name']}/{each['name']}", each["state"]
        awaited = waiting and waiting["message"].startswith(f"{each['operator']}:")
        cause = Cause(subject, "progress", f"Dataset{state}", each["message"], f"underway why {subject}")
        if awaited:
            cause.since, cause.deadline = waiting["since"], waiting["deadline"]
            cause.severity = from_wait(subject, waiting, now).severity
            cause.next = cause.next if waiting["next"] == "underway status" else waiting["next"]
        if state in ("Failed", "Refused"):
            cause.severity = "failure"
            cause.next = f"underway retry {subject}" if state == "Failed" else "underway validate FILE"
        if state == "Loaded" and "could not be loaded again" in each["message"]:
            cause.severity, cause.next = "warning", "underway validate FILE"
        if awaited or cause.severity != "progress":
            yield cause


def cluster_cause(cluster: dict[str, Any], now: str) -> Cause | None:
    name, state, message = cluster["name"], cluster["state"], cluster["message"]
    subject, since = f"cluster/{name}", cluster["since"]
    match state:
        case "Connected" | "Forgotten":
            return None
        case "Unknown" if since:
            command = f"kubectl get pods -l {names.COMPONENT_LABEL}=agent"
            if seconds_between(since, now) >= _WRITE_OFF_FROM_S:
                message += f". If it is gone for good, `underway forget {name}` writes its engines off"
            return Cause(subject, "failure", "AgentSilent", message, command, since, cluster=name)
        case _ if state in _OF_ROUTERS:
            message, _, command = message.partition("; try: ")
            member = None if command.startswith("underway") else name
            return Cause(subject, "failure", state, message, command, since, cluster=member)
        case "Revoked":
            return Cause(subject, "warning", state, message, f"underway join {name}", since)
        case "NoAddress":
            command = f"kubectl describe service {names.GATEWAY}"
            return Cause(subject, "warning", state, message, command, since, cluster=name)
        case _:
            return Cause(subject, "progress", state, message, "underway status --watch", since)


def node_cause(node: dict[str, Any]) -> Cause | None:
    subject, command = f"node/{node['name']}", f"kubectl describe node {node['name']}"
    if not node["ready"]:
        message = f"it is not Ready: {node['message']}".removesuffix(": ")
        return Cause(subject, "failure", "NodeNotReady", message, command, node["since"])
    if node["cordoned"]:
        return Cause(
            subject,
            "progress",
            "Cordoned",
            "it is cordoned or about to go, so its engines are being prepared for eviction",
            command,
        )
    return None


def silent_node_cause(node: dict[str, Any]) -> Cause:
    message = f"it does not answer, so the agent has taken these out of their Services: {some(node['pods'])}"
    command = f"kubectl describe node {node['name']}"
    return Cause(f"node/{node['name']}", "warning", names.NODE_SILENT, message, command)


def member_causes(engines: list[dict[str, Any]]) -> Iterator[Cause]:
    for each in engines:
        if each["phase"] != "Running":
            severity: Severity = "failure" if each["phase"] == "Disabled" else "warning"
            command = f"kubectl describe engine {each['name']}"
            yield Cause(each["name"], severity, each["phase"], each["message"], command, each["since"])


def ingress_causes(ingress: dict[str, Any] | None) -> Iterator[Cause]:
    if ingress is None:
        return
    logs = "kubectl logs deployment/underway-ingress"
    troubles = dict.fromkeys(trouble for each in ingress["replicas"] for trouble in each["troubles"])
    yield from (Cause("ingress", "failure", "IngressTrouble", each, logs) for each in troubles)
    if not troubles and not ingress["ready"]:
        yield Cause("ingress", "progress", "IngressNotReady", ingress["message"], logs)
    for route in ingress["routes"] or ():
        subject, where = f"route/{route['namespace']}/{route['name']}", f"-n {route['namespace']}"
        if not route["admitted"]:
            message, command = f"{route['reason']}: {route['message']}", f"kubectl edit route {route['name']}"
            yield Cause(subject, "warning", "RouteRejected", message, f"{command} {where}")
        elif not any(each["share"] for each in route["services"]):
            message = "none of its Services has both a weight and a ready endpoint"
            yield Cause(subject, "warning", "NoEndpoints", message, f"kubectl get endpointslices {where}")
