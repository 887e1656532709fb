import re
from functools import partial

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.releases.nodes.stage import KUBERNETES, OS, condition, exited
from underway.api import HOSTNAME_LABEL
from underway.core.kube import Job, Node, Pod
from underway.releases.controllers import Plan, PlanHome, done_label, plan_version
from underway.releases.nodes.impl.fetching import fetch_outcome
from underway.releases.nodes.impl.marks import new_mark, with_boot
from underway.releases.nodes.impl.plans import plan_manifest, plan_name, version_of
from underway.releases.nodes.impl.routers import next_to_leave
from underway.releases.nodes.impl.survey import nodes_problem
from underway.releases.nodes.impl.verdict import Evidence, judge, most_telling, overdue

HOME = PlanHome("system-upgrade", "system-upgrade")
LABEL_VALUE = re.compile(r"[0-9A-Za-z]([-_.0-9A-Za-z]{0,61}[0-9A-Za-z])?")


def made(type_, name="n1", metadata=None, spec=None, **status):
    manifest = {"metadata": {"name": name} | (metadata or {}), "spec": spec or {}, "status": status}
    return msgspec.convert(manifest, type_)


def pod_with(state, name="p", container="upgrade", **status):
    return made(Pod, name, containerStatuses=[{"name": container, "state": state}], **status)


@given(st.text(), st.lists(st.text(), max_size=3), st.booleans())
def test_name_and_version_are_label_values(goal, command, control_plane):
    work = replace(OS, goal=goal, command=tuple(command))
    assert LABEL_VALUE.fullmatch(plan_version(version_of(work)))
    assert LABEL_VALUE.fullmatch(plan_name(replace(work, phase="kubernetes"), control_plane))


def test_whatever_a_node_would_get_otherwise_is_another_plan():
    changes = {}, {"image": "os.test/other:2.0"}, {"goal": "os.test/other:2.0"}
    changes += {"command": ("a b",)}, {"command": ("a", "b")}
    assert len({plan_name(replace(OS, **each), group) for each in changes for group in (True, False)}) == 10


def test_the_hash_is_the_controllers():
    mark = new_mark(made(Node), KUBERNETES, HOME)
    assert mark.version == "v1.35.0-rke2r1"
    assert mark.hash == "3466ff9568c1aae6a79679d0ad7e315e2db8d5d027d71c40bbdaab5b"


@pytest.mark.parametrize(
    ("size", "disabled", "expected"), [(1, False, False), (2, False, True), (2, True, False)]
)
def test_a_group_of_one_is_not_drained(size, disabled, expected):
    assert replace(OS, disable_drain=disabled).drains(size) == expected


def test_a_command_reaches_the_container_as_it_was_written():
    def container(work):
        return plan_manifest(work, False, False, HOME)["spec"]["upgrade"]

    assert container(replace(OS, command=("sh", "-c", "echo $(date)")))["command"][2] == "echo $$(date)"
    assert "command" not in container(KUBERNETES)


def verdict(work=OS, done=False, boot="first", kubelet="v1", ready=True, job=None, pods=(), **plan):
    mark = new_mark(made(Node, nodeInfo={"bootID": "first"}), work, HOME)
    node = made(
        Node,
        metadata={"labels": {done_label(mark.plan): mark.hash if done else "of-another-spec"}},
        conditions=[condition("Ready", str(ready))],
        nodeInfo={"bootID": boot, "kubeletVersion": kubelet},
    )
    status = {"latestVersion": mark.version, "latestHash": mark.hash} | plan
    seen = Evidence(node, made(Plan, **status), None if job is None else made(Job, **job), tuple(pods))
    return judge(mark, seen)


COMPLETE = {"conditions": [condition("Complete")]}
JOB_FAILED = {"conditions": [condition("Complete", "False", "JobFailed")]}
SAID_CURRENT = pod_with(exited(0, "current"))
NO_IMAGE = {"waiting": {"reason": "ImagePullBackOff", "message": "denied"}}


