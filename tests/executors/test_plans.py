"""Decisions about Plans and drains."""

import msgspec
import pytest

from underway.api import Metadata, Object
from underway.core import Refused
from underway.core.kube import Job
from underway.executors.drain import Pod, Rules, to_evict
from underway.executors.impl.jobs import JobPods
from underway.executors.impl.plan_decision import Discard, Finish, Report, Start, next_step
from underway.executors.impl.plan_job import plan_job
from underway.executors.impl.plan_spec import Plan, checked, timeout_s
from underway.releases.controllers import done_label, plan_hash
from underway.releases.controllers.plans import Drain

IMAGES = JobPods("underway:1", "IfNotPresent", "helm:3")
HASH = plan_hash("v1+a", "account")
SPEC = {
    "version": "v1+a",
    "concurrency": 1,
    "nodeSelector": {"matchLabels": {"turn": "p"}},
    "serviceAccountName": "account",
    "cordon": True,
    "upgrade": {"image": "registry:5000/up"},
}


def node(name, turn="p", done=None):
    labels = {"kubernetes.io/hostname": name, "turn": turn} | ({done_label("p"): done} if done else {})
    return Object(metadata=Metadata(name=name, labels=labels))


def plan(**spec):
    return Plan(metadata=Metadata(name="p"), spec=SPEC | spec)


def settled(plan, nodes, jobs=(), touched=False):
    """The Plan with its status, and the first step that is no report."""
    for _ in range(2):
        step = next_step(plan, nodes, jobs, touched)
        if not isinstance(step, Report):
            return plan, step
        plan = msgspec.structs.replace(plan, status=step.status)
    raise AssertionError("the status does not settle")


def job(plan, node, ended=None):
    status = {"conditions": [{"type": ended, "status": "True"}]} if ended else {}
    return msgspec.convert(plan_job(plan, checked(plan), node, IMAGES) | {"status": status}, Job)


def complete(plan):
    return plan.status.conditions[-1].reason, plan.status.applying


A, B = node("a"), node("b")
AT_B, _ = settled(plan(), [B])


@pytest.mark.parametrize(
    ("spec", "nodes", "applying"),
    [
        ({}, [B, A], ("a",)),
        ({"concurrency": 2}, [B, A], ("a", "b")),
        ({"concurrency": 0}, [A], ()),
        ({"nodeSelector": None}, [A], ()),
        ({"nodeSelector": {}}, [node("a", turn="q")], ("a",)),
        ({"nodeSelector": {"matchExpressions": [{"key": "turn", "operator": "DoesNotExist"}]}}, [A], ()),
        ({}, [node("a", done=HASH), node("b", done="disabled"), node("c", done="older")], ("c",)),
        ({"nodeSelector": {}}, [Object(metadata=Metadata(name="no-hostname"))], ()),
    ],
)
def test_whose_turn_it_is(spec, nodes, applying):
    after, step = settled(plan(**spec), nodes)
    assert complete(after) == ("SyncJob" if applying else "Complete", applying)
    assert (step.node.name if isinstance(step, Start) else step) == next(iter(applying), None)
    assert (after.status.latest_version, after.status.latest_hash) == ("v1-a", HASH)


def test_a_node_keeps_its_turn():
    assert settled(AT_B, [A, B], [job(AT_B, B)]) == (AT_B, None)


def test_a_finished_job_returns_its_node_only_once():
    jobs = [job(AT_B, B, "Complete")]
    assert next_step(AT_B, [B], jobs, False) == Finish(B, uncordon=True)
    after, step = settled(AT_B, [node("b", done=HASH)], jobs)
    assert (complete(after), step) == (("Complete", ()), None)


def test_a_failure_holds_the_turn_and_outlasts_its_job_until_the_plan_is_touched():
    failed, step = settled(AT_B, [A, B], [job(AT_B, B, "Failed")], touched=True)
    assert (complete(failed), step) == (("JobFailed", ("b",)), None)
    assert settled(failed, [A, B]) == (failed, None)
    assert next_step(failed, [A, B], [], True).node == B


