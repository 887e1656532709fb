"""This module takes the steps that Plans ask for."""

import logging
from collections.abc import AsyncIterator

import msgspec

from underway.core import WorkQueue
from underway.core.kube import Job, Manifest, SlimNode, Store, if_unchanged
from underway.executors.impl.jobs import JobPods, digest
from underway.executors.impl.plan_decision import Discard, Finish, Report, Start, Step, next_step
from underway.executors.impl.plan_job import plan_job
from underway.executors.impl.plan_spec import Plan
from underway.executors.impl.stand_in import StandIn
from underway.releases.controllers import PLAN_LABEL, done_label

_NAME = "plan-executor"


class PlanExecutor:
    def __init__(
        self,
        plans: Store[Plan],
        nodes: Store[SlimNode],
        jobs: Store[Job],
        stand_in: StandIn,
        job_pods: JobPods,
    ) -> None:
        self._plans = plans
        self._nodes = nodes
        self._jobs = jobs
        self._stand_in = stand_in
        self._job_pods = job_pods
        self._tried_as: dict[str, str] = {}
        """This holds a digest of each Plan as it was when its last Job was started, or first seen."""
        self._log = logging.getLogger(_NAME)

    async def run(self) -> None:
        others = (self._all_at_each(store.changes()) for store in (self._nodes, self._jobs))
        await WorkQueue(_NAME, self._step).run(self._plans.changes(), *others)

    async def _all_at_each(self, changes: AsyncIterator[str]) -> AsyncIterator[str]:
        async for _ in changes:
            of_jobs = {job.metadata.labels.get(PLAN_LABEL, "") for job in self._jobs.all()}
            for name in of_jobs | {plan.name for plan in self._plans.all()}:
                yield name

    def _decide(self, name: str) -> Step | None:
        plan = self._plans.get(name)
        jobs = [job for job in self._jobs.all() if job.metadata.labels.get(PLAN_LABEL, "") == name]
        if plan is None:
            self._tried_as.pop(name, None)
        elif jobs:
            self._tried_as.setdefault(name, _fingerprint(plan))
        touched = plan is not None and self._tried_as.get(name) != _fingerprint(plan)
        return next_step(plan, self._nodes.all(), jobs, touched)

    async def _step(self, name: str) -> None:
        """Make one write, which comes back as a change and so brings the next step."""
        plan = self._plans.get(name)
        match self._decide(name):
            case Discard(job):
                self._log.info("%s: deleting Job %s", name, job.name)
                await self._jobs.delete(job)
            case Report(status) if plan:
                fields = {"applying": None} | msgspec.to_builtins(status)
                await self._plans.patch_status(name, if_unchanged(plan, {"status": fields}))
            case Finish(node, uncordon) if plan:
                self._log.info("%s: %s is done", name, node.name)
                labelling = {"metadata": {"labels": {done_label(name): plan.status.latest_hash}}}
                uncordoning: Manifest = {"spec": {"unschedulable": None}} if uncordon else {}
                await self._nodes.patch(node.name, if_unchanged(node, labelling | uncordoning))
            case Start() as start:
                await self._start(name, start)

    async def _start(self, name: str, start: Start) -> None:
        await self._stand_in.confirm()
        # The watches are apart: a Job may be seen to go before its node is seen to leave the Plan.
        await self._nodes.refresh(start.node.name)
        plan = await self._plans.refresh(name)
        if plan and isinstance(step := self._decide(name), Start):
            self._log.info("%s: starting on %s", name, step.node.name)
            await self._jobs.create(plan_job(plan, step.spec, step.node, self._job_pods))
            self._tried_as[name] = _fingerprint(plan)


def _fingerprint(plan: Plan) -> str:
    about = plan.metadata
    return digest(about.uid, about.generation, about.labels, about.annotations)
