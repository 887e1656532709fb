"""These are the engine-operator's steps for a stock image.

The engine has one pod, whose process 1 starts and stops it.
"""

from collections.abc import Callable

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.placement import placement_of
from underway.agent.engine.impl.pod_states import evicted, lost_container, not_running, run_of
from underway.agent.engine.impl.runner import ROLE
from underway.agent.engine.impl.status import Progress, StatusWriter
from underway.agent.engine.impl.tasks import Tasks, erase_data, run_starter, run_stopper
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, EnginePhase, Object
from underway.core import Unavailable
from underway.core.kube import Pod


class StockRunner:
    def __init__(
        self,
        name: str,
        control: Control,
        review: Callable[[], None],
        tasks: Tasks,
        status: StatusWriter,
        deps: Dependencies,
    ) -> None:
        self._name = name
        self._control = control
        self._status = status
        self._deps = deps
        self._review = review
        self._tasks = tasks

    @property
    def _pod(self) -> Pod | None:
        return self._deps.pods.get(children.pod_name(self._name))

    async def converge(self, engine: Engine) -> Progress:
        deps = self._deps
        self._review()
        if lost_container(deps.engines.get(self._name) or engine, self._pod):
            losses = self._status.latest(engine).losses
            losses = losses if evicted(self._pod) else healing.with_loss(losses, deps.clock.date())
            await self._status.publish(
                engine, ("WaitingForPods", "its pod was lost"), starter=None, losses=losses
            )
            if healing.disabled(losses):
                deps.events.warning(ROLE, ENGINE, engine, "Disabled", healing.DISABLED)
        stateful_set = await self._apply(engine)
        pod = self._pod
        if pod and not pod.deleting and children.template_of(pod) != children.template_of(stateful_set):
            await deps.pods.delete(pod)
            return "WaitingForPods", "the old pod is ending"
        if healing.disabled(self._status.latest(engine).losses):
            return "Disabled", healing.DISABLED
        if (why := not_running(pod)) or pod is None:
            return "WaitingForPods", why or ""
        return await self._start(engine, pod)

    async def remove(self, engine: Engine) -> Progress | None:
        deps = self._deps
        if stateful_set := deps.stateful_sets.get(self._name):
            if pod := self._pod:
                await self._stop(engine, pod, "Removing")
            await deps.stateful_sets.delete(stateful_set)
        return ("Removing", "its pod is ending") if self._pod or deps.stateful_sets.get(self._name) else None

    async def _apply(self, engine: Engine) -> Object:
        """Apply the StatefulSet for the engine's spec, and return it.

        A new Underway may render another template for the same spec. That alone changes nothing.
        """
        deps, driver = self._deps, self._deps.drivers[engine.spec.driver]
        present = deps.stateful_sets.get(self._name)
        if present and children.made_for(present, engine):
            return present
        placement = placement_of(engine, deps.claims.get(self._name))
        manifest = children.stateful_sets(engine, driver, placement)[self._name]
        if (pod := self._pod) and children.template_of(pod) != children.template_digest(engine, driver):
            await self._stop(engine, pod, "Stopping")
        # A new spec may be the cure, so it gets a fresh count of lost pods.
        await self._status.publish(engine, ("WaitingForPods", "applying its children"), losses=())
        if present:
            result = await deps.stateful_sets.patch(self._name, children.renewal(present, manifest))
        else:
            result = await deps.stateful_sets.create(manifest)
        deps.events.normal(
            ROLE, ENGINE, engine, "ChildrenApplied", f"applied its children for {engine.spec.image}"
        )
        return result

    async def _stop(self, engine: Engine, pod: Pod, phase: EnginePhase) -> None:
        """Stop the engine.

        A stop that fails is recorded and passed over: the pod's deletion signals the engine again.
        """
        status = self._status.latest(engine)
        stopped = status.starter is None and status.stopper is not None and status.stopper.pod == run_of(pod)
        if not stopped and not not_running(pod):
            await self._status.publish(engine, (phase, "stopping the engine"), starter=None, stopper=None)
            await self._status.publish(
                engine,
                (phase, "the engine has stopped"),
                stopper=await run_stopper(self._deps, self._tasks, engine, pod),
            )

    async def _start(self, engine: Engine, pod: Pod) -> Progress:
        status, order = self._status.latest(engine), engine.spec.order
        if not (status.starter and status.starter.succeeded):
            if why := healing.backing_off(status.losses, self._deps.clock.date()):
                return "Starting", why
            self._review()
            if order and order.action == "Reseed" and status.reseeded != order.id:
                await erase_data(self._deps, engine, pod)
                await self._status.publish(engine, ("Starting", "its data is erased"), reseeded=order.id)
            await self._status.publish(engine, ("Starting", "starting the engine"))
            result = await run_starter(self._deps, self._tasks, engine, pod)
            await self._status.publish(engine, ("Starting", result.message), starter=result)
            await self._control.probe_now()
            if not result.succeeded:
                raise Unavailable(result.message)
        elif status.phase == "Running":
            return "Running", "the engine runs"
        if not self._control.view().answers_in(pod):
            return "Starting", f"the engine does not answer yet; see `kubectl logs {pod.name}`"
        if why := self._control.view().not_configured(engine):
            return "Starting", why
        return "Running", "the engine runs"
