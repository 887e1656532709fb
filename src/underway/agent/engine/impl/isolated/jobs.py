"""This module runs the engine-starter and the engine-stopper as Jobs."""

import asyncio

from underway.api import ENGINE, Engine
from underway.core import Refused, Unavailable
from underway.core.isolation import Owner, RolePods
from underway.core.kube import JOB, JOB_UID_LABEL, POD, Kube

_DEADLINE_S = 150
_POLL_S = 0.2


class JobTasks:
    def __init__(self, kube: Kube, pods: RolePods) -> None:
        self._kube = kube
        self._pods = pods

    async def run(self, task: str, engine: Engine, target: str) -> str | None:
        """Run a task as a Job.

        The last Job of each task stays, with its log, until the next one runs or the Engine goes.
        """
        name, owner = f"{task}-{engine.name}", Owner(engine.name, ENGINE.reference(engine))
        manifest = await self._pods.task_job(name, owner, [task, engine.name, target], _DEADLINE_S)
        if earlier := await self._kube.get(JOB, name):
            await self._kube.delete(JOB, earlier)
        job = await self._kube.create(JOB, manifest)
        try:
            async with asyncio.timeout(_DEADLINE_S):
                return await self._outcome(name, job.metadata.uid)
        except TimeoutError:
            await self._kube.delete(JOB, job)
            return f"Job {name} has not ended within {_DEADLINE_S} s"

    async def _outcome(self, name: str, uid: str) -> str | None:
        """Read the Job's outcome from its pod, which shows it some seconds before the Job does."""
        while True:
            await asyncio.sleep(_POLL_S)
            try:
                pods = await self._kube.list(POD, {JOB_UID_LABEL: uid})
                job = await self._kube.get(JOB, name)
            except (Unavailable, Refused):
                continue
            for channel in filter(None, (pod.exit for pod in pods)):
                return (
                    (channel.message.strip() or f"exit code {channel.exit_code}")
                    if channel.exit_code
                    else None
                )
            if job is None or job.holds("Failed"):
                return f"Job {name} has failed before its pod could run"
