"""This module explains what a Binding waits for.

Bindings are in no status report: anyone may make one, and must not thereby raise an alarm.
"""

from collections.abc import Collection
from typing import Any

from underway.api import Binding, Topology, names
from underway.cli.explaining.cause import Cause
from underway.cli.explaining.commands import Commands
from underway.cli.explaining.reasons import Severity
from underway.cli.explaining.subjects import Subject
from underway.cli.helm import HELM_RELEASE
from underway.core import Refused

Report = dict[str, Any]

_UNDER_WAY = "Binding", "NoWord"
_AGENT = f"kubectl logs deployment/{names.AGENT}"


def with_binding(report: Report, binding: Binding, topology: Topology | None) -> tuple[Subject, Report]:
    """Return the Binding as a subject, and the report with the Binding's cause added.

    `topology` is None in a member, and for a user who may not read the Topology.
    """
    name, named = binding.full_name, binding.spec.subdomain.namespace
    if named != report["namespace"] and binding.status.conditions:
        raise Refused(f"that Binding is served by the Underway in namespace {named}; give -n {named}")
    ready, cause = binding.status.condition("Ready"), _cause(f"binding/{name}", binding, report, topology)
    state = ready.message if ready and not cause else "not ready"
    # It is the agent that serves Bindings, so its silence is the root of any wait.
    about = (f"binding/{name}", f"cluster/{names.HUB}") if cause else ()
    causes = [*report["causes"], *([Commands(report).completed(cause.described())] if cause else [])]
    return Subject("binding", name, state, about, _describe(binding)), report | {"causes": causes}


def _cause(subject: str, binding: Binding, report: Report, topology: Topology | None) -> Cause | None:
    ready, metadata = binding.status.condition("Ready"), binding.metadata
    named, home = binding.spec.subdomain.namespace, report["namespace"]
    if named != home:
        message = (
            f"it names an Underway in {named}, and none there has seen it. "
            f"For the one in {home}, recreate it with that as subdomain.namespace"
        )
        command = f"kubectl get pods -n {named}"
        return Cause(subject, "warning", "BindingUnseen", message, command, metadata.creation_timestamp)
    if binding.deleting and not (ready and ready.reason == "WithdrawalFailed"):
        message = "it is deleted, and the agent has yet to withdraw it"
        return Cause(subject, "progress", "Withdrawing", message, _AGENT, metadata.deletion_timestamp)
    if ready is None or (ready.observed_generation != metadata.generation and not binding.deleting):
        message = "the agent has not processed its latest change yet"
        since = None if ready else metadata.creation_timestamp
        return Cause(subject, "progress", "BindingUnseen", message, _AGENT, since)
    if ready.status == "True":
        return None
    severity: Severity = "warning"
    message, command = ready.message, _AGENT
    if ready.reason in _UNDER_WAY:
        severity = "progress"
    elif ready.reason == "NotBindable" and report["member"]:
        message += ". In a member it also needs the value bindings.namespaces, or member.bindings"
        command = f"helm get values {HELM_RELEASE}"
    elif ready.reason == "NotBindable":
        message, command = _refusal(binding, topology, [each["name"] for each in report["subdomains"]]) or (
            message,
            command,
        )
    elif ready.reason == "NoWorkload" and (workload := binding.spec.workload):
        command = f"kubectl get {workload.kind.lower()}s --show-labels -n {metadata.namespace}"
    else:
        severity, command = "failure", _describe(binding)
    return Cause(subject, severity, ready.reason, message, command, ready.last_transition_time)


def _refusal(binding: Binding, topology: Topology | None, running: Collection[str]) -> tuple[str, str] | None:
    """Return why the Binding is refused, which its own status hides from strangers, and the next command."""
    if topology is None:
        return None
    name, namespace = binding.spec.subdomain.name, binding.metadata.namespace
    found = next((each for each in topology.spec.subdomains if each.name == name), None)
    if found is None and name in running:
        message = f"{name} is not in the values; its own bindableFrom must have {namespace}"
        return message, f"kubectl edit subdomain {name}"
    if found is None:
        return f"there is no sub-domain {name}; to use another, recreate the Binding", "underway status"
    if namespace not in found.bindable_from:
        return f"{name} lacks {namespace} in its bindableFrom; add it to the values", "underway plan -f FILE"
    return None


def _describe(binding: Binding) -> str:
    return f"kubectl describe uwb {binding.name} -n {binding.metadata.namespace}"
