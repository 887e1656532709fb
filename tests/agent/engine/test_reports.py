"""What the agent tells the masters of a pod that waiting does not help, or that runs where it should not."""

import dataclasses
import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.placement import CONSTRAINTS_ANNOTATION, Placement
from underway.agent.engine.impl.pod_states import not_running, run_of
from underway.agent.engine.impl.reports import report_of
from underway.api import Engine, Object, timestamp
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


def reported(pool, node=None, **pod):
    """`pool` is the label of the engine's last node, or None if that node has been deleted."""
    drivers = all_drivers()
    made = children.stateful_sets(ENGINE, drivers["valkey"], Placement(()), children.Local())[NAME]
    metadata = made["spec"]["template"]["metadata"] | {"name": children.pod_name(NAME)}
    known = {
        "stateful_sets": {NAME: msgspec.convert(made, Object)},
        "pods": {metadata["name"]: msgspec.convert({"metadata": metadata} | pod, Pod)},
        "drivers": drivers,
        "clock": LoopClock(),
    }
    deps = Dependencies(**{each.name: {} for each in dataclasses.fields(Dependencies)} | known)
    nodes = (
        {
            "n1": msgspec.convert(
                {"metadata": {"name": "n1", "labels": {"pool": pool}}} | (node or {}), SlimNode
            )
        }
        if pool
        else {}
    )
    return report_of(ENGINE, None, deps, nodes)


def unscheduled(message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


def waiting(reason):
    return {"containerStatuses": [{"name": "engine", "state": {"waiting": {"reason": reason}}}]}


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


def of_engine(state, last=None, restarts=0):
    return {"name": "engine", "state": state, "lastState": last or {}, "restartCount": restarts}


RUNNING = {"running": {}}
BROKEN_SIDECAR = {"name": "proxy", "state": {"waiting": {"reason": "ImagePullBackOff"}}, "restartCount": 7}


def test_a_sidecar_that_fails_is_an_ailment_and_no_loss_of_the_engine():
    status = {"podIP": "10.0.0.1", "containerStatuses": [BROKEN_SIDECAR, of_engine(RUNNING)]}
    pod = msgspec.convert({"metadata": {"name": "s1-e1-0", "uid": "u"}, "status": status}, Pod)
    assert (not_running(pod), run_of(pod)) == (None, "u/0")
    report = reported("data", status=status)
    assert (report.stuck, report.ailments) == ("", ("its sidecar proxy does not run: ImagePullBackOff",))


@pytest.mark.parametrize(
    ("state", "ago_s", "stuck", "ails"),
    [
        ({"waiting": {"reason": "CrashLoopBackOff"}}, 5, "Memory", True),
        (RUNNING, 60, "", True),
        (RUNNING, 3600, "", False),
    ],
)
def test_a_container_that_was_killed_whole_is_named(state, ago_s, stuck, ails):
    at = timestamp(datetime.now(UTC) - timedelta(seconds=ago_s))
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": at}}
    report = reported(
        "data", status={"podIP": "10.0.0.1", "containerStatuses": [of_engine(state, killed, 1)]}
    )
    assert (report.stuck, "running out of memory" in " ".join(report.ailments)) == (stuck, ails)


def tainted(key, effect="NoSchedule"):
    return {"spec": {"taints": [{"key": key, "effect": effect}]}}


SHUTTING_DOWN = {
    "status": {"conditions": [{"type": "Ready", "status": "False", "message": "node is shutting down"}]}
}


@pytest.mark.parametrize(
    ("node", "cordoned", "ending"),
    [
        ({"spec": {"unschedulable": True}}, True, False),
        (tainted("ToBeDeletedByClusterAutoscaler"), True, False),
        (tainted("karpenter.sh/disrupted"), True, False),
        (tainted("aws-node-termination-handler/spot-itn", "NoExecute"), True, False),
        ({"metadata": {"name": "n1", "deletionTimestamp": "2030-01-01T00:00:00Z"}}, True, False),
        (SHUTTING_DOWN, True, True),
        (tainted("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"), False, False),
        (tainted("node.kubernetes.io/not-ready"), False, False),
        (tainted("dedicated"), False, False),
    ],
)
def test_a_node_that_is_about_to_go_counts_as_cordoned(node, cordoned, ending):
    report = reported("data", node, spec={"nodeName": "n1"})
    assert (report.cordoned, report.ending, report.displaced) == (cordoned, ending, ending)


@pytest.mark.parametrize(
    ("node", "notice_s"),
    [
        ({"spec": {"unschedulable": True}}, None),
        (tainted("karpenter.sh/disrupted"), None),
        (tainted("ToBeDeletedByClusterAutoscaler"), 90),
        (tainted("cloud.google.com/impending-node-termination"), 0),
        (SHUTTING_DOWN, 0),
    ],
)
def test_some_signs_leave_little_time_for_a_spare(node, notice_s):
    assert reported("data", node, spec={"nodeName": "n1"}).notice_s == notice_s
