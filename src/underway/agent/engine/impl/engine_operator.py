"""The engine-operator stops an engine if need be, applies its children, awaits its pods, and starts it.

The operator heals a lost pod by the same steps, with backoff, and up to a limit.
"""

import contextlib
from collections.abc import Callable

from underway.agent.engine.impl import children, users
from underway.agent.engine.impl.admission import LOOK_S, REFUSED, Admission
from underway.agent.engine.impl.component_runner import ComponentRunner
from underway.agent.engine.impl.dependencies import Dependencies, dropped, dropped_with_volume
from underway.agent.engine.impl.placement import placement_of
from underway.agent.engine.impl.runner import ROLE, Runner
from underway.agent.engine.impl.status import Progress, StatusWriter
from underway.agent.engine.impl.stock_runner import StockRunner
from underway.agent.engine.impl.tasks import RunTask
from underway.agent.engine.impl.view import Control
from underway.agent.engine.impl.volumes import awaits_other_class
from underway.api import ENGINE, Engine, amount
from underway.core import Mailbox, Refused, Terminating
from underway.core.kube import Claim, Forbidden, Retries, unhurried
from underway.drivers import Launch

_RECHECK_S = {"Starting": 0.5, "Stopping": 5.0, "Removing": 5.0}
"""These phases are polled, since they can end with no change in any object."""


