"""What is refused before anything is touched, what a node is given, and the window."""

import dataclasses
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from tests.releases.operator.world import TARGET, World
from underway.api import Permit, ReleaseSpec, ReleaseStatus, Window
from underway.api.release import KubernetesUpgrader, Upgrader
from underway.clusters.link.upgrades import NodesReport, Outcome
from underway.releases.operator.checks import Survey, cluster_objections, spec_objection
from underway.releases.operator.gates import next_opening
from underway.releases.operator.tenants import why_needed
from underway.releases.operator.work import node_work


def objections(places=(), problem="", chart="Pending", **node):
    world = World(places=places, clusters=["hub"])
    nodes = tuple(replace(each, **node) for each in world.surveys()["hub"].nodes.nodes)
    survey = Survey(NodesReport(nodes=nodes, problem=problem), {"base": Outcome(chart, "it is at 3")})
    return list(cluster_objections(world.release, TARGET, "hub", survey, world.tenants()))


CURRENT = {"kubelet": TARGET.kubernetes, "os_image": TARGET.os_image}
CLUSTERS = {
    "the next minor": ({"kubelet": "v1.33.4+rke2r1"}, None),
    "a downgrade": ({"kubelet": "v1.36.0+rke2r1"}, "n1 in hub: "),
    "a skipped minor": ({"kubelet": "v1.32.0+rke2r1"}, "n1 in hub: "),
    "an earlier OS": (CURRENT | {"os_image": "registry.test/os:3"}, "n1 in hub: "),
    "at the version, spelled as a tag": (
        CURRENT | {"kubelet": "1.34.3-rke2r1", "problem": "no controller"},
        None,
    ),
    "a cordon": ({"cordoned": True}, None),
    "a cordon over an engine": ({"cordoned": True, "places": [("hub", "n1")]}, "n1 in hub is cordoned"),
    "which is not drained": ({"cordoned": True, "places": [("hub", "n3")]}, None),
    "no controller": ({"problem": "no controller"}, "hub: no controller"),
    "none is needed": (CURRENT | {"problem": "no controller"}, None),
    "a chart": (CURRENT | {"chart": "Failed"}, "base in hub: it is at 3"),
    "a pair on one node": (
        CURRENT | {"os_image": None, "places": [("hub", "n1")] * 2},
        "s1-e1 and s1-e2 share n1",
    ),
}


@pytest.mark.parametrize(("given", "expected"), CLUSTERS.values(), ids=CLUSTERS)
def test_a_cluster(given, expected):
    found = objections(**given)
    assert found[0].startswith(expected) if expected else not found


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"version": "1.10"}, None),
        ({"version": "1.9"}, None),
        ({"version": "1.8"}, "1.8 is earlier than 1.9"),
        ({"clusters": ("c3",)}, "there is no cluster c3; there are c2, hub"),
        ({"window": Window(start_time="01:00", end_time="02:00", time_zone="Berlin")}, "no zone 'Berlin'"),
        ({"window": Window(start_time="01:00", end_time="02:00", time_zone="../x")}, "no zone"),
    ],
)
def test_a_spec(spec, expected):
    release = World().release
    release = replace(release, spec=replace(release.spec, **spec), status=ReleaseStatus(version="1.9"))
    found = spec_objection(release, {"hub", "c2"})
    assert expected in found if expected else found is None


@pytest.mark.parametrize(
    ("spec", "phase", "image"),
    [
        ({}, "os", "registry.test/os:2"),
        ({"os": Upgrader(image="localhost:5000/mine")}, "os", "localhost:5000/mine:2"),
        ({}, "kubernetes", "rancher/rke2-upgrade:v1.34.3-rke2r1"),
        (
            {"kubernetes": KubernetesUpgrader(distribution="k3s")},
            "kubernetes",
            "rancher/k3s-upgrade:v1.34.3-rke2r1",
        ),
        ({"kubernetes": KubernetesUpgrader(image="mine:7")}, "kubernetes", "mine:7"),
        ({"kubernetes": KubernetesUpgrader(image="mine@sha256:00")}, "kubernetes", "mine@sha256:00"),
    ],
)
def test_the_upgrade_image(spec, phase, image):
    assert node_work(ReleaseSpec(version="2", **spec), TARGET, phase).image == image


@pytest.mark.parametrize(
    "change",
    [
        {"phase": "Joining"},
        {"phase": "FailingOver"},
        {"handover": "s1-e2"},
        {"permit": Permit(engine="s1-e2", stage="Requested")},
        {"members": ("s1-e1", "s1-e2", "s1-e3")},
    ],
)
def test_no_node_goes_down_while_any_record_is_changing(change):
    (tenant,) = World().tenants()
    assert why_needed([tenant], "hub", "n3") is None
    assert why_needed([dataclasses.replace(tenant, record=replace(tenant.record, **change))], "hub", "n3")


NIGHT = Window(days=("Sat",), start_time="22:00", end_time="04:00", time_zone="Europe/Berlin")


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        (NIGHT, "2027-01-09T20:59", "2027-01-09T21:00"),
        (NIGHT, "2027-01-09T21:00", None),
        (NIGHT, "2027-01-10T02:59", None),
        (NIGHT, "2027-01-10T03:00", "2027-01-16T21:00"),
        (NIGHT, "2027-03-28T01:59", None),
        (NIGHT, "2027-03-28T02:00", "2027-04-03T20:00"),
        (Window(start_time="00:00", end_time="00:00"), "2027-01-09T23:59", None),
        (Window(days=("Mon",), start_time="01:00", end_time="02:00"), "2027-01-04T02:00", "2027-01-11T01:00"),
    ],
)
def test_the_window(window, now, opens):
    def date(text):
        return text and datetime.fromisoformat(text).replace(tzinfo=UTC)

    assert next_opening(window, date(now)) == date(opens)
