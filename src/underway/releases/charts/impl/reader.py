"""This module reads what the decisions about charts need, in all namespaces and without any cache."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from underway.api import Unparsed
from underway.core.kube import (
    SECRET,
    Kube,
    Pod,
    Secret,
    Workload,
    full_name,
    list_if_known,
    log_for_verdict,
    pods_of,
)
from underway.releases.charts.impl.jobs import CONTAINER, HELM_JOB, HelmJob, job_of
from underway.releases.charts.impl.redaction import values_in, without_values
from underway.releases.charts.impl.releases import HelmRelease, find_release
from underway.releases.charts.impl.values import Values
from underway.releases.charts.impl.workloads import MADE_BY_HELM, WORKLOADS
from underway.releases.controllers import (
    HELM_CHART,
    HELM_CHART_CONFIG,
    HelmChart,
    HelmChartConfig,
    find_controllers,
)

_LONGEST_LOG = 2000


class Reader:
    def __init__(self, everywhere: Kube) -> None:
        self._kube = everywhere

    async def charts(self) -> Sequence[HelmChart]:
        return await list_if_known(self._kube, HELM_CHART)

    async def revisions(self, name: str) -> Sequence[Secret]:
        return await self._kube.list(SECRET, {"owner": "helm", "name": name})

    @staticmethod
    async def release(revisions: Sequence[Secret], name: str, namespace: str | None) -> HelmRelease | None:
        return await asyncio.to_thread(find_release, revisions, name, namespace)

    async def secrets(self, namespace: str, names: Iterable[str]) -> dict[str, Secret]:
        found = [await self._kube.get(SECRET, full_name(namespace, name)) for name in names]
        return {secret.name: secret for secret in found if secret}

    async def config(self, namespace: str, name: str) -> HelmChartConfig | None:
        """Return the HelmChartConfig if it has an effect. The executors ignore HelmChartConfigs."""
        config = await self._kube.get(HELM_CHART_CONFIG, full_name(namespace, name))
        return config if config and (await find_controllers(self._kube)).helm_controller else None

    async def stated(self, chart: HelmChart, config: HelmChartConfig | None) -> list[Values]:
        """Return all the values that the Job has from Secrets.

        A Helm that fails early records none of them in the release.
        """
        sources = [source for each in (chart, config) if each for source in each.spec.values_secrets]
        names = {each.name for each in sources} | {chart.spec.auth_secret.name}
        return list(values_in((await self.secrets(chart.metadata.namespace, names - {""})).values()))

    async def written_spec(self, chart: HelmChart) -> dict[str, Any]:
        """Return the HelmChart's spec as it is written, with the fields that we have no type for."""
        written = await self._kube.get(HELM_CHART.read_as(Unparsed), chart.full_name)
        return written.spec if written else {}

    async def job(self, chart: HelmChart) -> HelmJob | None:
        return await self._kube.get(HELM_JOB, job_of(chart))

    async def pods(self, job: HelmJob) -> Sequence[Pod]:
        return await pods_of(self._kube, job)

    async def workloads(self) -> list[tuple[str, Workload]]:
        return [(kind.name, each) for kind in WORKLOADS for each in await self._kube.list(kind, MADE_BY_HELM)]

    async def log(self, pods: Sequence[Pod], values: Sequence[Values]) -> str:
        """Return the end of the newest pod's log, if it can be had, with the values hidden."""
        log = await log_for_verdict(self._kube, pods[-1], CONTAINER) if pods else ""
        # A first line that was cut may begin with the end of a value.
        whole = log if len(log) < _LONGEST_LOG else log.partition("\n")[2]
        return without_values(whole, values)


def helms_error(release: HelmRelease, values: Sequence[Values]) -> str:
    return without_values(release.description, values)[:_LONGEST_LOG] if release.status == "failed" else ""