@pytest.mark.parametrize(
    ("facts", "stage", "wait"),
    [
        (COMPLETE, "Upgrading", "start"),
        ({"boot": "second"}, "Upgrading", "start"),
        ({"job": {}}, "Upgrading", "start"),
        ({"job": {"failed": 1}}, "Upgrading", None),
        ({"job": {}, "pods": [pod_with({"running": {}})], "ready": False}, "Upgrading", None),
        ({"job": {}, "pods": [made(Pod, initContainerStatuses=[{"state": NO_IMAGE}])]}, "Upgrading", "image"),
        ({"job": {"conditions": [condition("FailureTarget")]}}, "Failed", None),
        (JOB_FAILED | {"applying": ["n1"]}, "Failed", None),
        (JOB_FAILED | {"applying": ["n2"]}, "Upgrading", "start"),
        (JOB_FAILED | {"applying": ["n1"], "latestHash": "old"}, "Upgrading", "start"),
        (JOB_FAILED | {"applying": ["n1"], "job": {"failed": 1}}, "Upgrading", None),
        ({"job": COMPLETE, "boot": "second"}, "Upgrading", "effect"),
        ({"done": True}, "Upgrading", "effect"),
        ({"done": True, "boot": ""}, "Upgrading", "effect"),
        ({"done": True, "boot": "second"}, "Upgraded", None),
        ({"done": True, "boot": "second", "latestVersion": "1.0"}, "Upgrading", "effect"),
        ({"done": True, "job": COMPLETE, "pods": [SAID_CURRENT]}, "Upgraded", None),
        ({"done": True, "job": COMPLETE, "pods": [pod_with(exited(0))]}, "Upgrading", "effect"),
        ({"done": True, "job": COMPLETE | {"failed": 1}, "pods": [SAID_CURRENT]}, "Upgrading", "effect"),
        ({"work": KUBERNETES, "done": True, "kubelet": "1.35.0+rke2r1"}, "Upgraded", None),
        ({"work": KUBERNETES, "done": True, "kubelet": "v1.35.0+rke2r2"}, "Upgrading", "effect"),
        ({"work": KUBERNETES, "done": True, "boot": "second"}, "Upgrading", "effect"),
    ],
)
def test_verdict(facts, stage, wait):
    found = verdict(**facts)
    assert (found.stage, found.wait) == (stage, wait)


@pytest.mark.parametrize(
    ("facts", "failed", "ending"),
    [
        ({"boot": "second"}, 1, "its Job is finishing"),
        ({"work": KUBERNETES, "kubelet": "1.35.0+rke2r1"}, 1, "its Job is finishing"),
        ({}, 1, "has failed at try 1 of 3"),
        ({"pods": [pod_with({"running": {}})]}, 1, "is running, at try 2 of 3"),
        ({"work": KUBERNETES, "boot": "second"}, 1, "at try 1 of 3"),
        ({"boot": "second"}, 3, "at try 2 of 3"),
        ({}, 3, "its Job has failed 3 times"),
        ({"boot": "second"}, 4, "its Job has failed 3 times"),
    ],
)
def test_the_pod_that_the_restart_ended_is_no_failed_try(facts, failed, ending):
    assert verdict(job={"failed": failed}, **facts).detail.endswith(ending)


@pytest.mark.parametrize(
    ("work", "boots", "runs", "stage"),
    [
        (OS, 1, {}, "Upgrading"),
        (OS, 2, {}, "Failed"),
        (OS, 2, {"osImage": "new"}, "Upgrading"),
        (OS, 3, {"osImage": "new"}, "Failed"),
        (KUBERNETES, 2, {"osImage": "new"}, "Failed"),
        (KUBERNETES, 2, {"kubeletVersion": KUBERNETES.goal}, "Upgrading"),
    ],
)
def test_boots_are_judged_by_what_the_node_runs(work, boots, runs, stage):
    mark = new_mark(made(Node, nodeInfo={"bootID": "first"}), work, HOME)
    for number in range(boots):
        node = made(Node, nodeInfo={"bootID": str(number)} | runs)
        mark = with_boot(with_boot(mark, node), node)
    assert judge(mark, Evidence(node, None, made(Job))).stage == stage


