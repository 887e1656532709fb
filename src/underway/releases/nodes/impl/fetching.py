"""This module finds out whether an image can be pulled, with a pod that runs nothing of the image."""

import asyncio

from underway.api import names
from underway.clusters.link.upgrades import Outcome
from underway.core import Clock
from underway.core.kube import CONTROL_PLANE_LABEL, POD, Kube, Manifest, Own, OwnPod, Pod, confined, own_pod
from underway.releases.nodes.impl.plans import digest
from underway.releases.nodes.impl.stopwatch import Stopwatch

_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "fetch"}
_CONTAINER = "fetch"
_PATIENCE_S = 900
_FORGOTTEN_S = 60
_SWEEP_S = 2
_AFTER_THE_PULL = "CreateContainerConfigError", "CreateContainerError", "RunContainerError"


def fetch_manifest(name: str, image: str, own: Own) -> Manifest:
    container = {
        "name": _CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        # The runtime mounts this over the image, and it cannot be executed.
        "command": ["/dev/null"],
        "resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "100m", "memory": "32Mi"}},
        "securityContext": confined(),
    }
    tolerations = [
        {"key": taint, "operator": "Exists"}
        for taint in (CONTROL_PLANE_LABEL, "node.kubernetes.io/unschedulable")
    ]
    spec: Manifest = own_pod(container) | {"restartPolicy": "Never", "tolerations": tolerations}
    spec["securityContext"] |= own.ids_for_any_image
    return own.fitted({"name": name, "labels": _LABELS}, spec, ends=True)


def fetch_outcome(image: str, pod: Pod, waited_s: float) -> Outcome:
    status = pod.status_of(_CONTAINER)
    if failure := status.pull_failure:
        return Outcome("Failed", f"{image} cannot be pulled: {failure.message or failure.reason}")
    state = status.state
    # The kubelet reports this end for a container that it never made.
    ran = state.terminated and state.terminated.reason != "ContainerStatusUnknown"
    if ran or state.running or (state.waiting and state.waiting.reason in _AFTER_THE_PULL):
        return Outcome("Succeeded")
    if pod.ended:
        return Outcome("Failed", f"the pod that was to pull {image} has ended: {pod.status.message}")
    doing = f"no node can pull {image}: {pod.unscheduled}" if pod.unscheduled else f"{image} is being pulled"
    if waited_s >= _PATIENCE_S:
        return Outcome("Failed", f"after {_PATIENCE_S} s, {doing}")
    return Outcome("InProgress", doing)


class Fetcher:
    def __init__(self, kube: Kube, own: OwnPod, clock: Clock) -> None:
        self._kube = kube
        self._own = own
        self._clock = clock
        self._stopwatches: dict[str, Stopwatch] = {}
        self._asked_at: float | None = clock.now()
        """This is None once all pods are swept up. It starts set, as an earlier agent may have left a pod."""

    async def fetch(self, image: str) -> Outcome:
        name = f"underway-fetch-{digest(image)}"
        self._asked_at = self._clock.now()
        manifest = fetch_manifest(name, image, await self._own.read())
        pod = await self._kube.get(POD, name) or await self._kube.create(POD, manifest)
        stopwatch = self._stopwatches.setdefault(name, Stopwatch(self._clock))
        outcome = fetch_outcome(image, pod, stopwatch.waited_s(pod.metadata.uid))
        if outcome.state != "InProgress":
            await self._remove(pod)
        return outcome

    async def remove_leftovers(self) -> None:
        for pod in await self._kube.list(POD, _LABELS):
            await self._remove(pod)

    async def remove_forgotten(self) -> None:
        """Remove the pods that nobody asks about any longer.

        A Release can be changed or deleted during its checks, and then nobody asks again.
        """
        while True:
            await asyncio.sleep(_SWEEP_S)
            if self._asked_at is not None and self._clock.now() - self._asked_at >= _FORGOTTEN_S:
                await self.remove_leftovers()
                self._asked_at = None

    async def _remove(self, pod: Pod) -> None:
        await self._kube.delete(POD, pod, grace_s=0)
        self._stopwatches.pop(pod.name, None)
