"""The queue honours `pod` and `perCluster`, and has an autoscaler see what fits nowhere."""

import asyncio

import pytest

from tests.clusters.placement.offer_source import (
    Clusters,
    advice,
    asking,
    demand,
    first_advice,
    home,
    node,
    running,
    settings,
)
from tests.virtual_time import in_virtual_time
from underway.api import HOSTNAME_LABEL, NodeRule


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return {"affinity": {"nodeAffinity": required}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


def sidecar(cpu, **fields):
    return {"sidecars": [{"name": "s", "image": "s", "resources": {"requests": {"cpu": cpu}}, **fields}]}


@pytest.mark.parametrize(
    ("pod", "fits"),
    [
        ({"nodeSelector": {"cores": "8"}}, True),
        ({"nodeSelector": {"cores": "4"}}, False),
        (requiring(term("cores", "In", "4", "8")), True),
        (requiring(term("cores", "NotIn", "8")), False),
        (requiring(term("gpu", "NotIn", "a")), True),
        (requiring(term("gpu", "Exists")), False),
        (requiring(term("gpu", "DoesNotExist")), True),
        (requiring(term("cores", "Gt", "7")), True),
        (requiring(term("cores", "Lt", "8")), False),
        (requiring(term("gpu", "Exists"), term("cores", "Exists")), True),
        (requiring(term("cores", "Exists") | term("metadata.name", "In", "b", kind="matchFields")), False),
        (requiring({}), False),
        (sidecar(0.5), True),
        (sidecar("1500m"), False),
        (sidecar(2, restartPolicy="Always"), False),
    ],
)
@in_virtual_time
async def test_a_pod_fits_by_the_schedulers_rules(pod, fits):
    offered = node("a", cpu=2)
    offered.labels["cores"] = "8"
    said = await first_advice(Clusters(hub=[offered]), demand(settings(pod=pod, resources=asking(cpu="1"))))
    assert bool(said.home) == fits, said.refusal


@pytest.mark.parametrize(
    ("east", "cluster"),
    [
        ({}, None),
        ({"pod": {"tolerations": [{"key": "db", "operator": "Exists"}]}}, None),
        ({"pod": {"tolerations": [{"operator": "Exists"}]}, "resources": asking(cpu="1")}, "east"),
    ],
)
@in_virtual_time
async def test_each_cluster_is_judged_by_its_own_settings(east, cluster):
    clusters = Clusters(
        **{name: [node("a", cpu=2, taints=("db=yes:NoSchedule",))] for name in ("hub", "east")}
    )
    said = await first_advice(
        clusters, demand(settings(resources=asking(cpu="4"), perCluster={"east": east}))
    )
    assert (said.home and said.home.cluster) == cluster


def test_a_clusters_maps_are_merged_and_its_lists_replace():
    own = {"labels": {"a": "1"}, "tolerations": [{"key": "a"}]}
    there = {"storage": {"className": "gp3"}, "pod": {"labels": {"b": "2"}, "tolerations": []}}
    given = settings(storage={"size": "5Gi", "className": "ssd"}, pod=own, perCluster={"east": there})
    east = given.in_cluster("east")
    assert (east.storage.size, east.storage.class_name) == ("5Gi", "gp3")
    assert (east.pod.labels, east.pod.tolerations) == ({"a": "1", "b": "2"}, ())
    assert given.in_cluster("hub") == given


@in_virtual_time
async def test_a_placeholder_stands_where_a_new_node_would_help_and_goes_once_it_has():
    clusters = Clusters(hub=[node("a")], east=[node("b", cpu=0)], west=[node("c")])
    wanted = settings(["@cluster", "UNLIKE", "west"], ["@hostname", "UNIQUE"], resources=asking(cpu="1"))
    async with running(clusters) as queue:
        assert (await advice(queue, demand(wanted, "hub/a"))).refusal
        await asyncio.sleep(1)
        assert {name: list(each) for name, each in clusters.unplaced.items()} == {
            "hub": ["s1-e2"],
            "east": ["s1-e2"],
            "west": [],
        }
        assert (
            NodeRule(key=HOSTNAME_LABEL, operator="NotIn", values=("a",))
            in clusters.unplaced["hub"]["s1-e2"].nodes
        )

        # The new node is just large enough for the placeholder.
        clusters.nodes["east"].append(node("new", cpu=0))
        clusters.held["east"] = {"s1-e2": "new"}
        assert (await home(queue, demand(wanted, "hub/a"))).cluster == "east"
        await asyncio.sleep(1)
        assert not any(clusters.unplaced.values())
        asked = len(clusters.asked)
        await asyncio.sleep(60)
        assert len(clusters.asked) == asked


@in_virtual_time
async def test_a_placeholder_goes_with_its_sub_domain():
    clusters = Clusters(hub=[node("a", cpu=0)])
    async with running(clusters) as queue:
        await advice(queue, demand(settings()))
        await asyncio.sleep(30)
        assert list(clusters.unplaced["hub"]) == ["s1-e1"]
        queue.want("s1", None)
        await asyncio.sleep(1)
        assert clusters.unplaced["hub"] == {}