class EngineOperator:
    def __init__(
        self,
        engine: Engine,
        control: Control,
        review: Callable[[], None],
        run_task: RunTask,
        health: Callable[[], tuple[str, ...]],
        deps: Dependencies,
        on_removed: Callable[[], None],
    ) -> None:
        """`review` runs the pod-monitor, where that shares our view of the pods.

        `health` gives the ailments.
        """
        self._name = engine.name
        self._health = health
        self._deps = deps
        self._on_removed = on_removed
        self._status = StatusWriter(deps, lambda: self.ailments)
        # The driver cannot change, and so neither can the runner.
        runner = ComponentRunner if children.components(engine) else StockRunner
        self._runner: Runner = runner(engine.name, control, review, run_task, self._status, deps)
        self._mailbox = Mailbox(f"{ROLE}-{engine.name}")
        self._retries = Retries(cap_s=5)
        self._admission = Admission(deps)
        self._volume_ailment: str | None = None
        self.removed = False

    @property
    def ailments(self) -> tuple[str, ...]:
        return tuple(filter(None, (self._volume_ailment, *self._health())))

    def wake(self) -> None:
        self._mailbox.wake()

    async def run(self) -> None:
        with unhurried():
            await self._mailbox.serve(self._turn)

    async def _turn(self) -> float | None:
        engine = self._deps.engines.get(self._name)
        if engine is None or self.removed:
            return None
        async with self._retries.reporting(
            lambda error: self._status.publish(engine, ("Pending", _in_words(error)))
        ):
            try:
                if dropped(engine):
                    progress = await self._remove(engine)
                else:
                    async with self._deps.termination.forbidding():
                        progress = await self._converge(engine)
            except Terminating:
                return None
            if not self.removed:
                await self._status.publish(engine, progress)
            self._retries.reset()
            return _RECHECK_S.get(progress[0], LOOK_S if self._admission.awaits_pod else None)
        return 0

    async def _converge(self, engine: Engine) -> Progress:
        deps, driver = self._deps, self._deps.drivers[engine.spec.driver]
        # A pod cannot be scheduled before it has a claim, so a new volume is made where the rules are met.
        await self._renew_placement(engine)
        await self._provide_volume(engine)
        if (service := deps.services.get(self._name)) is None:
            await deps.services.create(children.service(engine, driver))
        elif len(service.spec.ports) == 1:
            # The last release has made it, with no port for TLS. In an upgrade, the right comes later.
            with contextlib.suppress(Forbidden):
                await deps.services.patch(self._name, {"spec": children.service(engine, driver)["spec"]})
        if deps.budgets.get(self._name) is None:
            await deps.budgets.create(children.budget(engine, evictable=False))
        await self._admission.renew_pull_secrets(engine)
        progress = await self._runner.converge(engine)
        await self._admission.review(engine, waiting=progress[0] == "WaitingForPods")
        return ("WaitingForPods", self._admission.refusal) if self._admission.refusal else progress

    async def _renew_placement(self, engine: Engine) -> None:
        """Give the StatefulSet the present placement, and delete a waiting pod that has an older one.

        A pod that has a node is left alone, and so is one that may be about to get one.
        """
        deps, claim = self._deps, self._deps.claims.get(self._name)
        placement, present = placement_of(engine, claim), deps.stateful_sets.get(self._name)
        if present is None or not children.made_for(present, engine):
            return
        if not children.placed_by(present, engine, placement):
            change = children.new_placement(engine, deps.drivers[engine.spec.driver], placement)
            await deps.stateful_sets.patch(self._name, change)
        pod = deps.pods.get(children.pod_name(self._name))
        if pod is None or pod.spec.node_name or children.placed_by(pod, engine, placement):
            return
        if claim is None or pod.unscheduled:
            await deps.pods.delete(pod)

    async def _provide_volume(self, engine: Engine) -> None:
        """Create or grow the engine's volume claim.

        A volume that cannot be made as specified is only reported, since the engine must run all the same.
        """
        claims, wanted = self._deps.claims, engine.spec.storage
        claim = claims.get(self._name) or await self._create_volume(engine)
        if awaits_other_class(engine, claim):
            # A later turn makes the new claim, once this one has gone.
            await claims.delete(claim)
            return
        await self._mark_user(engine, claim)
        self._volume_ailment = None
        if wanted.class_name and claim.spec.storage_class_name != wanted.class_name:
            self._volume_ailment = f"its volume is not of class {wanted.class_name}, so it is to be replaced"
        elif amount(claim.spec.resources.requests["storage"]) < amount(wanted.size):
            try:
                await claims.patch(
                    self._name, {"spec": {"resources": {"requests": {"storage": wanted.size}}}}
                )
            except Refused as error:
                self._volume_ailment = f"its volume cannot grow to {wanted.size}: {error}"

    async def _create_volume(self, engine: Engine) -> Claim:
        deps, user = self._deps, self._user_of_image(engine)
        if user is not None:
            user = users.user_of_new_volume(engine, (await deps.own.read()).ids, user)
        return await deps.claims.create(children.claim(engine, user))

    async def _mark_user(self, engine: Engine, claim: Claim) -> None:
        """Note the user of a volume that an earlier version has made, before a new image can change it."""
        if users.marked_user(claim) is None and (of_image := self._user_of_image(engine)) is not None:
            pod = self._deps.pods.get(children.pod_name(self._name))
            mark = {users.USER_ANNOTATION: str(users.user_of_unmarked_volume(engine, pod, of_image))}
            await self._deps.claims.patch(self._name, {"metadata": {"annotations": mark}})

    def _user_of_image(self, engine: Engine) -> int | None:
        launch = self._deps.drivers[engine.spec.driver].launch(self._name, engine.spec)
        return launch.user if isinstance(launch, Launch) else None

    async def _remove(self, engine: Engine) -> Progress:
        deps = self._deps
        if progress := await self._runner.remove(engine):
            return progress
        if service := deps.services.get(self._name):
            await deps.services.delete(service)
        if budget := deps.budgets.get(self._name):
            await deps.budgets.delete(budget)
        message = "removed its pods and its Service; its volume stays"
        if dropped_with_volume(engine):
            message = "removed its pods, its Service and its volume"
            if claim := deps.claims.get(self._name):
                await deps.claims.delete(claim)
        deps.events.normal(ROLE, ENGINE, engine, "ChildrenRemoved", message)
        self.removed = True
        self._on_removed()
        return "Removing", "its pods and its Service have been removed"


def _in_words(error: Exception) -> str:
    return f"{REFUSED}{error}" if isinstance(error, Refused) else str(error)
