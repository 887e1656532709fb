"""A custom engine's stopper, when it comes late or cannot run."""

from types import SimpleNamespace

import pytest

from tests.support.waiting import eventually
from underway.agent.engine.impl.component_runner import ComponentRunner
from underway.agent.engine.impl.labels import PART_LABEL, PART_OF_LABEL
from underway.agent.engine.impl.pod_states import run_of
from underway.agent.engine.impl.tasks import Scaling
from underway.api import ENGINE, names
from underway.core import LoopClock, Refused
from underway.core.kube import POD, STATEFUL_SET

pytestmark = pytest.mark.lab

LABELS = names.MANAGED_BY | {PART_OF_LABEL: "s1-e1", PART_LABEL: "main"}


@pytest.fixture
async def pod(cluster):
    """No node takes it, so its deletion is immediate."""
    spec = {"nodeSelector": {"no": "where"}, "containers": [{"name": "main", "image": "none"}]}
    template = {"metadata": {"labels": LABELS}, "spec": spec}
    await cluster.kube.create(
        STATEFUL_SET,
        {
            "metadata": {"name": "s1-e1", "labels": LABELS},
            "spec": {
                "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": LABELS},
                "template": template,
            },
        },
    )
    return await eventually(lambda: cluster.kube.get(POD, "s1-e1-0"), "its pod")


async def until_gone(kube):
    async def gone():
        return await kube.get(POD, "s1-e1-0") is None

    await eventually(gone, "the pod to go")


async def test_a_stopper_acts_only_on_the_decision_that_it_was_made_for(cluster, pod):
    kube = cluster.kube
    await kube.patch(STATEFUL_SET, "s1-e1", {"spec": {"minReadySeconds": 1}})
    assert await Scaling("s1-e1", 1, run_of(pod)).perform(kube, 0)
    found = await kube.get(POD, pod.name)
    assert (found.metadata.uid, found.deleting) == (pod.metadata.uid, False)
    assert await Scaling.read(str(Scaling("s1-e1", 2, run_of(pod)))).perform(kube, 0) is None
    await until_gone(kube)


async def test_a_stopper_whose_job_is_refused_is_passed_over(cluster, owner, pod):
    async def refuse(*_):
        raise Refused("exceeded quota")

    async def publish(*_, **__):
        pass

    about = {"metadata": {"name": "s1-e1"}, "spec": {"subdomain": "s1", "driver": "valkey", "image": "none"}}
    engine = await cluster.kube.create(ENGINE, about)
    deps = SimpleNamespace(
        pods=await cluster.store(owner, POD),
        stateful_sets=await cluster.store(owner, STATEFUL_SET),
        events=cluster.events(owner, "test"),
        clock=LoopClock(),
    )
    status = SimpleNamespace(latest=lambda engine: engine.status, publish=publish)
    await ComponentRunner("s1-e1", None, None, refuse, status, deps).remove(engine)
    await until_gone(cluster.kube)
