"""What System Upgrade Controller can make of a node, written by the test into the real API server."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.core.kube.proxy import ApiProxy
from tests.releases.nodes.stage import ACCOUNT, KUBERNETES, LAB_IMAGE, OS, condition, exited, pod_spec
from tests.support.waiting import eventually
from underway.api import HOSTNAME_LABEL, names
from underway.clusters.link.upgrades import (
    AdmitNode,
    DropPlans,
    FetchImage,
    LookAtNodes,
    MarkNode,
    ReturnNode,
)
from underway.core import LoopClock, Refused, Unavailable
from underway.core.kube import DEPLOYMENT, JOB, NAMESPACE, NODE, POD, connect
from underway.releases.controllers import PLAN, done_label
from underway.releases.nodes.impl.marks import CORDON_ANNOTATION
from underway.releases.nodes.impl.plans import ADMISSION_LABEL, plan_name

pytestmark = pytest.mark.lab

UNDRAINED = replace(OS, disable_drain=True)


async def test_a_node_is_upgraded_only_once_it_has_rebooted_and_is_ready(stage, node):
    await stage.perform(MarkNode(node, OS))
    assert (await stage.look(node)).stage == "Marked"
    assert (await stage.node(node)).spec.unschedulable
    await stage.kubelet_says(node, bootID="before the admission")
    await stage.admit(node)
    for harmless in ("Complete", "Resolved", "Waiting", "SyncJob"):
        await stage.plan_says(harmless)
        assert (await stage.look(node)).stage == "Upgrading"
    with pytest.raises(Refused, match="is being upgraded"):
        await stage.perform(ReturnNode(node))

    await stage.finish_job(await stage.add_job(node), node)
    await stage.start_agent()
    assert "it has not rebooted" in (await stage.look(node)).detail
    await stage.kubelet_says(node, ready=False, bootID="second")
    assert "it is not Ready" in (await stage.look(node)).detail
    # In this order, since the agent also looks by itself after a boot.
    await stage.plan_says("Complete", latestHash="of-another-spec")
    await stage.kubelet_says(node)
    assert (await stage.look(node)).stage == "Upgrading"
    await stage.plan_says("Complete")
    assert (await stage.look(node)).stage == "Upgraded"

    for _ in range(2):
        await stage.perform(ReturnNode(node))
    report, returned = await stage.look(node), await stage.node(node)
    assert (report.stage, report.os_image, returned.spec.unschedulable) == (None, OS.goal, False)
    assert ADMISSION_LABEL not in returned.metadata.labels
    assert not await stage.kube.list(JOB), "each pass over it would uncordon the node"


async def test_kubernetes_is_upgraded_once_the_kubelet_says_so(stage, node):
    await stage.admit(node, KUBERNETES)
    await stage.finish_job(await stage.add_job(node, KUBERNETES), node, KUBERNETES)
    assert "its kubelet is at v1.34.3+rke2r1" in (await stage.look(node)).detail
    await stage.kubelet_says(node, kubeletVersion=KUBERNETES.goal)
    assert (await stage.look(node)).stage == "Upgraded"
    await stage.perform(ReturnNode(node))
    assert (await stage.look(node)).os_image is None


@pytest.mark.parametrize(("killed_pods", "expected"), [(0, "Upgraded"), (1, "Upgrading")])
async def test_only_a_first_pod_can_say_that_no_reboot_is_due(stage, node, killed_pods, expected):
    await stage.admit(node)
    job = await stage.add_job(node)
    for _ in range(killed_pods):
        await stage.add_job_pod(job, node, exited(143))
        assert (await stage.look(node)).stage == "Upgrading"
    await stage.add_job_pod(job, node, exited(0, "current"))
    await stage.finish_job(job, node)
    assert (await stage.look(node)).stage == expected


async def test_a_retry_is_misled_by_nothing_that_the_failure_left(stage, node):
    await stage.admit(node)
    job = await stage.add_job(node)
    await stage.fail_job(job)
    await stage.plan_says("JobFailed", [node])
    await stage.kube.delete(JOB, job)
    assert "has failed and is gone" in (await stage.look(node)).detail
    assert ADMISSION_LABEL not in (await stage.node(node)).metadata.labels, "it would be tried again unasked"
    await stage.perform(ReturnNode(node))

    await stage.label_done(node)
    await stage.fail_job(await stage.add_job(node))
    await stage.plan_says("JobFailed", [node])
    await stage.admit(node)
    assert done_label((await stage.plan()).name) not in (await stage.node(node)).metadata.labels
    assert not await stage.kube.list(JOB)
    assert (await stage.look(node)).stage == "Upgrading"


async def test_a_plan_is_changed_between_nodes_but_never_under_a_job(stage, node):
    second = await stage.add_node()
    await stage.upgrade(node)
    before = await stage.plan()
    assert before.spec.drain
    await stage.admit(node, UNDRAINED)
    assert await stage.plan() == before
    with pytest.raises(Refused, match="admitted to another Plan"):
        await stage.perform(AdmitNode(node, replace(OS, image="os.test/other:2.0")))
    await stage.perform(ReturnNode(node))
    await stage.admit(second, UNDRAINED)
    spec = (await stage.plan()).spec
    assert (spec.drain, spec.cordon) == (None, True)


async def test_a_node_that_has_opted_out_is_not_admitted(stage, node):
    label = done_label(plan_name(OS, control_plane=False))
    await stage.kube.patch(NODE, node, {"metadata": {"labels": {label: "disabled"}}})
    await stage.perform(MarkNode(node, OS))
    outcome = await stage.perform(AdmitNode(node, OS))
    assert outcome.state == "Failed"
    assert f"{label}=disabled" in outcome.message


async def test_a_silent_controller_fails_the_node_and_a_silent_api_server_does_not(
    stage, node, lab, tmp_path, monkeypatch
):
    async with ApiProxy(lab.kubeconfig(), tmp_path).running() as proxy:
        monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
        async with connect(LoopClock(), namespace=stage.kube.namespace) as proxied:
            await stage.start_agent(proxied)
            await stage.admit(node)
            await stage.look(node)
            proxy.failures = [503] * 100
            for _ in range(20):
                stage.clock.skipped_s += 10
                with pytest.raises(Unavailable):
                    await stage.look(node)
            proxy.failures = []
            assert (await stage.look(node)).stage == "Upgrading"
            report = await stage.look(node, after_s=120)
            await stage.start_agent()
    assert report.stage == "Failed"
    assert "after 120 s, no controller has taken up Plan" in report.detail


async def test_a_job_whose_image_cannot_be_pulled_fails_and_is_removed(stage, node):
    await stage.admit(node)
    job = await stage.add_job(node)
    await stage.add_job_pod(job, node, {"waiting": {"reason": "ErrImagePull", "message": "no such tag"}})
    assert (await stage.look(node)).stage == "Upgrading"
    report = await stage.look(node, after_s=60)
    assert report.stage == "Failed"
    assert "no such tag" in report.detail
    await stage.perform(ReturnNode(node))
    assert not await stage.kube.list(JOB)


async def test_a_success_without_effect_fails_after_ten_minutes(stage, node):
    await stage.admit(node)
    await stage.finish_job(await stage.add_job(node), node)
    assert (await stage.look(node, after_s=500)).stage == "Upgrading"
    assert (
        "after 600 s, its Job has succeeded, but it has not" in (await stage.look(node, after_s=100)).detail
    )


@pytest.mark.parametrize("lost", ["plan", "admission"])
async def test_a_node_fails_where_someone_takes_its_job_away(stage, node, lost):
    await stage.admit(node)
    await stage.kube.delete(JOB, await stage.add_job(node))
    await stage.plan_says("Complete")
    if lost == "plan":
        await stage.kube.delete(PLAN, await stage.plan())
    else:
        await stage.kube.patch(NODE, node, {"metadata": {"labels": {ADMISSION_LABEL: None}}})
    assert (await stage.look(node, after_s=120)).stage == "Failed"


async def test_an_abort_releases_the_failed_node_and_keeps_a_persons_cordon(stage):
    theirs, failing = await stage.add_node(cordoned=True), await stage.add_node()
    await stage.upgrade(theirs)
    await stage.perform(ReturnNode(theirs))
    await stage.admit(failing)
    pod = pod_spec(nodeName="c1-n1", command=["sh", "-c", "echo the disk is full; exit 1"])
    job = await stage.add_job(failing, pod=pod)

    async def failed():
        return (await stage.look(failing)).stage == "Failed"

    await eventually(failed, "the Job to fail")
    await stage.kube.delete(JOB, job)
    await stage.start_agent()
    report = await stage.look(failing)
    assert report.detail.startswith("its Job has failed")
    assert report.log == "the disk is full"

    with pytest.raises(Refused, match=f"{failing} is marked"):
        await stage.perform(DropPlans())
    await stage.perform(ReturnNode(failing))
    await stage.add_job(failing)
    await stage.perform(DropPlans())
    assert [await stage.kube.list(kind) for kind in (PLAN, JOB)] == [[], []]
    nodes = [await stage.node(name) for name in (theirs, failing)]
    assert [each.spec.unschedulable for each in nodes] == [True, False]
    assert not [key for each in nodes for key in each.metadata.labels if "underway" in key]
    assert (await stage.look(failing)).os_image is None


async def test_a_cordon_that_we_had_to_leave_stays_ours_until_it_is_lifted(stage, node):
    async def cordoned_after_a_visit(ready):
        await stage.perform(MarkNode(node, OS))
        await stage.kubelet_says(node, ready)
        await stage.perform(ReturnNode(node))
        return (await stage.node(node)).spec.unschedulable

    async def forgotten():
        return CORDON_ANNOTATION not in (await stage.node(node)).metadata.annotations

    assert [await cordoned_after_a_visit(ready) for ready in (False, True, False)] == [True, False, True]
    await stage.kube.patch(NODE, node, {"spec": {"unschedulable": False}})
    await eventually(forgotten, "the note of our cordon to go")
    await stage.kube.patch(NODE, node, {"spec": {"unschedulable": True}})
    assert await cordoned_after_a_visit(ready=True)


async def test_a_cordon_that_we_had_to_leave_is_lifted_once_the_node_is_ready(stage, node):
    async def lifted():
        return not (await stage.node(node)).spec.unschedulable

    await stage.perform(MarkNode(node, OS))
    await stage.kubelet_says(node, ready=False)
    await stage.perform(ReturnNode(node))
    assert not (await lifted() or (await stage.look(node)).cordoned)
    await stage.kubelet_says(node)
    await eventually(lifted, "our cordon to be lifted")


async def test_a_node_that_the_controller_has_uncordoned_is_cordoned_again_for_its_admission(stage, node):
    await stage.perform(MarkNode(node, OS))
    await stage.kube.patch(NODE, node, {"spec": {"unschedulable": False}})
    assert (await stage.perform(AdmitNode(node, OS))).state == "Succeeded"
    assert (await stage.node(node)).spec.unschedulable


async def test_a_plan_s_reason_counts_only_where_no_job_says_better(stage, node):
    await stage.admit(node)
    refused = [condition("Validated", "False", "Error", "no such account")]
    await stage.plan_says("NotReady", conditions=refused, latestHash="")
    assert "no such account" in (await stage.look(node)).detail

    # Someone has edited the Plan, so the controller replaces the Job. The reason is of an earlier one.
    await stage.kube.delete(JOB, await stage.add_job(node))
    assert (await stage.look(node)).stage == "Upgrading"
    job = await stage.add_job(node)
    await stage.plan_says("JobFailed", [node])
    assert (await stage.look(node)).stage == "Upgrading"

    await stage.fail_job(job)
    await stage.plan_says("SyncJob", [node])
    assert "its Job has failed: BackoffLimitExceeded" in (await stage.look(node)).detail


async def test_a_plan_tolerates_every_taint_and_outlasts_its_drain(stage, node):
    await stage.add_node()
    await stage.admit(node)
    spec = (await stage.plan()).spec
    assert (list(spec.tolerations), spec.drain.timeout) == ([{"operator": "Exists"}], "15m")
    assert spec.job_active_deadline_secs > 2 * 15 * 60


async def test_upgrades_never_overlap(stage, node):
    other = await stage.add_node()
    with pytest.raises(Refused, match="is not marked"):
        await stage.perform(AdmitNode(node, OS))
    calls = [stage.perform(MarkNode(name, OS)) for name in (node, other)]
    first, second = await asyncio.gather(*calls, return_exceptions=True)
    assert first.state == "Succeeded"
    assert isinstance(second, Refused)

    await stage.kube.apply(PLAN, {"metadata": {"name": "theirs"}, "spec": {"version": "1"}})
    await stage.kube.patch_status(PLAN, "theirs", {"status": {"applying": [other]}})
    outcome = await stage.perform(AdmitNode(node, OS))
    assert outcome.state == "Pending"
    stage.clock.skipped_s += 2
    report = await stage.perform(LookAtNodes())
    assert report.foreign_plans == (f"{stage.kube.namespace}/theirs",)
    assert report.busy == outcome.message == f"Plan {stage.kube.namespace}/theirs is at work on node {other}"

    await stage.kube.patch_status(PLAN, "theirs", {"status": {"applying": []}})
    metadata = {"name": "orphan", "labels": {"upgrade.cattle.io/node": node}}
    orphan = await stage.kube.create(POD, {"metadata": metadata, "spec": pod_spec(nodeName=node)})
    assert "orphan of another upgrade" in (await stage.perform(AdmitNode(node, OS))).message
    await stage.kube.delete(POD, orphan)
    await stage.admit(node)

    await stage.finish_job(await stage.add_job(node), node)
    await stage.kubelet_says(node, bootID="second")
    await stage.perform(ReturnNode(node))
    await stage.perform(DropPlans())
    assert [plan.name for plan in await stage.kube.list(PLAN)] == ["theirs"]


@pytest.mark.parametrize("component", ["router", "ingress"])
async def test_routers_leave_a_node_that_is_not_drained(stage, node, component):
    other = await stage.add_node()
    for name, place in (("here", node), ("there", other)):
        metadata = {"name": name, "labels": {names.COMPONENT_LABEL: component}}
        spec = pod_spec(nodeName=place, terminationGracePeriodSeconds=30)
        await stage.kube.create(POD, {"metadata": metadata, "spec": spec})
    await stage.perform(MarkNode(node, UNDRAINED))
    assert "stays until another" in (await stage.perform(AdmitNode(node, UNDRAINED))).message
    assert not (await stage.kube.get(POD, "here")).deleting

    await stage.kube.patch_status(POD, "there", {"status": {"conditions": [condition("Ready")]}})
    for _ in range(2):
        assert (await stage.perform(AdmitNode(node, UNDRAINED))).state == "Pending"
    leaving = await stage.kube.get(POD, "here")
    assert leaving.deleting
    await stage.kube.delete(POD, leaving, grace_s=0)
    await stage.admit(node, UNDRAINED)


async def test_the_report_names_what_keeps_nodes_from_being_upgraded(stage, node):
    async def problem():
        stage.clock.skipped_s += 2
        return (await stage.perform(LookAtNodes())).problem

    assert not await problem()
    await stage.kube.patch(NODE, node, {"metadata": {"labels": {HOSTNAME_LABEL: "short"}}})
    assert f"node {node} has 'short'" in await eventually(problem, "the label to be seen")
    await stage.kube.delete(DEPLOYMENT, await stage.kube.get(DEPLOYMENT, "controller"))
    assert "install System Upgrade Controller, or set releases.executors" in await problem()
    with pytest.raises(Refused, match="nothing in this cluster carries out Plans"):
        await stage.perform(MarkNode(node, OS))
    assert not (await stage.node(node)).spec.unschedulable


async def test_a_mark_that_cannot_be_read_is_a_failure_that_can_be_returned(stage, node):
    await stage.kube.patch(NODE, node, {"metadata": {"annotations": {names.UPGRADE_ANNOTATION: "yes"}}})
    await stage.start_agent()
    assert "cannot be read" in (await stage.look(node)).detail
    await stage.perform(ReturnNode(node))
    assert (await stage.look(node)).stage is None


async def test_an_image_is_fetched_under_the_restricted_level(stage):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    await stage.kube.patch(NAMESPACE, stage.kube.namespace, restricted)
    await eventually(lambda: stage.kube.get(ACCOUNT, "default"), "the namespace's account")

    async def fetched(image):
        async def final():
            outcome = await stage.perform(FetchImage(image))
            return outcome.state != "InProgress" and outcome

        return await eventually(final, f"the pull of {image}")

    present, absent = await asyncio.gather(fetched(LAB_IMAGE), fetched("127.0.0.1:1/absent:1"))
    assert (present.state, absent.state) == ("Succeeded", "Failed")
    assert "connection refused" in absent.message
    assert not await stage.kube.list(POD)
    await stage.perform(FetchImage(LAB_IMAGE))
    await stage.perform(DropPlans())
    assert not await stage.kube.list(POD)

    async def swept():
        return not await stage.kube.list(POD)

    await stage.perform(FetchImage(LAB_IMAGE))
    stage.clock.skipped_s += 60
    await eventually(swept, "the pod that nobody asks about to go")
