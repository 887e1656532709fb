"""The engine-starter and the engine-stopper. Each runs once for a pod, and its result is recorded."""

from underway.api import ENGINE, Engine, TaskResult, timestamp
from underway.core import Refused, Unavailable
from underway.engine.impl.children import CONTAINER
from underway.engine.impl.process_one import start_command, stop_command
from underway.engine.impl.surroundings import Surroundings
from underway.kube import Pod

_START_S = 15
_STOP_S = 60


async def run_starter(around: Surroundings, engine: Engine, pod: Pod) -> TaskResult:
    problem = await _execute(around, pod, start_command(), _START_S)
    return _result(around, "engine-starter", engine, pod, "Start", "started the engine, closed", problem)


async def run_stopper(around: Surroundings, engine: Engine, pod: Pod) -> TaskResult:
    launch = around.drivers[engine.spec.driver].launch(engine.name, engine.spec.config)
    problem = await _execute(around, pod, stop_command(launch, _STOP_S), _STOP_S + _START_S)
    return _result(around, "engine-stopper", engine, pod, "Stop", "stopped the engine", problem)


async def _execute(around: Surroundings, pod: Pod, command: list[str], timeout_s: float) -> str | None:
    try:
        output = await around.kube.execute(pod.name, CONTAINER, command, timeout_s)
    except (Unavailable, Refused) as error:
        return str(error)
    return (output.text.strip() or f"exit code {output.exit_code}") if output.exit_code else None


def _result(
    around: Surroundings, role: str, engine: Engine, pod: Pod, verb: str, success: str, problem: str | None
) -> TaskResult:
    if problem:
        around.events.warning(role, ENGINE, engine, f"{verb}Failed", problem)
    else:
        around.events.normal(role, ENGINE, engine, f"{verb}Succeeded", success)
    finished_at = timestamp(around.clock.date())
    return TaskResult(
        pod=pod.metadata.uid, succeeded=not problem, message=problem or success, finished_at=finished_at
    )
