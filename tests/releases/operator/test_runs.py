"""Whole runs, as the release-operator decides them. The world asserts the rules at each call."""

import random

import pytest
from msgspec.structs import replace

from tests.releases.operator.world import TARGET, World
from underway.api import Window, names
from underway.clusters.link.upgrades import MarkNode, Outcome, UpgradeChart
from underway.releases.operator.checks import cluster_objections
from underway.releases.operator.findings import findings_of


def nodes_of(cluster, *workers):
    return [(cluster, node, phase) for phase in ("os", "kubernetes") for node in ("n3", *workers)]


WHOLE_RUN = [
    *nodes_of("c2", "n1", "n2"),
    ("c2", "base"),
    *nodes_of("hub", "n1", "n2"),
    ("hub", "base"),
    *((cluster, chart) for cluster in ("hub", "c2") for chart in ("underway", "shop")),
]


def conditions(world):
    return {each.type: each.reason for each in findings_of(world.run, None, False)}


def upgrading(world, place=("c2", "n2")):
    world.until(lambda: world.marked() == {place: "Upgrading"})
    assert world.marked() == {place: "Upgrading"}
    return world


def test_it_goes_in_order_with_one_switchover_and_leaves_nothing():
    world = World()
    world.until()
    assert (world.run.outcome, world.done, world.switchovers) == ("Applied", WHOLE_RUN, 1)
    assert not world.marked()
    assert not world.plans
    assert set(conditions(world).values()) == {"Succeeded", "NotStalled"}
    assert ["topology" in world.values[cluster, "underway"] for cluster in ("hub", "c2")] == [True, False]


def test_a_pair_in_one_cluster_switches_once_in_each_phase():
    world = World(places=[("hub", "n1"), ("hub", "n2")], clusters=["hub"])
    world.until()
    assert (world.run.outcome, world.switchovers) == ("Applied", 2)


def test_it_needs_no_subdomain_and_no_kubernetes():
    world = World(places=(), clusters=["hub"], target=replace(TARGET, kubernetes=None, charts=()))
    world.until()
    assert world.done == [("hub", node, "os") for node in ("n3", "n1", "n2")]
    said = conditions(world)
    assert (said["KubernetesUpgraded"], said["HelmChartsUpgraded"]) == ("Skipped", "Skipped")


@pytest.mark.parametrize("seed", range(30))
def test_deaths_silences_and_pauses_repeat_nothing_and_skip_nothing(seed):
    world, chance = World(), random.Random(seed)
    for _ in range(20_000):
        if world.run.outcome:
            break
        roll = chance.random()
        if roll < 0.6:
            world.step(dies=chance.choice([None, None, "before", "after"]))
        elif roll < 0.8:
            world.let_engines_act()
        elif roll < 0.9:
            world.let_controllers_act()
        elif roll < 0.95:
            world.connected = {each for each in ("hub", "c2") if chance.random() < 0.8}
        else:
            world.edit(paused=chance.random() < 0.3)
    assert (world.run.outcome, world.done) == ("Applied", WHOLE_RUN)
    assert not world.marked()


def test_the_next_node_waits_for_replication_and_not_for_a_timer():
    world = upgrading(World())
    world.until(lambda: not world.marked(), engines=False)
    world.permit, world.behind = None, True
    for _ in range(2):
        assert world.until(engines=False).reason == "Replicating"
        world.pass_time(hours=1)
    assert len(world.done) == 3
    world.until()
    assert world.done == WHOLE_RUN


def test_when_the_window_closes_the_node_finishes_and_no_other_starts():
    world = upgrading(World(window=Window(start_time="11:00", end_time="13:00")))
    world.pass_time(hours=2)
    assert "Tue 05 Jan at 11:00" in world.until().message
    assert (world.done, world.marked()) == (WHOLE_RUN[:3], {})
    world.pass_time(hours=21)
    world.until()
    assert world.done == WHOLE_RUN


def test_a_pause_gives_back_a_node_that_has_not_been_admitted():
    world = World()
    world.until(lambda: ("c2", "n2") in world.marked())
    world.edit(paused=True)
    assert world.until().reason == "Paused"
    assert (world.done, world.marked()) == (WHOLE_RUN[:2], {})


