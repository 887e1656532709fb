"""These are the engine-operator's steps for a stock image.

The engine has one pod, whose process 1 starts and stops it.
"""

from underway.agent.engine.impl import children, healing
from underway.agent.engine.impl.pod_states import evicted, lost_container, memory_kill, not_running, run_of
from underway.agent.engine.impl.runner import Runner
from underway.agent.engine.impl.status import Progress
from underway.agent.engine.impl.tasks import STARTER, STOPPER, erase_data
from underway.api import Engine, EnginePhase, Object, TaskResult
from underway.core import Unavailable
from underway.core.kube import Pod


class StockRunner(Runner):
    @property
    def _pod(self) -> Pod | None:
        return self.deps.pods.get(children.pod_name(self.name))

    async def converge(self, engine: Engine) -> Progress:
        deps = self.deps
        self.review()
        if lost_container(deps.engines.get(self.name) or engine, self._pod):
            # The kubelet backs off after a kill for memory, and a greedy client must not disable the engine.
            excused = evicted(self._pod) or memory_kill(self._pod) is not None
            await self._record_loss(engine, "its pod was lost", excused, starter=None)
        if why := self._settings_on_trial(engine):
            return "Starting", why
        stateful_set = await self._apply(engine)
        pod = self._pod
        if pod and not pod.deleting and children.template_of(pod) != children.template_of(stateful_set):
            await deps.pods.delete(pod)
            return "WaitingForPods", "the old pod is ending"
        if healing.disabled(self.status.latest(engine).losses):
            return "Disabled", healing.DISABLED
        if (why := not_running(pod)) or pod is None:
            return "WaitingForPods", why or ""
        return await self._start(engine, pod)

    async def remove(self, engine: Engine) -> Progress | None:
        deps = self.deps
        if stateful_set := deps.stateful_sets.get(self.name):
            if pod := self._pod:
                await self._stop(engine, pod, "Removing")
            await deps.stateful_sets.delete(stateful_set)
        return ("Removing", "its pod is ending") if self._pod or deps.stateful_sets.get(self.name) else None

    def _settings_on_trial(self, engine: Engine) -> str | None:
        """Return why a spec that needs no new pod is not in the pod template yet.

        The running engine must take it first, since a new pod could not start with a value that it refuses.
        """
        pod, present, view = self._pod, self.deps.stateful_sets.get(self.name), self.control.view()
        if present is None or children.made_for(present, engine):
            return None
        if pod is None or not_running(pod) or not view.answers_in(pod):
            return None
        digest = children.template_digest(engine, self.deps.drivers[engine.spec.driver])
        same_pod = children.template_of(pod) == children.template_of(present) == digest
        return view.not_configured(engine) if same_pod else None

    async def _apply(self, engine: Engine) -> Object:
        """Apply the StatefulSet for the engine's spec, and return it.

        A new Underway may render another template for the same spec. That alone changes nothing.
        """
        deps, driver = self.deps, self.deps.drivers[engine.spec.driver]
        present = deps.stateful_sets.get(self.name)
        if present and children.made_for(present, engine):
            return present
        if present and children.stays_in_place(present, engine, driver):
            return await deps.stateful_sets.patch(self.name, children.acknowledgement(engine))
        manifest = (await self._manifests(engine))[self.name]
        if (pod := self._pod) and children.template_of(pod) != children.template_digest(engine, driver):
            await self._stop(engine, pod, "Stopping")
        await self._forget_losses(engine)
        if present:
            result = await deps.stateful_sets.patch(self.name, children.renewal(present, manifest))
        else:
            result = await deps.stateful_sets.create(manifest)
        self._report_applied(engine)
        return result

    async def _stop(self, engine: Engine, pod: Pod, phase: EnginePhase) -> None:
        """Stop the engine.

        A stop that fails is recorded and passed over: the pod's deletion signals the engine again.
        """
        status = self.status.latest(engine)
        stopped = status.starter is None and status.stopper is not None and status.stopper.pod == run_of(pod)
        if not stopped and not not_running(pod):
            await self.status.publish(engine, (phase, "stopping the engine"), starter=None, stopper=None)
            result = await self._run(STOPPER, engine, pod)
            await self.status.publish(engine, (phase, "the engine has stopped"), stopper=result)

    async def _start(self, engine: Engine, pod: Pod) -> Progress:
        status, order = self.status.latest(engine), engine.spec.order
        if not (status.starter and status.starter.succeeded):
            if why := healing.backing_off(status.losses, self.deps.clock.date()):
                return "Starting", why
            self.review()
            if order and order.action == "Reseed" and status.reseeded != order.id:
                await erase_data(self.deps, engine, pod)
                await self.status.publish(engine, ("Starting", "its data is erased"), reseeded=order.id)
            await self.status.publish(engine, ("Starting", "starting the engine"))
            result = await self._run(STARTER, engine, pod)
            await self.status.publish(engine, ("Starting", result.message), starter=result)
            await self.control.probe_now()
            if not result.succeeded:
                raise Unavailable(result.message)
        elif status.phase == "Running":
            return "Running", "the engine runs"
        if not self.control.view().answers_in(pod):
            return "Starting", f"the engine does not answer yet; see `kubectl logs {pod.name}`"
        if why := self.control.view().not_configured(engine):
            return "Starting", why
        return "Running", "the engine runs"

    async def _run(self, task: str, engine: Engine, pod: Pod) -> TaskResult:
        problem = await self.run_task(task, engine, run_of(pod))
        return self._task_result(task, engine, pod, problem)
