"""The engine-operator: stops the engine if need be, applies its children, waits for its pod, starts it.

It heals a lost pod by the same steps, with backoff, and up to a limit.
Each step is read off the objects themselves, so a successor goes on wherever this one died.
"""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from underway.api import ENGINE, Engine, EnginePhase, Finding, Object, amount, conditions, timestamp
from underway.core import Backoff, Mailbox, Refused, Unavailable
from underway.engine.impl import children, healing
from underway.engine.impl.control import EngineControl
from underway.engine.impl.health_checker import HealthChecker
from underway.engine.impl.pod_monitor import PodMonitor, evicted, not_running, run_of
from underway.engine.impl.surroundings import Surroundings, released
from underway.engine.impl.tasks import erase_data, run_starter, run_stopper
from underway.kube import Conflict, Pod, status_change
from underway.web import join_address

ROLE = "engine-operator"

_RECHECK_S = 0.5
_DISABLED = (
    f"it has lost its pod over {healing.MAX_LOSSES} times, and stays stopped until a retry or a reseed"
)

Progress = tuple[EnginePhase, str]


class EngineOperator:
    def __init__(
        self,
        name: str,
        control: EngineControl,
        health: HealthChecker,
        around: Surroundings,
        on_removed: Callable[[], None],
    ) -> None:
        self._name = name
        self._control = control
        self._health = health
        self._around = around
        self._on_removed = on_removed
        self._monitor = PodMonitor(around.events)
        self._mailbox = Mailbox(f"{ROLE}-{name}")
        self._backoff = Backoff(cap_s=5)
        self._volume_ailment: str | None = None
        self.removed = False

    @property
    def ailments(self) -> tuple[str, ...]:
        return tuple(filter(None, (self._volume_ailment, *self._health.ailments)))

    def wake(self) -> None:
        self._mailbox.wake()

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    @property
    def _pod(self) -> Pod | None:
        return self._around.pods.get(children.pod_name(self._name))

    async def _turn(self) -> float | None:
        engine = self._around.engines.get(self._name)
        if engine is None or self.removed:
            return None
        try:
            progress = await (self._remove(engine) if released(engine) else self._converge(engine))
            if not self.removed:
                await self._publish(engine, progress)
        except (Unavailable, Refused) as error:
            if not isinstance(error, Conflict):
                with contextlib.suppress(Unavailable, Refused):
                    await self._publish(engine, ("Pending", str(error)))
            await asyncio.sleep(self._backoff.next_s())
            return 0
        self._backoff.reset()
        return _RECHECK_S if progress[0] == "Starting" else None

    async def _converge(self, engine: Engine) -> Progress:
        around, driver = self._around, self._around.drivers[engine.spec.driver]
        await self._provide_volume(engine)
        if around.services.get(self._name) is None:
            await around.services.create(children.service(engine, driver))
        if around.budgets.get(self._name) is None:
            await around.budgets.create(children.budget(engine, evictable=False))
        if self._monitor.lost(self._latest(engine), self._pod):
            losses = self._latest(engine).status.losses
            losses = losses if evicted(self._pod) else healing.with_loss(losses, around.clock.date())
            await self._publish(engine, ("WaitingForPods", "its pod was lost"), starter=None, losses=losses)
            if healing.disabled(losses):
                around.events.warning(ROLE, ENGINE, engine, "Disabled", _DISABLED)
        stateful_set = await self._apply(engine)
        pod = self._pod
        if pod and not pod.deleting and children.template_of(pod) != children.template_of(stateful_set):
            await around.pods.delete(pod)
            return "WaitingForPods", "the old pod is ending"
        if healing.disabled(self._latest(engine).status.losses):
            return "Disabled", _DISABLED
        if (why := not_running(pod)) or pod is None:
            return "WaitingForPods", why or ""
        return await self._start(engine, pod)

    def _latest(self, engine: Engine) -> Engine:
        """With the status that this turn has written."""
        return self._around.engines.get(self._name) or engine

    async def _provide_volume(self, engine: Engine) -> None:
        """A volume that cannot be made as specified is reported. The engine must run all the same."""
        claims, wanted = self._around.claims, engine.spec.storage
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

    async def _apply(self, engine: Engine) -> Object:
        """A new Underway may render another template for the same spec. That alone changes nothing."""
        around, driver = self._around, self._around.drivers[engine.spec.driver]
        present = around.stateful_sets.get(self._name)
        if present and children.made_for(present, engine):
            return present
        manifest = children.stateful_set(engine, driver)
        if (pod := self._pod) and children.template_of(pod) != children.template_digest(engine, driver):
            await self._stop(engine, pod, "Stopping")
        # A new spec may be the cure, so it gets a fresh count.
        await self._publish(engine, ("WaitingForPods", "applying its children"), losses=())
        result = await (around.stateful_sets.apply if present else around.stateful_sets.create)(manifest)
        around.events.normal(
            ROLE, ENGINE, engine, "ChildrenApplied", f"applied its children for {engine.spec.image}"
        )
        return result

    async def _stop(self, engine: Engine, pod: Pod, phase: EnginePhase) -> None:
        """A stop that fails is recorded and passed over: the pod's deletion signals the engine again."""
        status = self._latest(engine).status
        stopped = status.starter is None and status.stopper is not None and status.stopper.pod == run_of(pod)
        if not stopped and not not_running(pod):
            await self._publish(engine, (phase, "stopping the engine"), starter=None, stopper=None)
            await self._publish(
                engine,
                (phase, "the engine has stopped"),
                stopper=await run_stopper(self._around, engine, pod),
            )

    async def _start(self, engine: Engine, pod: Pod) -> Progress:
        status, order = self._latest(engine).status, engine.spec.order
        if not (status.starter and status.starter.succeeded):
            if (due := healing.next_start(status.losses)) and due > self._around.clock.date():
                return (
                    "Starting",
                    f"it has lost its pod {len(status.losses)} times; next start at {timestamp(due)}",
                )
            self._monitor.announce(engine, pod)
            if order and order.action == "Reseed" and status.reseeded != order.id:
                await erase_data(self._around, engine, pod)
                await self._publish(engine, ("Starting", "its data is erased"), reseeded=order.id)
            await self._publish(engine, ("Starting", "starting the engine"))
            result = await run_starter(self._around, engine, pod)
            await self._publish(engine, ("Starting", result.message), starter=result)
            self._control.wake()
            if not result.succeeded:
                raise Unavailable(result.message)
        elif status.phase == "Running":
            return "Running", "the engine runs"
        if not self._control.answers_in(pod):
            return "Starting", f"the engine does not answer yet; see `kubectl logs {pod.name}`"
        if why := self._control.not_configured(engine):
            return "Starting", why
        return "Running", "the engine runs"

    async def _remove(self, engine: Engine) -> Progress:
        around = self._around
        if stateful_set := around.stateful_sets.get(self._name):
            if pod := self._pod:
                await self._stop(engine, pod, "Removing")
            await around.stateful_sets.delete(stateful_set)
        if service := around.services.get(self._name):
            await around.services.delete(service)
        if budget := around.budgets.get(self._name):
            await around.budgets.delete(budget)
        if self._pod or around.stateful_sets.get(self._name):
            return "Removing", "its pod is ending"
        around.events.normal(
            ROLE, ENGINE, engine, "ChildrenRemoved", "removed its children; its volume stays"
        )
        self.removed = True
        self._on_removed()
        return "Removing", "its children have gone"

    async def _publish(self, engine: Engine, progress: Progress, **results: Any) -> None:
        """`engine` is the one that was acted on: a spec that has arrived since is not observed yet."""
        around, (phase, message) = self._around, progress
        driver, generation = around.drivers[engine.spec.driver], engine.metadata.generation
        before = self._latest(engine).status
        pod, service, stateful_set = (
            self._pod,
            around.services.get(self._name),
            around.stateful_sets.get(self._name),
        )
        digest = children.template_digest(engine, driver)
        applied = stateful_set is not None and children.made_for(stateful_set, engine)
        ailing = "; ".join(self.ailments)
        findings = [
            Finding("Ready", phase == "Running", phase, message),
            Finding(
                "Healthy",
                not ailing,
                "Ailing" if ailing else "Healthy",
                ailing or "the checks find nothing wrong",
            ),
        ]
        after = replace(
            before,
            observed_generation=generation,
            conditions=conditions(findings, before, generation, around.clock.date()),
            phase=phase,
            node=pod.spec.node_name if pod and pod.spec.node_name else before.node,
            address=join_address(service.spec.cluster_ip, driver.port(engine.spec))
            if service
            else before.address,
            pending_template=digest
            if stateful_set and applied and children.template_of(stateful_set) != digest
            else None,
            **results,
        )
        if change := status_change(before, after):
            await around.engines.patch_status(self._name, change)
