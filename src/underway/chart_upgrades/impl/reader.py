"""Reads what the decisions need, in all namespaces and past any cache."""

import asyncio
import contextlib
from collections.abc import Sequence

from underway.chart_upgrades.impl.jobs import CONTAINER, HELM_JOB, HelmJob, job_of
from underway.chart_upgrades.impl.releases import HelmRelease, find_release
from underway.chart_upgrades.impl.values import Values, without_values
from underway.chart_upgrades.impl.workloads import MADE_BY_HELM, WORKLOADS, Workload
from underway.controllers import HELM_CHART, HelmChart
from underway.core import Refused, Unavailable
from underway.kube import POD, SECRET, Kube, NotFound, Pod, Secret, full_name

_LOG_S = 1.5
_LONGEST_LOG = 2000


class Reader:
    def __init__(self, everywhere: Kube) -> None:
        self._kube = everywhere

    async def charts(self) -> Sequence[HelmChart]:
        try:
            return await self._kube.list(HELM_CHART)
        except NotFound:
            return ()

    async def revisions(self, name: str) -> Sequence[Secret]:
        return await self._kube.list(SECRET, {"owner": "helm", "name": name})

    @staticmethod
    async def release(revisions: Sequence[Secret], name: str, namespace: str | None) -> HelmRelease | None:
        return await asyncio.to_thread(find_release, revisions, name, namespace)

    async def values_secrets(self, chart: HelmChart) -> dict[str, Secret]:
        names = (
            full_name(chart.metadata.namespace, each.name) for each in chart.spec.values_secrets if each.name
        )
        return {secret.name: secret for name in names if (secret := await self._kube.get(SECRET, name))}

    async def job(self, chart: HelmChart) -> HelmJob | None:
        return await self._kube.get(HELM_JOB, job_of(chart))

    async def pods(self, job: HelmJob) -> Sequence[Pod]:
        """The newest last."""
        pods = await self._kube.list(POD, {"batch.kubernetes.io/controller-uid": job.metadata.uid})
        return sorted(pods, key=lambda pod: pod.metadata.creation_timestamp or "")

    async def workloads(self) -> list[tuple[str, Workload]]:
        return [(kind.name, each) for kind in WORKLOADS for each in await self._kube.list(kind, MADE_BY_HELM)]

    async def log(self, pods: Sequence[Pod], values: Sequence[Values]) -> str:
        """Empty where it cannot be had soon: a verdict must not wait for a node."""
        with contextlib.suppress(Refused, Unavailable, TimeoutError):
            async with asyncio.timeout(_LOG_S):
                for pod in pods[-1:]:
                    log = await self._kube.log_tail(full_name(pod.metadata.namespace, pod.name), CONTAINER)
                    # A first line that was cut may begin with the end of a value.
                    whole = log if len(log) < _LONGEST_LOG else log.partition("\n")[2]
                    return without_values(whole, values)
        return ""


def helms_error(release: HelmRelease, values: Sequence[Values]) -> str:
    return without_values(release.description, values)[:_LONGEST_LOG] if release.status == "failed" else ""