def test_a_failed_node_is_named_and_given_back_and_a_retry_goes_on_from_it():
    world = World()
    world.broken = {("c2", "n2")}
    assert world.until().message == "n2 in c2: its Job has failed"
    assert (world.run.failure.log, world.marked(), world.done) == ("no space left", {}, WHOLE_RUN[:2])
    assert (conditions(world)["OSUpgraded"], conditions(world)["Applied"]) == ("Failed", "Failed")
    world.annotate(names.RETRY_ANNOTATION, "1")
    assert world.until().reason == "Failed"
    world.broken = set()
    world.annotate(names.RETRY_ANNOTATION, "2")
    world.until()
    assert world.done == WHOLE_RUN


ENDINGS = {
    "an abort": lambda world: world.annotate(names.ABORT_ANNOTATION, "2"),
    "another version": lambda world: world.edit(version="3"),
    "other clusters": lambda world: world.edit(clusters=("hub",)),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_a_run_ends_only_between_nodes(end):
    world = upgrading(World())
    end(world)
    assert world.until(controllers=False).reason == "Upgrading"
    world.until()
    assert (world.run.outcome, world.done, world.marked()) == ("Aborted", WHOLE_RUN[:3], {})
    assert not world.plans


def test_a_foreign_plan_at_work_holds_up_the_next_node_and_takes_back_a_marked_one():
    world = World()
    world.until(lambda: ("c2", "n2") in world.marked())
    world.busy = "theirs is at work on n1"
    assert world.until().reason == "ForeignPlan"
    assert (world.done, world.marked()) == (WHOLE_RUN[:2], {})


def test_a_failed_chart_stops_those_after_it_until_a_retry():
    world = World()
    world.broken = {("hub", "base")}
    assert world.until().reason == "Failed"
    assert world.done == WHOLE_RUN[:-5]
    world.broken = set()
    world.annotate(names.RETRY_ANNOTATION, "1")
    world.until()
    assert world.done == WHOLE_RUN


def test_a_node_whose_engine_never_gets_the_permit_fails_and_is_given_back():
    world = World()
    assert "s1-e2 is waiting for its turn to stop" in world.until(engines=False).message
    world.pass_time(minutes=11)
    assert "not clear within 10 minutes" in world.until(engines=False).message
    assert not world.marked()


def test_packaged_components_hold_up_the_charts_and_have_a_deadline():
    world = World()
    world.packaged = Outcome("InProgress", "coredns is not available")
    assert world.until().reason == "Packaged"
    world.pass_time(minutes=16)
    assert world.until().message == "the packaged components in c2: coredns is not available"
    assert world.done == WHOLE_RUN[:6]


def test_a_node_that_is_down_holds_up_every_other():
    world = World()
    world.nodes["c2", "n1"] = replace(world.nodes["c2", "n1"], ready=False)
    assert (world.until().reason, world.done) == ("NodeNotReady", [])


def test_a_cluster_that_is_forgotten_is_passed_over():
    world = World(places=())
    world.connected = {"hub"}
    assert world.until().reason == "AgentSilent"
    world.clusters = {"hub"}
    world.until()
    assert (world.run.outcome, {each[0] for each in world.done}) == ("Applied", {"hub"})


def test_without_its_manifest_it_finishes_the_node_and_can_be_aborted():
    world = upgrading(World())
    world.target = None
    assert (world.until().reason, world.done) == ("ManifestLost", WHOLE_RUN[:3])
    world.annotate(names.ABORT_ANNOTATION, "2")
    world.until()
    assert world.run.outcome == "Aborted"


def change(world, place, **changes):
    world.nodes[place] = replace(world.nodes[place], **changes)


@pytest.mark.parametrize("kubelet", ["v1.35.1", "v1.31.0"])
def test_a_node_whose_version_has_changed_since_the_checks_is_left_alone(kubelet):
    world = World()
    change(world, ("c2", "n3"), kubelet=kubelet)
    assert f"n3 in c2: Kubernetes {kubelet} to" in world.until().message
    assert not world.done


def test_a_marked_node_is_given_back_when_another_goes_down():
    world = World()
    world.until(lambda: ("c2", "n2") in world.marked())
    change(world, ("c2", "n1"), ready=False)
    assert (world.until().reason, world.done, world.marked()) == ("NodeNotReady", WHOLE_RUN[:2], {})


def test_no_node_is_admitted_while_a_subdomain_has_no_writer():
    world = World()
    world.until(lambda: ("c2", "n2") in world.marked())
    world.has_writer = False
    assert "s1 has no writer" in world.until().message
    assert world.done == WHOLE_RUN[:2]


def test_an_abort_after_a_retry_still_cleans_up():
    world = World()
    world.broken = {("c2", "n3")}
    world.until(lambda: world.run.failure)
    world.connected = {"hub"}
    world.annotate(names.RETRY_ANNOTATION, "1")
    world.until()
    world.annotate(names.ABORT_ANNOTATION, "2")
    assert world.until().reason == "AgentSilent"
    world.connected = {"hub", "c2"}
    world.until()
    assert (world.run.outcome, world.marked(), world.plans) == ("Aborted", {}, set())


def test_an_agent_that_refuses_is_quoted_and_holds_up_no_abort_before_the_first_node():
    world = World()
    world.refusal = "set releases.enabled"
    assert world.until().message == "c2: set releases.enabled"
    world.annotate(names.ABORT_ANNOTATION, "2")
    world.until()
    assert world.run.outcome == "Aborted"


@pytest.mark.parametrize(("call", "subject"), [(MarkNode, "n3"), (UpgradeChart, "base")])
def test_a_call_that_is_always_refused_becomes_a_failure_which_can_be_aborted(call, subject):
    world = World()
    world.denied = {call}
    assert "a policy denies it" in world.until().message
    world.pass_time(hours=1)
    assert (world.until().reason, world.run.failure.subject) == ("Failed", subject)
    world.annotate(names.ABORT_ANNOTATION, "2")
    world.until()
    assert world.run.outcome == "Aborted"


def test_a_node_that_joins_in_the_second_phase_gets_its_os_first():
    world = World()
    world.until(lambda: ("c2", "n3", "kubernetes") in world.done)
    world.nodes["c2", "n4"] = replace(world.nodes["hub", "n1"], name="n4")
    world.until()
    assert [each[2] for each in world.done if each[1] == "n4"] == ["os", "kubernetes"]
    assert world.run.outcome == "Applied"


def test_it_is_not_applied_until_the_topology_is_ready():
    world = World()
    world.until(lambda: len(world.done) == len(WHOLE_RUN))
    world.unapplied = "s2 is new"
    assert "s2 is new" in world.until().message


def test_an_abort_ends_a_job_that_is_between_tries_and_a_pause_does_not():
    world = upgrading(World())
    world.nodes["c2", "n2"] = replace(world.nodes["c2", "n2"], between_tries=True)
    world.edit(paused=True)
    assert world.until(controllers=False).reason == "Upgrading"
    world.annotate(names.ABORT_ANNOTATION, "2")
    world.until(controllers=False)
    assert (world.run.outcome, world.marked(), world.plans) == ("Aborted", {}, set())


@pytest.mark.parametrize("steps", [1, 6])
def test_nothing_is_begun_in_a_cluster_that_is_leaving_and_it_is_passed_over_once_gone(steps):
    world = World()
    world.until(lambda: len(world.done) == steps and (steps == 6 or "Marked" in world.marked().values()))
    world.departing = {"c2"}
    wait = world.until()
    assert (len(world.done), world.marked()) == (steps, {})
    assert wait.reason == "Departing"
    world.clusters.remove("c2")
    world.until()
    assert world.run.outcome == "Applied"


def test_values_that_would_stop_a_subdomain_are_not_applied():
    def target(*subdomains):
        values = {"topology": {"subdomains": [{"name": each} for each in subdomains]}}
        return replace(TARGET, charts=(replace(TARGET.charts[1], values=values),))

    world = World(target=target("s2"))
    (objection,) = cluster_objections(
        world.release, world.target, "hub", world.surveys()["hub"], world.tenants()
    )
    assert "would stop s1" in objection
    assert world.until().message == objection
    assert not world.values
    world.target = target("s1", "s2")
    world.until()
    assert world.run.outcome == "Applied"
