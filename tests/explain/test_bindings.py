"""What `why` says of a Binding."""

import msgspec
import pytest

from tests.explain.reports import NOW, condition, report, subdomain
from underway.api import Binding, Subdomain
from underway.cli.explaining.answer import answer
from underway.cli.explaining.answer_view import answer_trees
from underway.cli.explaining.bindings import binding_cause, binding_subject
from underway.cli.options import Options
from underway.cli.screen import Screen

AGENT, DESCRIBE = "kubectl logs deployment/underway-agent -n prod", "kubectl describe uwb cache -n shop"


def binding(reason=None, status=False, home="prod", message="as the agent put it", **metadata):
    spec = {"subdomain": {"name": "s1", "namespace": home}, "workload": {"kind": "CronJob", "name": "web"}}
    said = {"conditions": [condition("Ready", status, reason, message)] if reason else []}
    metadata |= {"name": "cache", "namespace": "shop"}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": said}, Binding)


def listing(name, *namespaces):
    spec = {"driver": "valkey", "image": "i", "operatorVersion": "0.1.0", "bindableFrom": namespaces}
    return [msgspec.convert({"metadata": {"name": name}, "spec": spec}, Subdomain)]


def why(found, subdomains=None, **parts):
    whole, cause = report(subdomain(), **parts), binding_cause(found, "prod", subdomains)
    whole["causes"] += [cause.described()] if cause else []
    said = answer(whole, binding_subject(found)) | {"events": []}
    return said, Screen().text(answer_trees(said, whole, Options(None, "prod")))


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
    assert "It waits for nothing." in text


@pytest.mark.parametrize(
    ("subdomains", "says"),
    [
        (listing("s2", "shop"), "there is no sub-domain s1"),
        (listing("s1", "other"), "s1 lacks shop in its bindableFrom"),
        (listing("s1", "shop"), "as the agent put it"),
        (None, "as the agent put it"),
    ],
)
def test_a_refusal_is_narrowed_for_whoever_may_read_the_sub_domains(subdomains, says):
    assert says in why(binding("NotBindable"), subdomains)[1]


def test_silent_masters_come_first():
    said, _ = why(binding("NotBindable"), listing("s1", "shop"), masters="silent")
    assert [each["reason"] for each in said["causes"]] == ["MastersSilent", "NotBindable"]


def test_a_hostile_message_stays_text():
    text = why(binding("SecretFailed", message="\x1b[2J[red]x[/red]"))[1]
    assert r"\x1b[2J[red]x[/red]" in text
