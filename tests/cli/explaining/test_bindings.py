"""What `why` says of a Binding."""

import msgspec
import pytest

from tests.cli.explaining.reports import EARLIER, NOW, condition, report, subdomain, waiting
from underway.api import Binding, Topology
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.bindings import with_binding
from underway.cli.screen import Screen
from underway.core import Refused

AGENT, DESCRIBE = "kubectl logs deployment/underway-agent -n prod", "kubectl describe uwb cache -n shop"


def binding(reason=None, status=False, home="prod", message="as the agent put it", **metadata):
    spec = {"subdomain": {"name": "s1", "namespace": home}, "workload": {"kind": "CronJob", "name": "web"}}
    said = {"conditions": [condition("Ready", status, reason, message)] if reason else []}
    metadata |= {"name": "cache", "namespace": "shop", "creationTimestamp": EARLIER}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": said}, Binding)


def listing(name, *namespaces):
    entry = {"name": name, "driver": "valkey", "image": "i", "bindableFrom": namespaces}
    spec = {"operatorVersion": "0.1.0", "subdomains": [entry]}
    return msgspec.convert({"metadata": {"name": "underway"}, "spec": spec}, Topology)


def why(found, topology=None, wait=None, **parts):
    subject, whole = with_binding(report(subdomain(wait=wait), **parts), found, topology)
    said = answer(whole, subject) | {"events": []}
    return said, Screen().text(answer_trees(said, whole))


@pytest.mark.parametrize(
    ("found", "severity", "command"),
    [
        (binding(), "progress", AGENT),
        (binding(home="prdo"), "warning", "kubectl get pods -n prdo"),
        (binding("Bound", True, generation=2), "progress", AGENT),
        (binding("Bound", True, deletionTimestamp=NOW), "progress", AGENT),
        (binding("NoWord", "Unknown"), "progress", AGENT),
        (binding("NoWorkload"), "warning", "kubectl get cronjobs --show-labels -n shop"),
        (binding("ProjectionFailed"), "failure", DESCRIBE),
        (binding("WithdrawalFailed", deletionTimestamp=NOW), "failure", DESCRIBE),
    ],
)
def test_the_next_command(found, severity, command):
    said, text = why(found)
    assert [each["severity"] for each in said["causes"]] == [severity]
    assert f"next: {command}\n" in text
    assert "binding shop/cache: not ready" in text


def test_one_that_is_bound_waits_for_nothing():
    said, text = why(binding("Bound", True))
    assert (said["kind"], said["name"], said["next"]) == ("binding", "shop/cache", None)
    assert "It is not waiting for anything." in text


@pytest.mark.parametrize(
    ("topology", "says"),
    [
        (listing("s2", "shop"), "s1 is not in the values; its own bindableFrom must have shop"),
        (listing("s1", "other"), "s1 lacks shop in its bindableFrom"),
        (listing("s1", "shop"), "as the agent put it"),
        (None, "as the agent put it"),
    ],
)
def test_a_refusal_is_narrowed_for_whoever_may_read_the_topology(topology, says):
    assert says in why(binding("NotBindable"), topology)[1]


def test_in_a_member_the_value_that_is_off_at_first_is_named():
    assert "member.bindings" in why(binding("NotBindable"), member=True)[1]


def test_one_that_another_underway_serves_is_asked_of_that():
    with pytest.raises(Refused, match="give -n data"):
        why(binding("Bound", True, home="data"))


def test_a_silent_agent_is_named_before_the_wait_and_its_age():
    silence = waiting("AgentSilent", "the agent of hub is not connected")
    said, text = why(binding(), wait=silence)
    assert [each["reason"] for each in said["causes"]] == ["AgentSilent", "BindingUnseen"]
    assert "latest change yet (for 3m 20s)" in text
    assert why(binding("Bound", True), wait=silence)[0]["causes"] == []


def test_silent_masters_come_first():
    said, _ = why(binding("NotBindable"), listing("s1", "shop"), masters="silent")
    assert [each["reason"] for each in said["causes"]] == ["MastersSilent", "NotBindable"]


def test_a_hostile_message_stays_text():
    text = why(binding("SecretFailed", message="\x1b[2J[red]x[/red]"))[1]
    assert r"\x1b[2J[red]x[/red]" in text
