"""This module reads the state of a namespace's ingress for `status` and `wait`."""

import asyncio
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from underway.api import names
from underway.cli.reach import ask_pod
from underway.core import Refused, Unavailable
from underway.core.kube import DEPLOYMENT, POD, Kube, Pod, Workload
from underway.core.web import TOKEN_HEADER
from underway.ingress import COMPONENT, NAME, ROUTES_PATH, STATE_PATH, RouteReport, State

T = TypeVar("T")

_STATE_S = 5.0
_ROUTES_S = 10.0


def _rolled_out(deployment: Workload) -> bool:
    now = deployment.status
    counts = {deployment.spec.replicas, now.replicas, now.updated_replicas, now.available_replicas}
    return now.observed_generation == deployment.metadata.generation and len(counts) == 1


async def find_ingress(kube: Kube) -> Workload | None:
    try:
        return await kube.get(DEPLOYMENT, NAME)
    except Refused:
        # Rights to a topology's own resources are enough for the rest.
        return None


async def gather_ingress(kube: Kube, deployment: Workload) -> dict[str, Any]:
    pods = await _pods(kube)
    replicas = await asyncio.gather(*(_replica(kube, pod) for pod in pods))
    why, _ = _why_not(deployment, replicas)
    report = {"ready": why is None, "message": why or "ready", "replicas": replicas}
    serving = [pod for pod, replica in zip(pods, replicas, strict=True) if replica["serving"]]
    if not serving:
        return report | {"routes": None, "routes_problem": "no replica that serves can be asked"}
    try:
        routes = await _ask(kube, serving[0], ROUTES_PATH, list[RouteReport], _ROUTES_S)
    except Unavailable as error:
        return report | {"routes": None, "routes_problem": str(error)}
    return report | {"routes": msgspec.to_builtins(routes), "routes_problem": None}


async def why_ingress_waits(kube: Kube, deployment: Workload) -> tuple[str | None, bool]:
    """Return why the ingress is not ready, or None, and whether it has stalled."""
    return _why_not(deployment, await asyncio.gather(*(_replica(kube, pod) for pod in await _pods(kube))))


def _why_not(deployment: Workload, replicas: Sequence[dict[str, Any]]) -> tuple[str | None, bool]:
    if troubles := [trouble for replica in replicas for trouble in replica["troubles"]]:
        return troubles[0], True
    if not deployment.spec.replicas:
        return "the ingress is scaled to zero", True
    if not _rolled_out(deployment):
        return f"waiting for {deployment.spec.replicas} ready replicas of the latest ingress", False
    for replica in replicas:
        # Someone who may not ask the replicas has to take the Deployment's word.
        if not replica["problem"] and not (replica["serving"] and replica["settled"]):
            return f"{replica['name']} is still configuring HAProxy", False
    return None, False


async def _pods(kube: Kube) -> list[Pod]:
    pods = await kube.list(POD, {names.COMPONENT_LABEL: COMPONENT})
    return [pod for pod in pods if not pod.deleting and not pod.ended]


async def _replica(kube: Kube, pod: Pod) -> dict[str, Any]:
    about = {"name": pod.name, "node": pod.spec.node_name}
    try:
        state = await _ask(kube, pod, STATE_PATH, State, _STATE_S)
    except Unavailable as error:
        return about | {"serving": None, "settled": None, "troubles": _failures(pod), "problem": str(error)}
    return about | msgspec.structs.asdict(state) | {"problem": None}


def _failures(pod: Pod) -> list[str]:
    """Report the pod's containers that do not start. A bad setting ends a replica before it can be asked."""
    return [
        f"{pod.name} does not start ({waiting.reason}); see `kubectl describe pod {pod.name}`"
        for each in pod.status.container_statuses
        if (waiting := each.state.waiting) and waiting.reason.endswith("BackOff")
    ]


async def _ask(kube: Kube, pod: Pod, path: str, answer: type[T], timeout_s: float) -> T:
    if pod.status.phase != "Running":
        raise Unavailable(f"{pod.name} is {pod.status.phase}")
    try:
        async with asyncio.timeout(timeout_s):
            code, content = await ask_pod(kube, pod.name, path, {TOKEN_HEADER: pod.metadata.uid})
        if code == 200:
            return msgspec.json.decode(content, type=answer)
    except TimeoutError:
        raise Unavailable(f"{pod.name} does not answer") from None
    except msgspec.DecodeError as error:
        raise Unavailable(f"cannot read the answer of {pod.name}: {error}") from None
    cause = "you may not get pods/proxy" if code == 403 else f"the answer is {code}"
    raise Unavailable(f"cannot ask {pod.name}: {cause}")
