"""This module does one-off tasks on an engine's pod. The starter's and the stopper's results are recorded."""

from typing import Protocol

from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.dependencies import Dependencies
from underway.agent.engine.impl.pod_specs import CONTAINER
from underway.agent.engine.impl.pod_states import run_of
from underway.agent.engine.impl.process_one import (
    erase_command,
    set_aside_command,
    start_command,
    stop_command,
)
from underway.agent.engine.impl.scaling import Scaling
from underway.api import ENGINE, Engine, TaskResult, timestamp
from underway.core import Refused, Unavailable
from underway.core.kube import Kube, Pod
from underway.drivers import Drivers, Launch

STARTER = "engine-starter"
STOPPER = "engine-stopper"

_START_S = 15
_STOP_S = 60
_SET_ASIDE_S = 4
_SCRIPT_S = 1.5


class Tasks(Protocol):
    async def run(self, task: str, engine: Engine, target: str) -> str | None:
        """Run the starter or the stopper, and return what went wrong, if anything.

        `target` is the run of a stock engine's pod, or a `Scaling` for a component.
        """


class InlineTasks:
    def __init__(self, deps: Dependencies) -> None:
        self._deps = deps

    async def run(self, task: str, engine: Engine, target: str) -> str | None:
        return await perform_task(task, engine, target, self._deps.kube, self._deps.drivers)


async def perform_task(task: str, engine: Engine, target: str, kube: Kube, drivers: Drivers) -> str | None:
    if components(engine):
        return await Scaling.read(target).perform(kube, replicas=int(task == STARTER))
    pod = pod_name(engine.name)
    if task == STARTER:
        return await _execute(kube, pod, start_command(), _START_S)
    return await _execute(kube, pod, stop_command(_launch(drivers, engine), _STOP_S), _STOP_S + _START_S)


async def run_starter(deps: Dependencies, tasks: Tasks, engine: Engine, pod: Pod) -> TaskResult:
    problem = await tasks.run(STARTER, engine, run_of(pod))
    return task_result(deps, STARTER, engine, pod, "Start", "started the engine, closed", problem)


async def run_stopper(deps: Dependencies, tasks: Tasks, engine: Engine, pod: Pod) -> TaskResult:
    problem = await tasks.run(STOPPER, engine, run_of(pod))
    return task_result(deps, STOPPER, engine, pod, "Stop", "stopped the engine", problem)


async def erase_data(deps: Dependencies, engine: Engine, pod: Pod) -> None:
    if problem := await _execute(deps.kube, pod.name, erase_command(_launch(deps.drivers, engine)), _STOP_S):
        raise Unavailable(f"cannot erase the data of {engine.name}: {problem}")
    report_erased(deps, engine)


def report_erased(deps: Dependencies, engine: Engine) -> None:
    deps.events.normal(STARTER, ENGINE, engine, "DataErased", "erased its data, to be reseeded")


async def set_data_aside(deps: Dependencies, engine: Engine, pod: Pod) -> None:
    if problem := await _execute(
        deps.kube, pod.name, set_aside_command(_launch(deps.drivers, engine)), _SET_ASIDE_S
    ):
        raise not_set_aside(engine.name, problem)


def not_set_aside(engine: str, problem: str) -> Unavailable:
    remedy = f"make room on its volume, or try `underway reseed {engine}`"
    return Unavailable(f"cannot set the data of {engine} aside: {problem}; {remedy}")


async def run_script(deps: Dependencies, pod: str, script: str) -> str:
    output = await deps.kube.execute(pod, CONTAINER, ["sh", "-c", script], _SCRIPT_S)
    if output.exit_code:
        raise Unavailable(output.text.strip() or f"exit code {output.exit_code}")
    return output.text


def _launch(drivers: Drivers, engine: Engine) -> Launch:
    launch = drivers[engine.spec.driver].launch(engine.name, engine.spec)
    assert isinstance(launch, Launch)
    return launch


async def _execute(kube: Kube, pod: str, command: list[str], timeout_s: float) -> str | None:
    try:
        output = await kube.execute(pod, CONTAINER, command, timeout_s)
    except (Unavailable, Refused) as error:
        return str(error)
    return (output.text.strip() or f"exit code {output.exit_code}") if output.exit_code else None


def task_result(
    deps: Dependencies, role: str, engine: Engine, pod: Pod, verb: str, success: str, problem: str | None
) -> TaskResult:
    if problem:
        deps.events.warning(role, ENGINE, engine, f"{verb}Failed", problem)
    else:
        deps.events.normal(role, ENGINE, engine, f"{verb}Succeeded", success)
    finished_at = timestamp(deps.clock.date())
    return TaskResult(
        pod=run_of(pod), succeeded=not problem, message=problem or success, finished_at=finished_at
    )
