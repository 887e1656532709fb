"""A command that is suggested acts where it is meant to, wherever it is pasted."""

import pytest

from tests.cli.explaining.reports import ago, cluster, condition, report, subdomain, waiting
from underway.cli.explaining.commands import Commands
from underway.cli.installation import Installation
from underway.cli.status_text import render
from underway.masters.topology.waits import agent_silent


def inventory(**member):
    return report(subdomain(clusters=("hub", "c2")), clusters=[cluster("c2", **member)], context="east")


@pytest.mark.parametrize(
    ("command", "member", "pasted"),
    [
        ("underway reseed s1-e2", None, "underway reseed s1-e2 -n prod --context east"),
        ("kubectl get pods", "c2", "kubectl get pods -n prod --context c2"),
        ("kubectl logs s1-e2-0", None, "kubectl logs s1-e2-0 -n prod --context c2"),
        ("kubectl logs s1-e1-0", "c2", "kubectl logs s1-e1-0 -n prod --context east"),
        ("kubectl exec s1-e2-0 -- ls -n a", None, "kubectl exec s1-e2-0 -n prod --context c2 -- ls -n a"),
        ("helm rollback", None, "helm rollback underway -n prod --kube-context east"),
        (
            "underway pause && underway why",
            None,
            "underway pause -n prod --context east && underway why -n prod --context east",
        ),
        ("underway leave c2 -n a --context b", None, "underway leave c2 -n a --context b"),
        ("maxmemory 0", None, "maxmemory 0"),
    ],
)
def test_it_names_its_namespace_and_its_cluster(command, member, pasted):
    assert Commands(inventory()).pasteable(command, member) == pasted


@pytest.mark.parametrize(
    ("member", "context"),
    [
        ({"contexts": ["c2", "prod west"], "joined_as": "prod west"}, "'prod west'"),
        ({"contexts": ["c2"], "joined_as": "another person's"}, "c2"),
        ({"contexts": ["east"]}, "CONTEXT_OF_C2"),
    ],
)
def test_a_members_command_never_acts_on_the_hub(member, context):
    (cause,) = inventory(silent=True, **member)["causes"]
    assert cause["command"] == f"{cause['next']} -n prod --context {context}"


@pytest.mark.parametrize(("given", "used"), [(None, "b"), ("a", "a")])
def test_the_context_is_named_though_none_was_given(given, used, tmp_path, monkeypatch):
    contexts = ", ".join(f"{{name: {each}, context: {{cluster: c, user: u}}}}" for each in "ab")
    (tmp_path / "config").write_text(f"current-context: b\ncontexts: [{contexts}]", encoding="utf-16")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert Installation(None, None, given).context == used


@pytest.mark.parametrize(("silent_s", "offered"), [(10, False), (3000, False), (4000, True)])
def test_forgetting_a_cluster_is_offered_late_and_never_as_the_next_command(silent_s, offered):
    silence = agent_silent("c2")
    upset = subdomain(clusters=("hub", "c2"), wait=waiting(silence.reason, silence.message, silence.next))
    found = report(upset, clusters=[cluster("c2", silent=True, since=ago(silent_s))], context="east")
    text = render(found) + found["subdomains"][0]["waiting"]["message"]
    assert ("forget" in text, "`underway forget c2 -n prod --context east`" in text) == (offered, offered)
    assert "forget" not in found["causes"][0]["command"]


def test_data_that_is_set_aside_is_shown_and_the_next_command_only_looks():
    said = condition("SetAside", True, "SetAside", "`kubectl exec s1-e2-0 -- rm -r aside-1` deletes it")
    kept = subdomain(clusters=("hub", "c2"), aside=["aside-1", "aside-2"], conditions=[said])
    text = render(report(kept, clusters=[cluster("c2")], context="east"))
    assert "next: kubectl exec s1-e2-0 -n prod --context c2 -- ls -l aside-1 aside-2\n" in text
    assert "`kubectl exec s1-e2-0 -n prod --context c2 -- rm -r aside-1`" in text
    assert "! set aside on s1-e2: aside-1, aside-2" in text
