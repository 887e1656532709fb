"""The starter gives a user's own component a pod by scaling it up, and the stopper scales it down."""

from dataclasses import dataclass
from typing import Self

from underway.agent.engine.impl.children import pod_name
from underway.agent.engine.impl.pod_states import run_of
from underway.core import Refused, Unavailable
from underway.core.kube import POD, STATEFUL_SET, Kube

_STOPPED_GRACE_S = 1
"""This grace period cuts short the preStop hook, which would only waste time once the engine has stopped."""


@dataclass(frozen=True)
class Scaling:
    stateful_set: str
    generation: int
    """The StatefulSet must still have this generation, so a task after a later decision does nothing."""
    stopped_run: str = ""
    """If this is set, it names the run of a pod whose engine has stopped already."""

    def __str__(self) -> str:
        return f"{self.stateful_set}/{self.generation}/{self.stopped_run}"

    @classmethod
    def read(cls, text: str) -> Self:
        stateful_set, generation, stopped_run = text.split("/", 2)
        return cls(stateful_set, int(generation), stopped_run)

    async def perform(self, kube: Kube, replicas: int) -> str | None:
        """Scale the StatefulSet, and return what went wrong, if anything."""
        in_time = {"op": "test", "path": "/metadata/generation", "value": self.generation}
        change = [in_time, {"op": "replace", "path": "/spec/replicas", "value": replicas}]
        try:
            pod = await kube.get(POD, pod_name(self.stateful_set)) if self.stopped_run else None
            if pod and run_of(pod) == self.stopped_run:
                # The pod goes first, or the StatefulSet would give it its whole grace period.
                await kube.patch(STATEFUL_SET, self.stateful_set, [in_time])
                await kube.delete(POD, pod, _STOPPED_GRACE_S)
            await kube.patch(STATEFUL_SET, self.stateful_set, change)
        except (Unavailable, Refused) as error:
            return str(error)
        return None
