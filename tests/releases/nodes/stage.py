"""A cluster in which the test plays controller and kubelet, on Nodes that no machine is behind."""

import json
from datetime import UTC, datetime

from tests.support.own_pod import GivenOwnPod
from underway.api import HOSTNAME_LABEL, Kind, Object
from underway.clusters.link.upgrades import AdmitNode, LookAtNodes, MarkNode, NodeWork
from underway.core import LoopClock, Supervisor
from underway.core.kube import CONTROL_PLANE_LABEL, DEPLOYMENT, JOB, NODE, POD
from underway.releases.controllers import PLAN, done_label, job_labels, plan_hash, plan_version
from underway.releases.nodes import start_node_upgrades
from underway.releases.nodes.impl.plans import plan_name

OS = NodeWork(phase="os", goal="os.test/base:2.0", image="os.test/base:2.0")
KUBERNETES = NodeWork(phase="kubernetes", goal="v1.35.0+rke2r1", image="os.test/upgrade:v1.35.0-rke2r1")
LAB_IMAGE = "valkey/valkey:9.0.3"
ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts", Object)

_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_VERSION = {
    "name": "v1",
    "served": True,
    "storage": True,
    "schema": _ANYTHING,
    "subresources": {"status": {}},
}
MINIMAL_CRD = json.dumps(
    {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "plans.upgrade.cattle.io"},
        "spec": {
            "group": "upgrade.cattle.io",
            "scope": "Namespaced",
            "names": {"kind": "Plan", "plural": "plans"},
            "versions": [_VERSION],
        },
    }
)


class SkippingClock(LoopClock):
    skipped_s = 0.0

    def now(self):
        return super().now() + self.skipped_s


def condition(type_, status="True", reason="", message=""):
    return {"type": type_, "status": status, "reason": reason, "message": message}


def exited(code, message=""):
    return {"terminated": {"exitCode": code, "message": message}}


def pod_spec(**more):
    container = {"name": "upgrade", "image": LAB_IMAGE, "command": more.pop("command", ["true"])}
    defaults = {"serviceAccountName": "upgrader", "terminationGracePeriodSeconds": 0}
    return defaults | {"containers": [container], "restartPolicy": "Never"} | more