@pytest.mark.parametrize(
    ("change", "nodes", "discarded"),
    [
        ({}, [node("b", turn="none")], True),
        ({}, [], True),
        ({"version": "v2"}, [B], True),
        ({"upgrade": {"image": "other"}}, [B], True),
        ({"nodeSelector": {}}, [B], False),
    ],
)
def test_when_a_running_job_is_deleted(change, nodes, discarded):
    running = job(AT_B, B)
    _, step = settled(msgspec.structs.replace(AT_B, spec=SPEC | change), nodes, [running])
    assert step == (Discard(running) if discarded else None)


def test_jobs_go_with_their_plan():
    assert next_step(None, [B], [left := job(AT_B, B, "Complete")], False) == Discard(left)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"window": {"days": ["mo"]}}, "do not cover spec.window"),
        ({"upgrade": {"image": "a", "args": ["b"]}}, "do not cover spec.upgrade.args"),
        ({"upgrade": {"image": "a", "envs": [{"name": "A", "valueFrom": {"a": 1}}]}}, "envs[].valueFrom"),
        ({"nodeSelector": {"matchLabel": {"a": "b"}}}, "spec.nodeSelector.matchLabel"),
        ({"concurrency": "one"}, "spec.concurrency"),
        ({"drain": {"timeout": "soon"}}, "not a duration"),
        ({"version": "a b"}, "spec.version must fit"),
        ({"version": ""}, "spec.version is missing"),
        ({"upgrade": {}}, "spec.upgrade.image is missing"),
    ],
)
def test_a_fault_is_named_and_starts_nothing(spec, words):
    after, step = settled(plan(**spec), [A])
    assert (complete(after), step) == (("NotReady", ()), None)
    assert any(words in each.message for each in after.status.conditions)


@pytest.mark.parametrize(
    ("timeout", "seconds"),
    [("15m", 900), ("1h0.5m", 3630), ("20ms", 0.02), (2 * 10**9, 2), ("0", 0), (None, 0)],
)
def test_durations(timeout, seconds):
    assert timeout_s(Drain(timeout=timeout)) == seconds


@pytest.mark.parametrize(("asked", "deadline"), [(None, 900), (-1, 900), (0, None), (5, 5)])
def test_the_job(asked, deadline):
    after, step = settled(plan(jobActiveDeadlineSecs=asked, drain={}), [node("n" * 63)])
    made = plan_job(after, step.spec, step.node, IMAGES)
    pod = made["spec"]["template"]["spec"]
    assert len(made["metadata"]["name"]) <= 63
    assert made["spec"]["activeDeadlineSeconds"] == deadline
    assert made["spec"]["backoffLimit"] == 99, "a kinder limit would hide what the real controller does"
    assert [(each["name"], each["image"]) for each in pod["initContainers"] + pod["containers"]] == [
        ("drain", "underway:1"),
        ("upgrade", "registry:5000/up:v1-a"),
    ]


def pod(owner="ReplicaSet", phase="Running", volumes=(), **metadata):
    owners = [{"kind": owner, "controller": True}] if owner else []
    about = {"name": "x", "namespace": "n", "ownerReferences": owners} | metadata
    return msgspec.convert({"metadata": about, "spec": {"volumes": volumes}, "status": {"phase": phase}}, Pod)


@pytest.mark.parametrize(
    ("given", "lenient", "strict"),
    [
        (pod(), "goes", "goes"),
        (pod(owner=None), "goes", "force"),
        (pod(owner=None, phase="Failed"), "goes", "goes"),
        (pod(owner="DaemonSet"), "stays", "ignoreDaemonSets"),
        (pod(volumes=[{"emptyDir": {}}]), "goes", "deleteEmptydirData"),
        (pod(labels={"upgrade.cattle.io/controller": "any"}), "stays", "stays"),
        (pod(owner="Node", annotations={"kubernetes.io/config.mirror": "a"}), "stays", "stays"),
    ],
)
def test_what_a_drain_does_with_a_pod(given, lenient, strict):
    def fate(allowed):
        try:
            return "goes" if to_evict([given], Rules(allowed, allowed, allowed)) else "stays"
        except Refused as error:
            return str(error)

    assert lenient == fate(True)
    assert strict in fate(False)
