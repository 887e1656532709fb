"""This module keeps one Job for each HelmChart, made from its present spec and values."""

import logging
from collections.abc import AsyncIterator

from underway.api import Object
from underway.core import Refused, WorkQueue
from underway.core.kube import JOB, POD, SECRET, Cause, Job, Kube, Pod, Store
from underway.executors.impl import chart_job
from underway.executors.impl.chart_job import HelmChart, Order
from underway.executors.impl.jobs import INPUT_ANNOTATION, JobPods
from underway.executors.impl.stand_in import StandIn
from underway.releases.controllers import UNMANAGED, HelmChartStatus

_NAME = "chart-executor"
_SECRET_FIELDS = "valuesSecrets", "authSecret", "dockerRegistrySecret"


class ChartExecutor:
    def __init__(
        self,
        kube: Kube,
        charts: Store[HelmChart],
        secrets: Store[Object],
        jobs: Store[Job],
        pods: Store[Pod],
        stand_in: StandIn,
        job_pods: JobPods,
    ) -> None:
        self._kube = kube
        self._charts = charts
        self._secrets = secrets
        self._jobs = jobs
        self._pods = pods
        self._stand_in = stand_in
        self._job_pods = job_pods
        self._log = logging.getLogger(_NAME)

    async def run(self) -> None:
        sources = self._charts.changes(), self._by_job(), self._by_pod(), self._by_secret()
        await WorkQueue(_NAME, self._step).run(*sources)

    async def _by_job(self) -> AsyncIterator[str]:
        async for job in self._jobs.changes():
            for chart in self._charts.all():
                if chart_job.job_name(chart.name) == job:
                    yield chart.name

    async def _by_pod(self) -> AsyncIterator[str]:
        """Yield every HelmChart without a Job whenever a pod changes.

        A pod that is gone has no labels left to say whose it was.
        """
        async for _ in self._pods.changes():
            for chart in self._charts.all():
                if not self._jobs.get(chart_job.job_name(chart.name)):
                    yield chart.name

    async def _by_secret(self) -> AsyncIterator[str]:
        async for secret in self._secrets.changes():
            for chart in self._charts.all():
                # The spec is unchecked here, and a look too many does no harm.
                if any(secret in str(chart.spec.get(field)) for field in _SECRET_FIELDS):
                    yield chart.name

    async def _step(self, name: str) -> None:
        chart = self._charts.get(name)
        if not chart or chart.deleting or UNMANAGED in chart.metadata.annotations:
            return
        if not (chart.spec.get("chart") or chart.spec.get("chartContent")):
            return
        try:
            order = await self._read(chart)
        except Refused as error:
            await self._report(chart, _without_job(chart, str(error)))
            return
        job = self._jobs.get(chart_job.job_name(name))
        # A suspended Job was stopped for a change, which may have been taken back since.
        if job and (job.spec.suspend or job.metadata.annotations.get(INPUT_ANNOTATION) != order.input):
            await self._retire(job)
            return
        if not job and (pod := await self._unfinished_pod(name)):
            await self._report(chart, _without_job(chart, f"pod {pod.name} of an earlier Job has not ended"))
            return
        await self._report(chart, _with_job(job or await self._start(order)))

    async def _read(self, chart: HelmChart) -> Order:
        spec = chart_job.checked(chart)
        names = {each.name for each in spec.values_secrets}
        names |= {spec.auth_secret.name, spec.docker_registry_secret.name}
        secrets = {name: await self._kube.get(SECRET, name) for name in names if name}
        return chart_job.order(chart, spec, secrets)

    async def _unfinished_pod(self, chart: str) -> Pod | None:
        """Return a pod of the chart that has not ended, since Helm outlives a Job that someone deletes.

        The cache may not have that pod yet, so the API server is asked.
        """
        pods = await self._kube.list(POD, chart_job.labels_of(chart))
        return next((each for each in pods if not each.ended), None)

    async def _retire(self, job: Job) -> None:
        """Suspend the Job, and delete it only once its Helm has ended.

        Each stage comes back as a change of the Job.
        """
        if not job.finished and not job.spec.suspend:
            suspension = {"metadata": {"uid": job.metadata.uid}, "spec": {"suspend": True}}
            await self._jobs.patch(job.name, suspension)
        elif (job.finished or job.holds("Suspended")) and not (job.status.active or job.status.terminating):
            await self._jobs.delete(job)

    async def _start(self, order: Order) -> Job:
        await self._stand_in.confirm()
        name = order.chart.name
        ours = chart_job.labels_of(name).items()
        try:
            for each in self._secrets.all():
                if ours <= each.metadata.labels.items() and each.name != order.secret_name:
                    await self._secrets.delete(each)
            if not await self._secrets.refresh(order.secret_name):
                await self._secrets.create(chart_job.input_secret(order))
            left = await self._kube.get(JOB, chart_job.job_name(name))
            if left and left.finished and not ours <= left.metadata.labels.items():
                # The Job is from a controller that has been removed.
                await self._kube.delete(JOB, left)
            self._log.info("%s: starting Helm", name)
            return await self._jobs.create(chart_job.chart_job(order, self._job_pods))
        except Refused as error:
            await self._report(order.chart, _without_job(order.chart, str(error)))
            raise

    async def _report(self, chart: HelmChart, status: HelmChartStatus) -> None:
        if status != chart.status:
            await self._charts.patch_status(chart.name, {"status": status})


def _with_job(job: Job) -> HelmChartStatus:
    message = f"Job {job.full_name} applies it"
    created = Cause(type="JobCreated", status="True", reason="Job created", message=message)
    failed = Cause(type="Failed", status="False")
    if cause := job.holds("Failed"):
        failed = Cause(type="Failed", status="True", reason="Job failed", message=cause.message)
    return HelmChartStatus(job_name=job.name, conditions=(created, failed))


def _without_job(chart: HelmChart, problem: str) -> HelmChartStatus:
    failed = Cause(type="Failed", status="True", reason="Job create failed", message=problem)
    return HelmChartStatus(
        job_name=chart.status.job_name, conditions=(Cause(type="JobCreated", status="False"), failed)
    )
