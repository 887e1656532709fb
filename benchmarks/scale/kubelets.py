"""Stands in for the StatefulSet controller, the scheduler and the kubelets. A pod runs at once."""

import itertools

from underway.api import Kind, Object, Part
from underway.core import Supervisor, WorkQueue
from underway.core.kube import NODE, POD

_NODES = [f"node-{number}" for number in range(50)]
_RUNNING = {"name": "main", "image": "light", "imageID": "", "ready": True, "state": {"running": {}}}


class _Spec(Part, frozen=True, kw_only=True):
    replicas: int
    template: dict


class _StatefulSet(Object, frozen=True, kw_only=True):
    spec: _Spec


_STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", _StatefulSet)


def pod_of(name, template, node):
    return {"metadata": template["metadata"] | {"name": name}, "spec": template["spec"] | {"nodeName": node}}


def running_at(host):
    status = {
        "phase": "Running",
        "podIP": host,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [_RUNNING | {"restartCount": 0}],
    }
    return {"status": status}


async def add_nodes(kube):
    for node in _NODES:
        status = {
            "allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": node, "labels": {"kubernetes.io/hostname": node}}
        await kube.create(NODE, {"metadata": metadata, "status": status})


async def run_kubelets(cluster, engines):
    async with Supervisor() as services:
        await _run(await cluster.store(services, _STATEFUL_SET), await cluster.store(services, POD), engines)


async def _run(sets, pods, engines):
    homes = dict(zip(engines, itertools.cycle(_NODES)))

    async def reconcile(name):
        if (engine := engines.get(name)) is None:
            return
        stateful_set, pod = sets.get(name), pods.get(f"{name}-0")
        wanted = stateful_set is not None and stateful_set.spec.replicas > 0
        if pod and (pod.deleting or not wanted):
            engine.kill()
            await pods.delete(pod, grace_s=0)
        elif wanted and pod is None:
            engine.kill()
            await engine.start()
            await pods.create(pod_of(f"{name}-0", stateful_set.spec.template, homes[name]))
            await pods.patch_status(f"{name}-0", running_at(engine.host))

    async def owners():
        async for name in pods.changes():
            yield name.removesuffix("-0")

    await WorkQueue("kubelets", reconcile).run(sets.changes(), owners())
