"""One cause with its consequences under it, and not ten symptoms."""

import pytest

from tests.cli.explaining.reports import EARLIER, cluster, condition, release, report, subdomain, waiting
from tests.manual.test_links import ROOT, anchors
from underway.cli.explaining.answer import answer
from underway.cli.explaining.reasons import REASONS
from underway.cli.explaining.subjects import find_subject
from underway.cli.status_text import render


def shape(causes):
    return [(c["subject"], c["reason"], *shape(c["consequences"])) for c in causes]


def lame(name="s1", reason="EngineDown", **more):
    return subdomain(name, ("Serving", "Down"), alone=True, wait=waiting(reason), **more)


def test_nothing_is_said_of_a_healthy_topology():
    assert report(subdomain(), clusters=[cluster("c2")])["causes"] == []


def test_a_silent_cluster_holds_the_subdomains_that_it_upsets_and_no_others():
    apart = {"clusters": ("hub", "c2")}
    found = report(
        lame("s1", "AgentSilent", **apart),
        lame("s2"),
        subdomain("s3", wait=waiting("InvalidSpec"), **apart),
        clusters=[cluster("c2", silent=True)],
        releases=[release(waiting("Replicating", "waiting until everything is ready again; s1: why"))],
    )["causes"]
    assert shape(found) == [
        ("cluster/c2", "AgentSilent", ("s1", "AgentSilent", ("s1", "Alone"), ("release/r", "Replicating"))),
        ("s2", "EngineDown", ("s2", "Alone")),
        ("s3", "InvalidSpec"),
    ]
    assert (found[0]["cluster"], found[0]["runbook"]) == ("c2", "docs/runbooks.md#agentsilent")


def test_the_hubs_agent_is_one_cause():
    wait = waiting("AgentSilent", "the agent of hub is not connected")
    found = report(*(subdomain(name, ("Unknown", "Unknown"), wait=wait) for name in "ab"))["causes"]
    assert shape(found) == [("cluster/hub", "AgentSilent", ("a", "AgentSilent"), ("b", "AgentSilent"))]


def test_a_node_that_is_down_is_the_root_unless_a_release_took_it_down():
    nodes = [{"name": "n2", "ready": False, "message": "", "since": EARLIER, "cordoned": False}]
    upset = "s1", "EngineDown", ("s1", "Alone")
    assert shape(report(lame(), nodes=nodes)["causes"]) == [("node/n2", "NodeNotReady", upset)]
    running = release(waiting("Upgrading"), "Succeeded", "InProgress")
    assert shape(report(lame(), nodes=nodes, releases=[running])["causes"]) == [
        ("release/r", "Upgrading", upset)
    ]


def test_a_node_that_the_agent_finds_silent_is_the_root_until_kubernetes_knows_more():
    silent, upset = [{"name": "n2", "pods": ["router-1"]}], ("s1", "EngineDown", ("s1", "Alone"))
    assert shape(report(subdomain(), silent_nodes=silent)["causes"]) == [("node/n2", "NodeSilent")]
    assert shape(report(lame(), silent_nodes=silent)["causes"]) == [("node/n2", "NodeSilent", upset)]
    nodes = [{"name": "n2", "ready": False, "message": "", "since": EARLIER, "cordoned": False}]
    found = report(lame(), nodes=nodes, silent_nodes=silent)["causes"]
    assert shape(found) == [("node/n2", "NodeNotReady", upset)]


def test_silent_masters_come_first_and_then_the_worst():
    stalled = subdomain("s2", wait=waiting("ChoiceNeeded", deadline=EARLIER))
    found = report(subdomain(wait=waiting("Switching")), stalled, masters="silent")["causes"]
    assert [(each["subject"], each["severity"]) for each in found] == [
        ("masters", "failure"),
        ("s2", "failure"),
        ("s1", "progress"),
    ]


def test_many_with_one_reason_are_one_cause():
    (found,) = report(*(subdomain(f"s{n}", wait=waiting("Queued")) for n in range(50)))["causes"]
    assert (found["subject"], len(found["consequences"])) == ("50 sub-domains", 50)


