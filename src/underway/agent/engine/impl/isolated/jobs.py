"""This module runs the engine-starter and the engine-stopper as Jobs."""

import asyncio
from collections.abc import Sequence

from underway.api import ENGINE, Engine
from underway.core import Refused, Unavailable
from underway.core.isolation import ROLE_CONTAINER, Owner, RolePods
from underway.core.kube import JOB, Job, Kube, Pod, pods_of, refusal_of

_DEADLINE_S = 150
_POLL_S = 0.2


async def run_as_job(kube: Kube, pods: RolePods, task: str, engine: Engine, target: str) -> str | None:
    """Run a task as a Job, and return what went wrong, if anything.

    The last Job of each task stays, with its log, until the next one runs or the Engine goes.
    """
    name, owner = f"{task}-{engine.name}", Owner(engine.name, ENGINE.reference(engine))
    manifest = await pods.task_job(name, owner, [task, engine.name, target], _DEADLINE_S)
    if earlier := await kube.get(JOB, name):
        await kube.delete(JOB, earlier)
    if refusal := await refusal_of(kube, name, manifest["spec"]["template"]):
        return f"the cluster refuses the pod of Job {name}: {refusal}"
    job = await kube.create(JOB, manifest)
    try:
        async with asyncio.timeout(_DEADLINE_S):
            return await _outcome(kube, job)
    except TimeoutError:
        await kube.delete(JOB, job)
        return f"Job {name} has not ended within {_DEADLINE_S} s"


async def _outcome(kube: Kube, created: Job) -> str | None:
    """Read the Job's outcome from its pod, which shows it some seconds before the Job does."""
    while True:
        await asyncio.sleep(_POLL_S)
        try:
            pods = await pods_of(kube, created)
            job = await kube.get(JOB, created.name)
        except (Unavailable, Refused):
            continue
        for end in filter(None, (pod.exit_of(ROLE_CONTAINER) for pod in pods)):
            await _end_sidecars(kube, created, pods)
            return (end.message.strip() or f"exit code {end.exit_code}") if end.exit_code else None
        if job is None or job.holds("Failed"):
            return f"Job {created.name} has failed before its pod could run"


async def _end_sidecars(kube: Kube, job: Job, pods: Sequence[Pod]) -> None:
    """Delete a Job that an injected sidecar would keep open, with its share of the quota."""
    if any(pod.spec.containers[1:] for pod in pods):
        await kube.delete(JOB, job)
