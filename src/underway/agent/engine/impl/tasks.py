"""This module does the one-off tasks on an engine's pod: start, stop, erase, set aside and run a script."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.pod_states import run_of
from underway.agent.engine.impl.process_one import (
    erase_command,
    set_aside_command,
    start_command,
    stop_command,
)
from underway.api import ENGINE, Engine, names
from underway.core import Refused, Unavailable
from underway.core.kube import POD, STATEFUL_SET, Kube, Pod, provided
from underway.drivers import Drivers, Launch

STARTER = "engine-starter"
STOPPER = "engine-stopper"

_START_S = 15
_STOP_S = 60
_SET_ASIDE_S = 4
_STOPPED_GRACE_S = 1
"""This grace period cuts short the preStop hook, which would only waste time once the engine has stopped."""

RunTask = Callable[[str, Engine, str], Awaitable[str | None]]
"""Such a function runs the starter or the stopper on a target, and returns what went wrong, if anything.

The target is the run of a stock engine's pod, or a `Scaling` for a component.
"""


@dataclass(frozen=True)
class Scaling:
    """The starter gives a user's own component a pod by scaling it up, and the stopper scales it down."""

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
        in_time = provided("/metadata/generation", self.generation)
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


async def perform_task(kube: Kube, drivers: Drivers, task: str, engine: Engine, target: str) -> str | None:
    if components(engine):
        return await Scaling.read(target).perform(kube, replicas=int(task == STARTER))
    pod = pod_name(engine.name)
    if task == STARTER:
        return await _attempt(kube, pod, start_command(), _START_S)
    return await _attempt(kube, pod, stop_command(_launch(drivers, engine), _STOP_S), _STOP_S + _START_S)


async def erase_data(deps: Dependencies, engine: Engine, pod: Pod) -> None:
    if problem := await _attempt(deps.kube, pod.name, erase_command(_launch(deps.drivers, engine)), _STOP_S):
        raise Unavailable(f"cannot erase the data of {engine.name}: {problem}")
    report_erased(deps, engine)


def report_erased(deps: Dependencies, engine: Engine) -> None:
    deps.events.normal(STARTER, ENGINE, engine, "DataErased", "erased its data, to be reseeded")


async def set_data_aside(deps: Dependencies, engine: Engine, pod: Pod) -> None:
    command = set_aside_command(_launch(deps.drivers, engine))
    if problem := await _attempt(deps.kube, pod.name, command, _SET_ASIDE_S):
        raise not_set_aside(engine.name, problem)


def not_set_aside(engine: str, problem: str) -> Unavailable:
    remedy = f"make room on its volume, or try `underway reseed {engine}`"
    return Unavailable(f"cannot set the data of {engine} aside: {problem}; {remedy}")


async def run_script(kube: Kube, pod: str, script: str, timeout_s: float) -> str:
    """Run a script in a stock engine's container, and return its output. Raise `Unavailable` if it fails."""
    return await _execute(kube, pod, ["sh", "-c", script], timeout_s)


async def _execute(kube: Kube, pod: str, command: list[str], timeout_s: float) -> str:
    output = await kube.execute(pod, names.ENGINE_CONTAINER, command, timeout_s)
    if output.exit_code:
        raise Unavailable(output.text.strip() or f"exit code {output.exit_code}")
    return output.text


async def _attempt(kube: Kube, pod: str, command: list[str], timeout_s: float) -> str | None:
    try:
        await _execute(kube, pod, command, timeout_s)
    except (Unavailable, Refused) as error:
        return str(error)
    return None


def _launch(drivers: Drivers, engine: Engine) -> Launch:
    launch = drivers[engine.spec.driver].launch(engine.name, engine.spec)
    assert isinstance(launch, Launch)
    return launch
