"""These are the engine-operator's steps for a user's own pods, which start in order and stop in reverse.

Nothing of ours runs in the pods, so a component is started by giving its StatefulSet a pod, and stopped by
taking that away. A component that runs is stopped only for a new spec, which means under the permit.
"""

from collections.abc import Callable, Sequence

import msgspec

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.labels import PART_LABEL, PART_OF_LABEL
from underway.agent.engine.impl.placement import placement_of
from underway.agent.engine.impl.pod_states import evicted, lost_components, not_running, ready, run_of
from underway.agent.engine.impl.runner import ROLE
from underway.agent.engine.impl.scaling import Scaling
from underway.agent.engine.impl.status import Progress, StatusWriter
from underway.agent.engine.impl.tasks import STARTER, STOPPER, Tasks, task_result
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Component, ComponentStatus, Engine, EnginePhase, custom_problems, timestamp
from underway.core import Refused, Unavailable
from underway.core.kube import Pod


class ComponentRunner:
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
        self._scaled: dict[str, tuple[str, int, int]] = {}
        """This holds each StatefulSet's UID, generation and replicas as we left them.

        The cache has no specs.
        """

    async def converge(self, engine: Engine) -> Progress:
        await self._count_losses(engine)
        await self._apply(engine)
        wanted = {children.set_name(self._name, each) for each in children.components(engine)}
        if outdated := [pod for pod in self._pods() if self._outdated(pod, wanted)]:
            return await self._stop_last(engine, outdated, "Stopping")
        await self._delete_sets(but=wanted)
        return await self._start_in_order(engine)

    async def remove(self, engine: Engine) -> Progress | None:
        if pods := self._pods():
            return await self._stop_last(engine, pods, "Removing")
        await self._delete_sets(but=set())
        return ("Removing", "its StatefulSets are going") if self._sets() else None

    async def _apply(self, engine: Engine) -> None:
        """Apply the StatefulSets for the engine's spec.

        No pod changes by this, so a template that the API server refuses has stopped nothing.
        """
        deps, sets = self._deps, self._deps.stateful_sets
        names = [children.set_name(self._name, each) for each in children.components(engine)]
        if all((present := sets.get(name)) and children.made_for(present, engine) for name in names):
            return
        if problem := next(custom_problems(msgspec.to_builtins(engine.spec)), None):
            raise Refused(f"spec.{problem}")
        if self._status.latest(engine).losses:
            # A new spec may be the cure, so it gets a fresh count of lost pods.
            await self._status.publish(engine, ("WaitingForPods", "applying its children"), losses=())
        driver, placement = (
            deps.drivers[engine.spec.driver],
            placement_of(engine, deps.claims.get(self._name)),
        )
        for name, manifest in children.stateful_sets(engine, driver, placement).items():
            if (present := sets.get(name)) is None:
                await sets.create(manifest)
            elif not children.made_for(present, engine):
                if not _alive(deps.pods.get(children.pod_name(name))):
                    await self._scale(name, 0)
                await sets.patch(name, children.renewal(present, manifest))
        deps.events.normal(
            ROLE, ENGINE, engine, "ChildrenApplied", f"applied its children for {engine.spec.image}"
        )

    async def _count_losses(self, engine: Engine) -> None:
        status = self._status.latest(engine)
        self._review()
        if not (lost := lost_components(status, self._pods())):
            return
        losses = status.losses
        if not all(map(evicted, lost.values())):
            losses = healing.with_loss(losses, self._deps.clock.date())
        await self._status.publish(
            engine,
            ("WaitingForPods", f"its {next(iter(lost)).name} pod was lost"),
            components=tuple(each for each in status.components if each not in lost),
            losses=losses,
        )
        if healing.disabled(losses):
            self._deps.events.warning(ROLE, ENGINE, engine, "Disabled", healing.DISABLED)

    async def _stop_last(self, engine: Engine, pods: Sequence[Pod], phase: EnginePhase) -> Progress:
        for each in self._sets():
            if not _alive(self._deps.pods.get(children.pod_name(each))):
                await self._scale(each, 0)
        pod = max(pods, key=children.place_of)
        component, stateful_set = pod.metadata.labels[PART_LABEL], pod.name.removesuffix("-0")
        progress = phase, f"stopping {component}"
        if pod.deleting or self._has_replicas(stateful_set, 0):
            return progress
        started = self._status.latest(engine).components
        await self._status.publish(
            engine, progress, components=tuple(each for each in started if each.pod != pod.metadata.uid)
        )
        self._deps.events.normal(STOPPER, ENGINE, engine, "ComponentStopping", progress[1])
        if stateful_set == self._name and not not_running(pod):
            await self._stop_main(engine, pod, progress)
        if self._deps.stateful_sets.get(stateful_set):
            await self._run(STOPPER, engine, stateful_set)
        else:
            await self._deps.pods.delete(pod)
        return progress

    async def _stop_main(self, engine: Engine, pod: Pod, progress: Progress) -> None:
        """Stop the engine in its main pod.

        A stop that fails is recorded and passed over: the pod then has its whole grace period.
        """
        problem = None
        try:
            await self._control.stop()
        except (Unavailable, Refused) as error:
            problem = str(error)
        else:
            await self._run(STOPPER, engine, self._name, stopped_run=run_of(pod))
        result = task_result(self._deps, STOPPER, engine, pod, "Stop", "stopped the engine", problem)
        await self._status.publish(engine, progress, stopper=result)

    async def _start_in_order(self, engine: Engine) -> Progress:
        """Start the components in their order, and return the first wait among them."""
        waits: list[Progress] = []
        its_turn = True
        for component in children.components(engine):
            name = children.set_name(self._name, component)
            pod = self._deps.pods.get(children.pod_name(name))
            if pod and _entry(component, pod) in self._status.latest(engine).components:
                waits += [("WaitingForPods", f"{component.name}: {why}")] if (why := not_running(pod)) else []
                continue
            if not_running(pod) and (hold := self._hold(engine, its_turn)):
                await self._scale(name, 0)
                wait: Progress | None = hold
            else:
                if pod is None and not self._has_replicas(name, 1):
                    await self._status.publish(engine, ("Starting", f"starting {component.name}"))
                    await self._run(STARTER, engine, name)
                await self._scale(name, 1)
                wait = await self._await_start(engine, component, pod)
            if wait:
                waits.append((wait[0], f"{component.name}: {wait[1]}"))
                its_turn = False
        return waits[0] if waits else ("Running", "the engine runs")

    def _hold(self, engine: Engine, its_turn: bool) -> Progress | None:
        """Return why a component gets no pod now, or None if it may have one."""
        losses = self._status.latest(engine).losses
        if healing.disabled(losses):
            return "Disabled", healing.DISABLED
        if why := healing.backing_off(losses, self._deps.clock.date()):
            return "Starting", why
        return None if its_turn else ("WaitingForPods", "it waits for the component before it")

    async def _await_start(self, engine: Engine, component: Component, pod: Pod | None) -> Progress | None:
        if pod is None:
            look = f"kubectl describe statefulset {children.set_name(self._name, component)}"
            return "WaitingForPods", f"{not_running(pod)}; see `{look}`"
        if why := not_running(pod):
            return "WaitingForPods", why
        logs = f"see `kubectl logs {pod.name}`"
        if not component.main:
            why = None if ready(pod) else f"it is not ready yet; {logs}"
        elif not self._control.view().answers_in(pod):
            why = f"{self._control.view().problem or 'it does not answer yet'}; {logs}"
        else:
            why = self._control.view().not_configured(engine)
        if why:
            return "Starting", why
        started, message = self._status.latest(engine).components, f"started {component.name}"
        await self._status.publish(
            engine, ("Starting", message), components=(*started, _entry(component, pod))
        )
        self._deps.events.normal(STARTER, ENGINE, engine, "ComponentStarted", message)
        return None

    def _outdated(self, pod: Pod, wanted: set[str]) -> bool:
        name = pod.name.removesuffix("-0")
        stateful_set = self._deps.stateful_sets.get(name) if name in wanted else None
        return stateful_set is None or children.template_of(pod) != children.template_of(stateful_set)

    def _pods(self) -> list[Pod]:
        """Return the engine's pods, except companions that are overdue to end.

        A companion on a dead node never ends, and must not keep those before it from being stopped.
        """
        own = self._deps.pods.labelled(PART_OF_LABEL, self._name)
        now = timestamp(self._deps.clock.date())
        return [pod for pod in own if pod.name == children.pod_name(self._name) or not pod.overdue(now)]

    def _sets(self) -> list[str]:
        return [each.name for each in self._deps.stateful_sets.labelled(PART_OF_LABEL, self._name)]

    async def _delete_sets(self, but: set[str]) -> None:
        for name in self._sets():
            if name not in but and (stateful_set := self._deps.stateful_sets.get(name)):
                await self._deps.stateful_sets.delete(stateful_set)

    def _has_replicas(self, name: str, replicas: int) -> bool:
        found = self._deps.stateful_sets.get(name)
        about = found.metadata if found else None
        return about is not None and self._scaled.get(name) == (about.uid, about.generation, replicas)

    async def _run(self, task: str, engine: Engine, name: str, stopped_run: str = "") -> None:
        replicas = int(task == STARTER)
        if self._has_replicas(name, replicas) or not (found := self._deps.stateful_sets.get(name)):
            return
        scaling = Scaling(name, found.metadata.generation, stopped_run)
        try:
            problem = await self._tasks.run(task, engine, str(scaling))
        except Refused as error:
            if task == STARTER:
                raise
            problem = str(error)
            self._deps.events.warning(STOPPER, ENGINE, engine, "StopFailed", problem)
        if problem and task == STARTER:
            raise Unavailable(problem)
        # The cache may not have seen the task's write yet. A stopper that has failed is passed over.
        await self._scale(name, replicas)

    async def _scale(self, name: str, replicas: int) -> None:
        if not self._has_replicas(name, replicas):
            result = await self._deps.stateful_sets.patch(name, {"spec": {"replicas": replicas}})
            self._scaled[name] = result.metadata.uid, result.metadata.generation, replicas


def _alive(pod: Pod | None) -> bool:
    return pod is not None and not pod.deleting


def _entry(component: Component, pod: Pod) -> ComponentStatus:
    return ComponentStatus(name=component.name, pod=pod.metadata.uid)
