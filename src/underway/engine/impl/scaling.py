"""The starter's and the stopper's work on a user's own component: giving it a pod, or taking that away."""

from dataclasses import dataclass
from typing import Self

from underway.core import Refused, Unavailable
from underway.engine.impl.children import pod_name
from underway.kube import POD, STATEFUL_SET, Kube

_STOPPED_GRACE_S = 1
"""It cuts short the preStop hook, which would only waste time."""


@dataclass(frozen=True)
class Scaling:
    stateful_set: str
    generation: int
    """A task that comes after a later decision changes nothing."""
    stopped_pod: str = ""
    """The UID of a pod whose engine has stopped already."""

    def __str__(self) -> str:
        return f"{self.stateful_set}/{self.generation}/{self.stopped_pod}"

    @classmethod
    def read(cls, text: str) -> Self:
        stateful_set, generation, stopped_pod = text.split("/")
        return cls(stateful_set, int(generation), stopped_pod)

    async def perform(self, kube: Kube, replicas: int) -> str | None:
        """Returns what went wrong, if anything."""
        change = [
            {"op": "test", "path": "/metadata/generation", "value": self.generation},
            {"op": "replace", "path": "/spec/replicas", "value": replicas},
        ]
        try:
            pod = await kube.get(POD, pod_name(self.stateful_set)) if self.stopped_pod else None
            if pod and pod.metadata.uid == self.stopped_pod:
                await kube.delete(POD, pod, _STOPPED_GRACE_S)
            await kube.patch(STATEFUL_SET, self.stateful_set, change)
        except (Unavailable, Refused) as error:
            return str(error)
        return None
