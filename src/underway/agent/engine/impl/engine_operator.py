"""The engine-operator stops an engine if need be, applies its children, awaits its pods, and starts it.

The operator heals a lost pod by the same steps, with backoff, and up to a limit.
"""

from collections.abc import Callable

from underway.agent.engine.impl import children
from underway.agent.engine.impl.component_runner import ComponentRunner
from underway.agent.engine.impl.dependencies import Dependencies, dropped
from underway.agent.engine.impl.placement import placement_of
from underway.agent.engine.impl.runner import ROLE, Runner
from underway.agent.engine.impl.status import Progress, StatusWriter
from underway.agent.engine.impl.stock_runner import StockRunner
from underway.agent.engine.impl.tasks import Tasks
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, amount
from underway.core import Mailbox, Refused, Terminating
from underway.core.kube import Retries, unhurried

_RECHECK_S = {"Starting": 0.5, "Stopping": 5.0, "Removing": 5.0}
"""These phases are polled, since they can end with no change in any object."""


class EngineOperator:
    def __init__(
        self,
        engine: Engine,
        control: Control,
        review: Callable[[], None],
        tasks: Tasks,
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
        self._runner: Runner = (
            ComponentRunner(engine.name, control, review, tasks, self._status, deps)
            if children.components(engine)
            else StockRunner(engine.name, control, review, tasks, self._status, deps)
        )
        self._mailbox = Mailbox(f"{ROLE}-{engine.name}")
        self._retries = Retries(cap_s=5)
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
            lambda error: self._status.publish(engine, ("Pending", str(error)))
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
            return _RECHECK_S.get(progress[0])
        return 0

    async def _converge(self, engine: Engine) -> Progress:
        deps, driver = self._deps, self._deps.drivers[engine.spec.driver]
        # A pod cannot be scheduled before it has a claim, so a new volume is made where the rules are met.
        await self._renew_placement(engine)
        await self._provide_volume(engine)
        if deps.services.get(self._name) is None:
            await deps.services.create(children.service(engine, driver))
        if deps.budgets.get(self._name) is None:
            await deps.budgets.create(children.budget(engine, evictable=False))
        return await self._runner.converge(engine)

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
        claim = claims.get(self._name) or await claims.create(children.claim(engine))
        self._volume_ailment = None
        if wanted.class_name and claim.spec.storage_class_name != wanted.class_name:
            self._volume_ailment = (
                f"its kept volume claim is not of class {wanted.class_name}; delete it to get one that is"
            )
        elif amount(claim.spec.resources.requests["storage"]) < amount(wanted.size):
            try:
                await claims.patch(
                    self._name, {"spec": {"resources": {"requests": {"storage": wanted.size}}}}
                )
            except Refused as error:
                self._volume_ailment = f"its volume cannot grow to {wanted.size}: {error}"

    async def _remove(self, engine: Engine) -> Progress:
        deps = self._deps
        if progress := await self._runner.remove(engine):
            return progress
        if service := deps.services.get(self._name):
            await deps.services.delete(service)
        if budget := deps.budgets.get(self._name):
            await deps.budgets.delete(budget)
        deps.events.normal(ROLE, ENGINE, engine, "ChildrenRemoved", "removed its children; its volume stays")
        self.removed = True
        self._on_removed()
        return "Removing", "its children have gone"
