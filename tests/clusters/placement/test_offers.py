"""What an agent offers, from objects as the API server writes them."""

import msgspec
import pytest

from underway.clusters.link.messages import NodeOffer
from underway.clusters.placement.offers import Pod, offer_of
from underway.clusters.placement.pods import Workload, amounts, pod_requests
from underway.core.kube import Claim, Node


def container(cpu, **fields):
    return {"name": "c", "resources": {"requests": {"cpu": cpu}}} | fields


def sidecar(cpu):
    return container(cpu, restartPolicy="Always")


def made(kind, name="x", metadata=None, **parts):
    return msgspec.convert({"metadata": {"name": name} | (metadata or {})} | parts, kind)


@pytest.mark.parametrize(
    ("text", "number"),
    {
        "250m": 0.25,
        "1500u": 0.0015,
        "5n": 5e-9,
        "+.5": 0.5,
        "2k": 2e3,
        "1.5Ki": 1536,
        "12e6": 12e6,
        "1E3": 1e3,
        "1e-3": 1e-3,
        "1E": 1e18,
        "1Ei": 2**60,
    }.items(),
)
def test_quantities(text, number):
    assert amounts({"x": text}) == {"x": number}


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container("100m"), container("200m"), {}]}, 0.3),
        ({"containers": [container("1")], "initContainers": [container("3"), container("2")]}, 3),
        ({"containers": [container("2")], "initContainers": [sidecar("1")]}, 3),
        ({"containers": [container("1")], "initContainers": [sidecar("1"), container("3")]}, 4),
        ({"containers": [container("1")], "initContainers": [container("3"), sidecar("1")]}, 3),
        ({"containers": [container("1")], "overhead": {"cpu": "250m"}}, 1.25),
        ({"containers": [container("1")], "resources": {"requests": {"cpu": "2"}}}, 2),
    ],
)
def test_a_pods_requests(spec, cpu):
    assert pod_requests(msgspec.convert(spec, Workload)) == {"cpu": cpu, "pods": 1}


async def test_an_offer():
    def status(ready):
        return {
            "allocatable": {"cpu": "4", "pods": "110"},
            "conditions": [{"type": "Ready", "status": ready}],
        }

    def pod(node, phase, cpu="1"):
        return made(Pod, spec={"nodeName": node, "containers": [container(cpu)]}, status={"phase": phase})

    taints = [
        {"key": "db", "value": "1", "effect": effect}
        for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")
    ]
    nodes = [
        made(Node, "a", {"labels": {"rack": "1"}}, spec={"taints": taints}, status=status("True")),
        made(Node, "b", spec={"unschedulable": True}, status=status("True")),
        made(Node, "c", status=status("Unknown")),
        made(Node, "d"),
    ]
    pods = [pod("a", phase) for phase in ("Running", "Pending", "Succeeded", "Failed")]
    claims = [
        made(Claim, "s1-e1", status={"phase": "Bound"}),
        made(Claim, "s1-e2", status={"phase": "Pending"}),
        made(Claim, "s1-e3", {"deletionTimestamp": "2030-01-01T00:00:00Z"}, status={"phase": "Bound"}),
    ]
    offer = await offer_of(nodes, [*pods, pod("", "Pending"), pod("b", "Running", "9")], claims)
    assert offer.nodes[0] == NodeOffer(
        name="a",
        labels={"rack": "1"},
        free={"cpu": 2, "pods": 108},
        taints=("db=1:NoExecute", "db=1:NoSchedule"),
    )
    assert offer.nodes[1].free == {"cpu": 0, "pods": 109}
    assert [each.closed for each in offer.nodes] == ["", "cordoned", "not ready", "not ready"]
    assert offer.volumes == ("s1-e1",)
