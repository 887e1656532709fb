"""What a Binding waits for. It is in no report: anyone may make one, and must not thereby raise an alarm."""

from collections.abc import Sequence

from underway.api import Binding, Subdomain, names
from underway.cli.explaining.cause import Cause, Severity
from underway.cli.explaining.subjects import Subject

_UNDER_WAY = "Binding", "NoWord"


def binding_subject(binding: Binding) -> Subject:
    ready = binding.status.condition("Ready")
    bound = binding.status.holds("Ready", binding.metadata.generation) and not binding.deleting
    state = ready.message if ready and bound else "not ready"
    return Subject("binding", _name(binding), state, (f"binding/{_name(binding)}",), _describe(binding))


def binding_cause(binding: Binding, home: str, subdomains: Sequence[Subdomain] | None) -> Cause | None:
    """`home` is the namespace of the Underway that is asked. Only a hub knows the `subdomains`."""
    ready, named = binding.status.condition("Ready"), binding.spec.subdomain.namespace
    agent = f"kubectl logs deployment/{names.AGENT}"

    def cause(severity: Severity, reason: str, message: str, command: str) -> Cause:
        since = ready.last_transition_time if ready and ready.reason == reason else None
        return Cause(f"binding/{_name(binding)}", severity, reason, message, command, since)

    if named != home:
        message = (
            f"it names an Underway in {named}, and none there has seen it. "
            f"For the one in {home}, make it anew with that as subdomain.namespace"
        )
        return cause("warning", "BindingUnseen", message, f"kubectl get pods -n {named}")
    if ready and ready.reason == "WithdrawalFailed":
        return cause("failure", ready.reason, ready.message, _describe(binding))
    if binding.deleting:
        return cause("progress", "Withdrawing", "it is deleted, and has yet to be withdrawn", agent)
    if ready is None or ready.observed_generation != binding.metadata.generation:
        return cause("progress", "BindingUnseen", "the agent has not looked at its latest change yet", agent)
    if ready.status == "True":
        return None
    if ready.reason in _UNDER_WAY:
        return cause("progress", ready.reason, ready.message, agent)
    if ready.reason == "NotBindable":
        message, command = _refusal(binding, subdomains) or (ready.message, agent)
        return cause("warning", ready.reason, message, command)
    if ready.reason == "NoWorkload" and (workload := binding.spec.workload):
        command = f"kubectl get {workload.kind.lower()}s --show-labels -n {binding.metadata.namespace}"
        return cause("warning", ready.reason, ready.message, command)
    return cause("failure", ready.reason, ready.message, _describe(binding))


def _refusal(binding: Binding, subdomains: Sequence[Subdomain] | None) -> tuple[str, str] | None:
    """What the Binding's own status keeps from strangers."""
    if subdomains is None:
        return None
    name, namespace = binding.spec.subdomain.name, binding.metadata.namespace
    found = next((each for each in subdomains if each.name == name), None)
    if found is None:
        return f"there is no sub-domain {name}", "underway status"
    if namespace not in found.spec.bindable_from:
        return f"{name} lacks {namespace} in its bindableFrom; add it to the values", "underway plan -f FILE"
    return None


def _name(binding: Binding) -> str:
    return f"{binding.metadata.namespace}/{binding.name}"


def _describe(binding: Binding) -> str:
    return f"kubectl describe uwb {binding.name} -n {binding.metadata.namespace}"