def test_a_plan_that_the_controller_refuses_is_quoted():
    refusal = [condition("Validated", "False", "Error", "bad window")]
    assert verdict(latestHash="", conditions=refusal).detail.endswith(": bad window")


def test_a_running_job_is_left_to_its_own_deadline():
    assert overdue(verdict(job={"failed": 1}), 7200).stage == "Upgrading"
    assert [overdue(verdict(done=True), s).stage for s in (599, 600)] == ["Upgrading", "Failed"]


def test_the_log_is_that_of_the_container_that_failed():
    drain = made(Pod, "first", initContainerStatuses=[{"name": "drain", "state": exited(1)}])
    assert most_telling((drain, pod_with({"running": {}}))) == (drain, "drain")
    assert most_telling((pod_with(NO_IMAGE),)) is None


def router(name, node, ready=True, leaving=False):
    metadata = {"deletionTimestamp": "now"} if leaving else {}
    return made(Pod, name, metadata, {"nodeName": node}, conditions=[condition("Ready", str(ready))])


@pytest.mark.parametrize(
    ("pods", "replaceable", "expected"),
    [
        ([router("a", "n2")], True, "go on"),
        ([router("a", "n1"), router("b", "n2")], False, "a"),
        ([router("a", "n1"), router("b", "n2", ready=False)], True, "wait"),
        ([router("a", "n1"), router("b", "n2", leaving=True)], True, "wait"),
        ([router("a", "n1"), router("b", "n1", leaving=True), router("c", "n2")], True, "wait"),
        ([router("a", "n1"), router("b", "n1", ready=False)], True, "b"),
        ([router("a", "n1"), router("b", "n1"), router("c", "", ready=False)], True, "wait"),
        ([router("a", "n1")], True, "wait"),
        ([router("a", "n1"), router("b", "n1")], False, "go on"),
    ],
)
def test_which_router_leaves(pods, replaceable, expected):
    step = next_to_leave("n1", pods, replaceable)
    assert ("go on" if not step else step.delete.name if step.delete else "wait") == expected


fetching = partial(pod_with, container="fetch")


@pytest.mark.parametrize(
    ("pod", "waited_s", "state"),
    [
        (fetching({"waiting": {"reason": "ContainerCreating"}}), 899, "InProgress"),
        (fetching({"waiting": {"reason": "CreateContainerError"}}), 0, "Succeeded"),
        (fetching({"terminated": {"reason": "StartError"}}, phase="Failed"), 0, "Succeeded"),
        (fetching({"terminated": {"reason": "ContainerStatusUnknown"}}, phase="Failed"), 0, "Failed"),
        (fetching(NO_IMAGE), 0, "Failed"),
        (made(Pod), 900, "Failed"),
    ],
)
def test_fetch_outcome(pod, waited_s, state):
    assert fetch_outcome("image", pod, waited_s).state == state


def test_there_is_a_limit_to_nodes():
    nodes = [made(Node, f"n{i}", {"labels": {HOSTNAME_LABEL: f"n{i}"}}) for i in range(501)]
    assert "501 nodes" in nodes_problem(nodes)
    assert not nodes_problem(nodes[1:])


def test_a_node_with_only_etcd_is_upgraded_with_the_control_plane():
    def of(role):
        return msgspec.convert(
            {"metadata": {"name": "n", "labels": {f"node-role.kubernetes.io/{role}": "true"}}}, Node
        )

    assert [of(role).control_plane for role in ("etcd", "control-plane", "worker")] == [True, True, False]
