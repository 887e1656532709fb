"""Stands in for the StatefulSet controller, the scheduler and the kubelets. A pod runs as soon as it is made."""

import itertools

from underway.api import Kind, Object, Part
from underway.core import WorkQueue
from underway.kube import NODE, POD

_NODES = 50
_RUNNING = {"name": "main", "image": "light", "imageID": "", "ready": True, "state": {"running": {}}}


class _Spec(Part, frozen=True, kw_only=True):
    replicas: int
    template: dict


class _StatefulSet(Object, frozen=True, kw_only=True):
    spec: _Spec


_STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets", _StatefulSet)


async def run_pod(pods, name, template, node, host):
    metadata = template["metadata"] | {"name": name}
    await pods.create({"metadata": metadata, "spec": template["spec"] | {"nodeName": node}})
    status = {
        "phase": "Running",
        "podIP": host,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [_RUNNING | {"restartCount": 0}],
    }
    await pods.patch_status(name, {"status": status})


async def start_kubelets(cluster, services, engines):
    """Returns the pods."""
    nodes = [f"node-{number}" for number in range(_NODES)]
    for node in nodes:
        status = {
            "allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": node, "labels": {"kubernetes.io/hostname": node}}
        await cluster.kube.create(NODE, {"metadata": metadata, "status": status})
    homes = dict(zip(engines, itertools.cycle(nodes)))
    sets, pods = await cluster.store(services, _STATEFUL_SET), await cluster.store(services, POD)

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
            await run_pod(pods, f"{name}-0", stateful_set.spec.template, homes[name], engine.host)

    async def owners():
        async for name in pods.changes():
            yield name.removesuffix("-0")

    queue = WorkQueue("kubelets", reconcile)
    services.start("kubelets", lambda: queue.run(sets.changes(), owners()))
    return pods