class Stage:
    def __init__(self, cluster):
        self.cluster, self.kube, self.clock = cluster, cluster.kube, SkippingClock()
        self._services = Supervisor()
        self._nodes = []

    async def start_agent(self, cluster=None):
        """In place of the last one, of which nothing is kept."""
        await self._services.__aexit__()
        self.upgrades = await start_node_upgrades(
            cluster or self.cluster, self._services, GivenOwnPod(), self.clock
        )
        self.perform = self.upgrades.perform

    async def clear(self):
        await self._services.__aexit__()
        for node in self._nodes:
            await self.kube.delete(NODE, node)
        for kind in (DEPLOYMENT, PLAN, JOB, POD):
            for each in await self.kube.list(kind):
                await self.kube.delete(kind, each, grace_s=0)

    async def add_controller(self):
        await self.kube.create(ACCOUNT, {"metadata": {"name": "upgrader"}})
        container = {"name": "controller", "image": "os.test/system-upgrade-controller:1"}
        template = {
            "metadata": {"labels": {"app": "controller"}},
            "spec": {"serviceAccountName": "upgrader", "containers": [container]},
        }
        spec = {"replicas": 0, "selector": {"matchLabels": {"app": "controller"}}, "template": template}
        await self.kube.create(DEPLOYMENT, {"metadata": {"name": "controller"}, "spec": spec})

    async def add_node(self, control_plane=False, cordoned=False):
        name = f"{self.kube.namespace}-n{len(self._nodes) + 1}"
        labels = {HOSTNAME_LABEL: name} | ({CONTROL_PLANE_LABEL: "true"} if control_plane else {})
        manifest = {"metadata": {"name": name, "labels": labels}, "spec": {"unschedulable": cordoned}}
        self._nodes.append(await self.kube.create(NODE, manifest))
        await self.kubelet_says(name, bootID="first", kubeletVersion="v1.34.3+rke2r1")
        return name

    async def kubelet_says(self, node, ready=True, **info):
        status = {"conditions": [condition("Ready", str(ready))], "nodeInfo": info}
        await self.kube.patch_status(NODE, node, {"status": status})

    async def node(self, name):
        return await self.kube.get(NODE, name)

    async def plan(self, work=OS):
        return await self.kube.get(PLAN, plan_name(work, control_plane=False))

    async def admit(self, node, work=OS):
        await self.perform(MarkNode(node, work))
        outcome = await self.perform(AdmitNode(node, work))
        assert outcome.state == "Succeeded", outcome

    async def look(self, node, after_s=0):
        """The node's report, once it has been watched for that long."""
        for _ in range(after_s // 10):
            await self.perform(LookAtNodes())
            self.clock.skipped_s += 10
        return next(each for each in (await self.perform(LookAtNodes())).nodes if each.name == node)

    async def plan_says(self, reason, applying=(), work=OS, **status):
        plan = await self.plan(work)
        current = {
            "latestVersion": plan_version(plan.spec.version),
            "latestHash": _hash(plan),
            "applying": list(applying),
            "conditions": [condition("Complete", str(reason == "Complete"), reason)],
        }
        await self.kube.patch_status(PLAN, plan.name, {"status": current | status})

    async def add_job(self, node, work=OS, pod=None, tries=1):
        """Kubernetes runs it only where `pod` is given."""
        plan = await self.plan(work)
        labels = job_labels(plan.name, node, _hash(plan))
        spec = {
            "backoffLimit": tries - 1,
            "template": {"metadata": {"labels": labels}, "spec": pod or pod_spec()},
        }
        spec |= {} if pod else {"managedBy": "os.test/nobody"}
        await self.plan_says("SyncJob", [node], work)
        metadata = {"name": f"apply-{work.phase}-{node}", "labels": labels}
        return await self.kube.create(JOB, {"metadata": metadata, "spec": spec})

    async def add_job_pod(self, job, node, state):
        labels = job.metadata.labels | {"batch.kubernetes.io/controller-uid": job.metadata.uid}
        metadata = {"generateName": "apply-", "labels": labels, "ownerReferences": [JOB.reference(job)]}
        pod = await self.kube.create(POD, {"metadata": metadata, "spec": pod_spec(nodeName=node)})
        end = state.get("terminated")
        phase = ("Failed" if end["exitCode"] else "Succeeded") if end else "Pending"
        status = {"phase": phase, "containerStatuses": [{"name": "upgrade", "state": state}]}
        return await self.kube.patch_status(POD, pod.name, {"status": status})

    async def fail_job(self, job):
        conditions = [condition(each, reason="BackoffLimitExceeded") for each in ("FailureTarget", "Failed")]
        await self.kube.patch_status(
            JOB, job.name, {"status": {"startTime": _now(), "conditions": conditions}}
        )

    async def finish_job(self, job, node, work=OS):
        """As the controller does, whatever state the node is in."""
        conditions = [condition("SuccessCriteriaMet"), condition("Complete")]
        status = {"startTime": _now(), "completionTime": _now(), "conditions": conditions}
        await self.kube.patch_status(JOB, job.name, {"status": status})
        await self.label_done(node, work)
        await self.plan_says("Complete", work=work)

    async def label_done(self, node, work=OS):
        plan = await self.plan(work)
        change = {
            "metadata": {"labels": {done_label(plan.name): _hash(plan)}},
            "spec": {"unschedulable": False},
        }
        await self.kube.patch(NODE, node, change)

    async def upgrade(self, node):
        await self.admit(node)
        await self.finish_job(await self.add_job(node), node)
        await self.kubelet_says(node, bootID="second")


def _hash(plan):
    return plan_hash(plan.spec.version, plan.spec.service_account_name)


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
