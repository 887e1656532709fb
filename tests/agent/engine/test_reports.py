"""What the agent tells the masters of a pod that waiting does not help, or that runs where it should not."""

import dataclasses
import json

import msgspec
import pytest

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.placement import CONSTRAINTS_ANNOTATION, Placement
from underway.agent.engine.impl.reports import report_of
from underway.api import Engine, Object
from underway.core import LoopClock
from underway.core.kube import Pod, SlimNode
from underway.drivers import all_drivers

NAME = "s1-e1"
IN_THE_POOL = {CONSTRAINTS_ANNOTATION: json.dumps([{"words": ["pool", "IS", "data"]}])}
ENGINE = msgspec.convert(
    {
        "metadata": {"name": NAME, "generation": 1, "annotations": IN_THE_POOL},
        "spec": {"subdomain": "s1", "driver": "valkey", "image": "valkey:9"},
        "status": {"observedGeneration": 1, "phase": "WaitingForPods", "node": "n1"},
    },
    Engine,
)
NO_WAY_TO_THE_VOLUME = "0/2 nodes are available: 2 node(s) didn't match PersistentVolume's node affinity."


def reported(pool, **pod):
    """`pool` is the label of the engine's last node, or None if that node has been deleted."""
    drivers = all_drivers()
    made = children.stateful_sets(ENGINE, drivers["valkey"], Placement(()))[NAME]
    metadata = made["spec"]["template"]["metadata"] | {"name": children.pod_name(NAME)}
    known = {
        "stateful_sets": {NAME: msgspec.convert(made, Object)},
        "pods": {metadata["name"]: msgspec.convert({"metadata": metadata} | pod, Pod)},
        "drivers": drivers,
        "clock": LoopClock(),
    }
    deps = Dependencies(**{each.name: {} for each in dataclasses.fields(Dependencies)} | known)
    nodes = (
        {"n1": msgspec.convert({"metadata": {"name": "n1", "labels": {"pool": pool}}}, SlimNode)}
        if pool
        else {}
    )
    return report_of(ENGINE, None, deps, nodes)


def unscheduled(message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


def waiting(reason):
    return {"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}


@pytest.mark.parametrize(
    ("pool", "status", "stuck"),
    [
        pytest.param("data", waiting("ImagePullBackOff"), "Image", id="a bad tag"),
        pytest.param("data", waiting("ContainerCreating"), "", id="a slow start"),
        pytest.param(None, unscheduled(NO_WAY_TO_THE_VOLUME), "VolumeLost", id="a deleted node"),
        pytest.param("data", unscheduled(NO_WAY_TO_THE_VOLUME), "", id="a node that may come back"),
        pytest.param(None, unscheduled("2 Insufficient cpu."), "", id="a volume that any node can mount"),
    ],
)
def test_a_pod_is_stuck_only_where_waiting_does_not_help(pool, status, stuck):
    assert reported(pool, status=status).stuck == stuck


def test_a_node_whose_label_has_drifted_is_an_ailment():
    assert reported("data", spec={"nodeName": "n1"}).ailments == ()
    assert "its node n1 fails [pool, IS, data]" in " ".join(reported("web", spec={"nodeName": "n1"}).ailments)
