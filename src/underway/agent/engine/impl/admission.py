"""This module finds out why a StatefulSet has no pod, and keeps its pull Secrets up to date."""

from underway.agent.engine.impl import children
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.pod_states import blocking_pull_failure
from underway.api import GROUP, Engine, Unparsed, timestamp
from underway.core.kube import STATEFUL_SET, refusal_of

REFUSED = "the cluster refuses it: "
"""An engine's status begins with this while a quota, a policy or the API server is in its way."""
LOOK_S = 2.0

_WHOLE = STATEFUL_SET.read_as(Unparsed)
_WOKEN_ANNOTATION = f"{GROUP}/woken"


class Admission:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps
        self._look_at: float | None = None
        self.refusal = ""

    @property
    def awaits_pod(self) -> bool:
        return self._look_at is not None

    async def review(self, engine: Engine, waiting: bool) -> None:
        """Set `refusal`. A pod that is absent only for a moment costs no call."""
        deps = self._deps
        absent = [
            name
            for name in children.set_names(engine)
            if waiting and not deps.pods.get(children.pod_name(name))
        ]
        if not absent:
            self._look_at, self.refusal = None, ""
        elif self._look_at is None:
            self._look_at = deps.clock.now() + LOOK_S
        elif deps.clock.now() >= self._look_at:
            self._look_at = deps.clock.now() + LOOK_S
            self.refusal = next(filter(None, [await self._look(name) for name in absent]), "")

    async def _look(self, name: str) -> str:
        deps = self._deps
        if not ((present := await deps.kube.get(_WHOLE, name)) and present.spec.get("replicas")):
            return ""
        if refusal := await refusal_of(deps.kube, name, present.spec["template"]):
            return f"{REFUSED}{refusal}"
        # After many refusals, the StatefulSet's controller would wait for up to a quarter of an hour.
        change = {"metadata": {"annotations": {_WOKEN_ANNOTATION: timestamp(deps.clock.date())}}}
        await deps.stateful_sets.patch(name, change)
        return ""

    async def renew_pull_secrets(self, engine: Engine) -> None:
        """Give the StatefulSets the cluster's pull Secrets, and delete a pod that is stuck without them."""
        deps, wanted = self._deps, self._deps.own.settings.image_pull_secrets
        for name in children.set_names(engine):
            known = deps.stateful_sets.get(name)
            if (
                known
                and not children.has_pull_secrets(known, wanted)
                and (present := await deps.kube.get(_WHOLE, name))
            ):
                await deps.stateful_sets.patch(name, children.new_pull_secrets(present, wanted))
            pod = deps.pods.get(children.pod_name(name))
            if known and pod and not pod.deleting and blocking_pull_failure(pod):
                given = {each.name for each in pod.spec.image_pull_secrets}
                if any(each.name not in given for each in wanted):
                    await deps.pods.delete(pod)
