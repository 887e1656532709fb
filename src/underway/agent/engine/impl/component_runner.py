"""These are the engine-operator's steps for a user's own pods, which start in order and stop in reverse.

Nothing of ours runs in the pods, so a component is started by giving its StatefulSet a pod, and stopped by
taking that away. A component that runs is stopped only for a new spec, which means under the permit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.labels import PART_LABEL, PART_OF_LABEL
from underway.agent.engine.impl.pod_states import evicted, lost_components, not_running, run_of
from underway.agent.engine.impl.runner import Runner
from underway.agent.engine.impl.status import Progress
from underway.agent.engine.impl.tasks import STARTER, STOPPER, Scaling
from underway.api import ENGINE, Component, ComponentStatus, Engine, EnginePhase, custom_problems, timestamp
from underway.core import Refused, Unavailable
from underway.core.kube import Pod


@dataclass(frozen=True)
class ComponentRunner(Runner):
    _scaled: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """This holds each StatefulSet's UID, generation and replicas as we left them. The cache has no specs."""

    async def converge(self, engine: Engine) -> Progress:
        await self._count_losses(engine)
        await self._apply(engine)
        wanted = set(children.set_names(engine))
        if outdated := [pod for pod in self._pods() if self._outdated(pod, wanted)]:
            return await self._stop_last(engine, outdated, "Stopping")
        await self._delete_sets(but=wanted)
        return await self._start_in_order(engine)

    async def remove(self, engine: Engine) -> Progress | None:
        if pods := self._pods():
            return await self._stop_last(engine, pods, "Removing")
        await self._delete_sets(but=set())
        return ("Removing", "its StatefulSets are being deleted") if self._sets() else None

    async def _apply(self, engine: Engine) -> None:
        """Apply the StatefulSets for the engine's spec.

        No pod changes by this, so a template that the API server refuses has stopped nothing.
        """
        deps, sets = self.deps, self.deps.stateful_sets
        names = children.set_names(engine)
        if all((present := sets.get(name)) and children.made_for(present, engine) for name in names):
            return
        if problem := next(custom_problems(msgspec.to_builtins(engine.spec)), None):
            raise Refused(f"spec.{problem}")
        if self.status.latest(engine).losses:
            await self._forget_losses(engine)
        for name, manifest in (await self._manifests(engine)).items():
            if (present := sets.get(name)) is None:
                await sets.create(manifest)
            elif children.stays_in_place(present, engine, deps.drivers[engine.spec.driver]):
                await sets.patch(name, children.acknowledgement(engine))
            elif not children.made_for(present, engine):
                if not _alive(deps.pods.get(children.pod_name(name))):
                    await self._scale(name, 0)
                await sets.patch(name, children.renewal(present, manifest))
        self._report_applied(engine)

    async def _count_losses(self, engine: Engine) -> None:
        status = self.status.latest(engine)
        self.review()
        if lost := lost_components(status, self._pods()):
            message = f"its {next(iter(lost)).name} pod was lost"
            left = tuple(each for each in status.components if each not in lost)
            await self._record_loss(engine, message, all(map(evicted, lost.values())), components=left)

    async def _stop_last(self, engine: Engine, pods: Sequence[Pod], phase: EnginePhase) -> Progress:
        for each in self._sets():
            if not _alive(self.deps.pods.get(children.pod_name(each))):
                await self._scale(each, 0)
        pod = max(pods, key=children.place_of)
        component, stateful_set = pod.metadata.labels[PART_LABEL], pod.name.removesuffix("-0")
        progress = phase, f"stopping {component}"
        if pod.deleting or self._has_replicas(stateful_set, 0):
            return progress
        started = self.status.latest(engine).components
        left = tuple(each for each in started if each.pod != pod.metadata.uid)
        await self.status.publish(engine, progress, components=left)
        self.deps.events.normal(STOPPER, ENGINE, engine, "ComponentStopping", progress[1])
        if stateful_set == self.name and not not_running(pod):
            await self._stop_main(engine, pod, progress)
        if self.deps.stateful_sets.get(stateful_set):
            await self._run(STOPPER, engine, stateful_set)
        else:
            await self.deps.pods.delete(pod)
        return progress

    async def _stop_main(self, engine: Engine, pod: Pod, progress: Progress) -> None:
        """Stop the engine in its main pod.

        A stop that fails is recorded and passed over: the pod then has its whole grace period.
        """
        problem = None
        try:
            await self.control.stop()
        except (Unavailable, Refused) as error:
            problem = str(error)
        else:
            await self._run(STOPPER, engine, self.name, stopped_run=run_of(pod))
        result = self._task_result(STOPPER, engine, pod, problem)
        await self.status.publish(engine, progress, stopper=result)

    async def _start_in_order(self, engine: Engine) -> Progress:
        """Start the components in their order, and return the first wait among them."""
        waits: list[Progress] = []
        its_turn = True
        for component in children.components(engine):
            name = children.set_name(self.name, component)
            pod = self.deps.pods.get(children.pod_name(name))
            if pod and _entry(component, pod) in self.status.latest(engine).components:
                waits += [("WaitingForPods", f"{component.name}: {why}")] if (why := not_running(pod)) else []
                continue
            if not_running(pod) and (hold := self._hold(engine, its_turn)):
                await self._scale(name, 0)
                wait: Progress | None = hold
            else:
                if pod is None and not self._has_replicas(name, 1):
                    await self.status.publish(engine, ("Starting", f"starting {component.name}"))
                    await self._run(STARTER, engine, name)
                await self._scale(name, 1)
                wait = await self._await_start(engine, component, pod)
            if wait:
                waits.append((wait[0], f"{component.name}: {wait[1]}"))
                its_turn = False
        return waits[0] if waits else ("Running", "the engine runs")

    def _hold(self, engine: Engine, its_turn: bool) -> Progress | None:
        """Return why a component gets no pod now, or None if it may have one."""
        losses = self.status.latest(engine).losses
        if healing.disabled(losses):
            return "Disabled", healing.DISABLED
        if why := healing.backing_off(losses, self.deps.clock.date()):
            return "Starting", why
        return None if its_turn else ("WaitingForPods", "it waits for the component before it")

    async def _await_start(self, engine: Engine, component: Component, pod: Pod | None) -> Progress | None:
        if pod is None:
            look = f"kubectl describe statefulset {children.set_name(self.name, component)}"
            return "WaitingForPods", f"{not_running(pod)}; see `{look}`"
        if why := not_running(pod):
            return "WaitingForPods", why
        logs = f"see `kubectl logs {pod.name}`"
        if not component.main:
            why = None if pod.ready else f"it is not ready yet; {logs}"
        elif not self.control.view().answers_in(pod):
            why = f"{self.control.view().problem or 'it does not answer yet'}; {logs}"
        else:
            why = self.control.view().not_configured(engine)
        if why:
            return "Starting", why
        started = (*self.status.latest(engine).components, _entry(component, pod))
        message = f"started {component.name}"
        await self.status.publish(engine, ("Starting", message), components=started)
        self.deps.events.normal(STARTER, ENGINE, engine, "ComponentStarted", message)
        return None

    def _outdated(self, pod: Pod, wanted: set[str]) -> bool:
        name = pod.name.removesuffix("-0")
        stateful_set = self.deps.stateful_sets.get(name) if name in wanted else None
        return stateful_set is None or children.template_of(pod) != children.template_of(stateful_set)

    def _pods(self) -> list[Pod]:
        """Return the engine's pods, except companions that are overdue to end.

        A companion on a dead node never ends, and must not keep those before it from being stopped.
        """
        own = self.deps.pods.labelled(PART_OF_LABEL, self.name)
        now = timestamp(self.deps.clock.date())
        return [pod for pod in own if pod.name == children.pod_name(self.name) or not pod.overdue(now)]

    def _sets(self) -> list[str]:
        return [each.name for each in self.deps.stateful_sets.labelled(PART_OF_LABEL, self.name)]

    async def _delete_sets(self, but: set[str]) -> None:
        for name in self._sets():
            if name not in but and (stateful_set := self.deps.stateful_sets.get(name)):
                await self.deps.stateful_sets.delete(stateful_set)

    def _has_replicas(self, name: str, replicas: int) -> bool:
        found = self.deps.stateful_sets.get(name)
        about = found.metadata if found else None
        return about is not None and self._scaled.get(name) == (about.uid, about.generation, replicas)

    async def _run(self, task: str, engine: Engine, name: str, stopped_run: str = "") -> None:
        replicas = int(task == STARTER)
        if self._has_replicas(name, replicas) or not (found := self.deps.stateful_sets.get(name)):
            return
        scaling = Scaling(name, found.metadata.generation, stopped_run)
        try:
            problem = await self.run_task(task, engine, str(scaling))
        except Refused as error:
            if task == STARTER:
                raise
            problem = str(error)
            self.deps.events.warning(STOPPER, ENGINE, engine, "StopFailed", problem)
        if problem and task == STARTER:
            raise Unavailable(problem)
        # The cache may not have seen the task's write yet. A stopper that has failed is passed over.
        await self._scale(name, replicas)

    async def _scale(self, name: str, replicas: int) -> None:
        if not self._has_replicas(name, replicas):
            result = await self.deps.stateful_sets.patch(name, {"spec": {"replicas": replicas}})
            self._scaled[name] = result.metadata.uid, result.metadata.generation, replicas


def _alive(pod: Pod | None) -> bool:
    return pod is not None and not pod.deleting


def _entry(component: Component, pod: Pod) -> ComponentStatus:
    return ComponentStatus(name=component.name, pod=pod.metadata.uid)