def test_a_pause_is_no_failure_and_hides_none():
    paused = {"conditions": [condition("Paused", True)], "alone": True}
    wait = waiting("Paused", command="underway resume s1", deadline=EARLIER)
    found = report(subdomain(wait=wait, **paused))["causes"]
    assert [(each["reason"], each["severity"], each["next"]) for each in found] == [
        ("Alone", "warning", "underway why s1"),
        ("Paused", "held", "underway resume s1"),
    ]


def test_a_topology_speaks_only_where_nothing_else_explains_it():
    unready = {"ready": False, "stalled": True, "message": "s9: it was refused"}
    assert shape(report(**unready)["causes"]) == [("topology", "NotReady")]
    assert [each["subject"] for each in report(lame(), **unready)["causes"]] == ["s1"]


def test_every_runbook_that_is_named_exists():
    places = {f"docs/{each.manual}".partition("#") for each in REASONS.values() if each.manual}
    assert [anchor for page, _, anchor in places if anchor not in anchors(ROOT / page)] == []


def test_an_agent_that_a_release_took_down_is_its_consequence():
    silence = waiting("AgentSilent", "the agent of hub is not connected")
    (found,) = report(subdomain(), releases=[release(silence, "InProgress")])["causes"]
    assert shape([found]) == [("release/r", "AgentSilent", ("cluster/hub", "AgentSilent"))]
    assert found["next"].endswith("component=agent")


CORDONED = [{"name": "n2", "ready": True, "message": "", "since": EARLIER, "cordoned": True}]


@pytest.mark.parametrize("reason", ["ChoiceNeeded", "ActiveDown", "EngineDown"])
def test_an_outage_is_not_blamed_on_the_cordoned_node_of_a_sound_standby(reason):
    wait = waiting(reason, command="underway failover s1", deadline=EARLIER)
    first, _ = report(subdomain(states=("Down", "InSync"), wait=wait), nodes=CORDONED)["causes"]
    assert (first["subject"], first["next"]) == ("s1", "underway failover s1")


def test_a_failure_under_what_is_only_under_way_shows_its_own_remedy():
    wait = waiting("EngineDown", command="kubectl logs statefulset/s1-e2", deadline=EARLIER)
    found = report(subdomain(states=("Serving", "Down"), wait=wait), nodes=CORDONED)
    assert shape(found["causes"]) == [("node/n2", "Cordoned", ("s1", "EngineDown"))]
    assert "next: kubectl logs statefulset/s1-e2" in render(found)
    assert answer(found, find_subject(found, "s1"))["next"] == wait["next"]


@pytest.mark.parametrize(
    ("reason", "message", "meant"),
    [
        ("NodeNotReady", "n1 in west is not Ready", "west"),
        ("ForeignPlan", "west: Plan a/b is running", "west"),
        ("Packaged", "waiting for the packaged components of west: Job", "west"),
        ("Upgrading", "upgrading the OS of n1 in west: its Job is running", "west"),
        ("Upgrading", "upgrading the OS of west in western: its Job is running", None),
        ("StepFailed", "no answer in west", None),
    ],
)
def test_a_releases_next_command_is_for_the_cluster_that_it_is_about(reason, message, meant):
    running = release(waiting(reason, message, "kubectl get nodes"), "Pending", place="west")
    assert [each["cluster"] for each in report(releases=[running])["causes"]] == [meant]


def test_a_call_that_fails_in_a_member_is_looked_up_there():
    wait = waiting("StepFailed", "in west: refused", "kubectl logs deployment/underway-agent")
    assert report(subdomain(clusters=("hub", "west"), wait=wait))["causes"][0]["cluster"] == "west"


def test_a_load_past_its_deadline_has_failed():
    loading = {"name": "tax", "observedGeneration": 0, "state": "Loading", "message": "loading"}
    wait = waiting("DatasetLoading", "tax-operator: loading", deadline=EARLIER)
    assert report(subdomain(datasets=[loading], wait=wait))["causes"][0]["severity"] == "failure"
