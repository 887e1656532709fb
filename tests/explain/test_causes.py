"""One cause with its consequences under it, and not ten symptoms."""

from tests.explain.reports import EARLIER, cluster, condition, release, report, subdomain, waiting
from tests.manual.test_links import ROOT, anchors
from underway.cli.explaining.runbooks import RUNBOOKS


def shape(causes):
    return [(c["subject"], c["reason"], *shape(c["consequences"])) for c in causes]


def lame(name="s1", reason="EngineDown", **more):
    return subdomain(name, ("Serving", "Down"), alone=True, wait=waiting(reason), **more)


def test_nothing_is_said_of_a_healthy_topology_or_of_a_chosen_single_engine():
    assert report(subdomain(), subdomain("s2", ("Serving",)), clusters=[cluster("c2")])["causes"] == []


def test_a_silent_cluster_holds_the_subdomains_that_it_upsets_and_no_others():
    apart = {"clusters": ("hub", "c2")}
    found = report(
        lame("s1", "AgentSilent", **apart),
        lame("s2"),
        subdomain("s3", wait=waiting("InvalidSpec"), **apart),
        clusters=[cluster("c2", silent=True)],
        releases=[release(waiting("Replicating", "waiting until all is ready again; s1: why"))],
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
    places = {each.partition("#") for each in RUNBOOKS.values()}
    assert [anchor for page, _, anchor in places if anchor not in anchors(ROOT / page)] == []


def test_an_agent_that_a_release_took_down_is_its_consequence():
    silence = waiting("AgentSilent", "the agent of hub is not connected")
    (found,) = report(subdomain(), releases=[release(silence, "InProgress")])["causes"]
    assert shape([found]) == [("release/r", "AgentSilent", ("cluster/hub", "AgentSilent"))]
    assert found["next"].endswith("component=agent")
