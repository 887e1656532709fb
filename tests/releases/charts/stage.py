"""One release in the real API server. The test plays Helm Controller's part."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from tests.releases.charts import made
from tests.support.waiting import eventually
from underway.api import ChartTarget, Kind, Object, names
from underway.clusters.link.upgrades import CheckChart, UpgradeChart
from underway.core import LoopClock
from underway.core.kube import DEPLOYMENT, JOB, SECRET
from underway.releases.charts import ChartUpgrades
from underway.releases.controllers import HELM_CHART, HELM_CHART_CONFIG


class _Whole(Object, frozen=True, kw_only=True):
    spec: dict[str, Any]


WHOLE_CHART = Kind(HELM_CHART.api_version, HELM_CHART.name, HELM_CHART.plural, _Whole)


class SkippingClock(LoopClock):
    skipped_s = 0

    def now(self):
        return super().now() + self.skipped_s

    def date(self):
        return super().date() + timedelta(seconds=self.skipped_s)


class Stage:
    def __init__(self, cluster, name):
        self.cluster, self.kube, self.clock = cluster, cluster.everywhere, SkippingClock()
        self.name, self.namespace, self.home = name, cluster.kube.namespace, "kube-system"

    @property
    def key(self):
        return f"{self.home}/{self.name}"

    @property
    def job_key(self):
        return f"{self.home}/helm-install-{self.name}"

    def target(self, version="2.0.0", **fields):
        return ChartTarget(chart=self.name, version=version, **{"repository": made.REPOSITORY} | fields)

    async def check(self, **fields):
        return await self._perform(CheckChart(self.target(**fields)))

    async def upgrade(self, attempt="1", **fields):
        return await self._perform(UpgradeChart(self.target(**fields), attempt))

    async def _perform(self, call):
        """Each call meets a new agent."""
        return await ChartUpgrades(self.cluster, self.clock).perform(call)

    async def revision(self, number, version, status="deployed", namespace=None, **more):
        secret = made.revision(self.name, namespace or self.namespace, number, version, status, **more)
        await self.kube.apply(SECRET, secret)

    async def helm_chart(self, annotations=None, **spec):
        spec = {"chart": self.name, "version": "1.0.0", "targetNamespace": self.namespace} | spec
        metadata = {"name": self.name, "namespace": self.home, "annotations": annotations or {}}
        await self.kube.apply(HELM_CHART, {"metadata": metadata, "spec": spec})

    async def config(self, **spec):
        metadata = {"name": self.name, "namespace": self.home}
        await self.kube.apply(HELM_CHART_CONFIG, {"metadata": metadata, "spec": spec})

    async def chart(self):
        return await self.kube.get(WHOLE_CHART, self.key)

    async def our_values(self):
        source = (await self.chart()).spec["valuesSecrets"][-1]
        secret = await self.kube.get(SECRET, f"{self.home}/{source['name']}")
        return json.loads(secret.data[source["keys"][0]])

    async def present_job(self):
        return await self.kube.get(JOB, self.job_key)

    async def drop_job(self):
        if job := await self.present_job():
            await self.kube.delete(JOB, job)

    async def use_executors(self):
        """As far as an agent can tell."""
        controller = await self.cluster.kube.get(DEPLOYMENT, "controller")
        await self.kube.delete(DEPLOYMENT, controller)
        idle = made.deployment("controller", self.namespace, "underway", replicas=0)
        idle["metadata"]["labels"] = {names.COMPONENT_LABEL: "executors"}
        await self.kube.create(DEPLOYMENT, idle)

    async def complain(self, message):
        failed = {"type": "Failed", "status": "True", "message": message}
        await self.kube.patch(HELM_CHART, self.key, {"status": {"conditions": [failed]}})

    async def change_job(self, **change):
        await self.kube.patch(JOB, self.job_key, change)

    async def end_job(self, end):
        await self.kube.patch_status(JOB, self.job_key, {"status": made.job_status(end, datetime.now(UTC))})

    async def job(self, version, end=None, suspend=False, **variables):
        """A new one, which Kubernetes leaves to us."""
        await self.drop_job()
        job = made.job(self.name, self.home, version, **variables)
        job["spec"] |= {"managedBy": "example.test/replay", "suspend": suspend}
        await self.kube.create(JOB, job)
        if end:
            await self.end_job(end)

    async def workload(self, available):
        manifest = made.deployment("app", self.namespace, "app", replicas=0 if available else 1)
        manifest["metadata"] |= {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {
                "meta.helm.sh/release-name": self.name,
                "meta.helm.sh/release-namespace": self.namespace,
            },
        }
        await self.kube.apply(DEPLOYMENT, manifest)


async def comes_to(state, call, timeout_s=30):
    async def reached():
        return outcome if (outcome := await call()).state == state else None

    return await eventually(reached, state, timeout_s)


def said(outcome, state, *parts):
    assert outcome.state == state, outcome
    assert all(part in outcome.message for part in parts), outcome
