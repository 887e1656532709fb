"""System Upgrade Controller gives a Job 100 tries. The agent ends it long before."""

import dataclasses
import re

import pytest

from tests.releases.nodes.stage import ACCOUNT, KUBERNETES, OS, exited, pod_spec
from tests.support.waiting import eventually
from underway.agent.topology_agent.impl.site import TopologyAgent
from underway.api import names
from underway.clusters.link.upgrades import AdmitNode, FetchImage, LookAtNodes, MarkNode, ReturnNode
from underway.core import Refused, Termination, Unavailable
from underway.core.kube import DEPLOYMENT, JOB, NAMESPACE, POD
from underway.releases.charts import ChartUpgrades
from underway.releases.controllers import PLAN
from underway.releases.nodes.impl.marks import mark_of
from underway.releases.nodes.impl.plans import ADMISSION_LABEL

pytestmark = pytest.mark.lab


async def is_given_back(stage, node):
    found = await stage.node(node)
    held = found.spec.unschedulable or mark_of(found) or ADMISSION_LABEL in found.metadata.labels
    return not (held or await stage.kube.list(JOB))


@pytest.mark.soak
async def test_the_third_of_a_hundred_tries_fails_the_node_with_its_log(stage, node):
    await stage.admit(node)
    pod = pod_spec(nodeName="c1-n1", command=["sh", "-c", "echo the image is damaged; exit 1"])
    await stage.add_job(node, pod=pod, tries=100)

    async def failed():
        report = await stage.look(node)
        return report.stage == "Failed" and report

    report = await eventually(failed, "the third failure", 65)
    assert (report.detail, report.log) == (
        "its Job has failed 3 times",
        "the image is damaged",
    )
    await stage.perform(ReturnNode(node))
    assert await is_given_back(stage, node)


async def test_a_node_is_given_back_between_tries_but_not_during_one(stage, node):
    await stage.admit(node)
    job = await stage.add_job(node, tries=100)
    await stage.add_job_pod(job, node, exited(1))
    await stage.kube.patch_status(JOB, job.name, {"status": {"failed": 1}})
    second = await stage.add_job_pod(job, node, {"running": {}})
    with pytest.raises(Refused, match="is being upgraded"):
        await stage.perform(ReturnNode(node))
    await stage.kube.delete(POD, second, grace_s=0)
    await stage.perform(ReturnNode(node))
    assert await is_given_back(stage, node)


@pytest.mark.parametrize(("work", "runs"), [(OS, "Old OS"), (KUBERNETES, "the kubelet v1.34.3+rke2r1")])
async def test_the_second_boot_without_effect_ends_the_job_though_nobody_asks(stage, node, work, runs):
    await stage.kubelet_says(node, osImage="Old OS")
    await stage.admit(node, work)
    await stage.add_job(node, work, tries=100)
    await stage.kubelet_says(node, bootID="second")
    assert (await stage.look(node)).stage == "Upgrading"
    await stage.start_agent()
    await stage.kubelet_says(node, bootID="third")

    async def ended():
        return not await stage.kube.list(JOB)

    await eventually(ended, "the Job to be removed", 10)
    report = await stage.look(node)
    assert report.stage == "Failed"
    assert f"it has booted 2 times, and still runs {runs}" in report.detail


def agent_of(stage):
    """With only the parts that a release's calls reach."""
    parts = dict.fromkeys(each.name for each in dataclasses.fields(TopologyAgent))
    upgrades = stage.upgrades, ChartUpgrades(stage.cluster, stage.clock)
    return TopologyAgent(**parts | {"termination": Termination(), "upgrades": upgrades})


async def test_a_terminating_agent_begins_nothing_and_gives_back_a_marked_node(stage, node):
    agent = agent_of(stage)
    await agent.perform(MarkNode(node, OS))
    agent.termination.begin()
    for call in AdmitNode(node, OS), MarkNode(node, OS), FetchImage(OS.image):
        with pytest.raises(Unavailable, match="terminating"):
            await agent.perform(call)
    assert await agent.wind_down() == ""
    assert await is_given_back(stage, node)


async def test_a_terminating_agent_finishes_an_admitted_node(stage, node):
    agent = agent_of(stage)
    await stage.admit(node)
    job = await stage.add_job(node)
    agent.termination.begin()
    assert f"node {node} is being upgraded" in await agent.wind_down()
    await stage.finish_job(job, node)
    await stage.kubelet_says(node, bootID="second")
    assert await agent.wind_down() == ""
    assert await is_given_back(stage, node)
    assert ((await stage.look(node)).os_image, await stage.kube.list(PLAN)) == (OS.goal, [])


async def test_no_node_is_upgraded_under_the_engines_of_another_topology(stage, node):
    async def problem():
        stage.clock.skipped_s += 2
        return (await stage.perform(LookAtNodes())).problem

    everywhere, other = stage.cluster.everywhere, f"{stage.kube.namespace}-other"
    namespace = await stage.kube.create(NAMESPACE, {"metadata": {"name": other}})
    spec = pod_spec(nodeName=node, serviceAccountName="default", restartPolicy="Always")
    labels = {names.COMPONENT_LABEL: "agent"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    agent = await everywhere.create(
        DEPLOYMENT,
        {
            "metadata": {"name": names.AGENT, "namespace": other, "labels": labels},
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
        },
    )
    try:
        assert other not in await problem()
        await eventually(lambda: everywhere.get(ACCOUNT, f"{other}/default"), "the namespace's account")
        engine = {"name": "s1-e1-0", "namespace": other, "labels": {names.COMPONENT_LABEL: "engine"}}
        await everywhere.create(POD, {"metadata": engine, "spec": spec})
        assert re.search(f"another topology has engines in .*{other}", await problem())
    finally:
        await everywhere.delete(DEPLOYMENT, agent)
        await stage.kube.delete(NAMESPACE, namespace)
