"""This module wires the executors."""

import asyncio
from functools import partial

from underway.core import Supervisor
from underway.core.kube import JOB, POD, SLIM_NODE, KubeModule
from underway.executors.impl.chart_executor import ChartExecutor
from underway.executors.impl.duty import Duty
from underway.executors.impl.jobs import CHART_JOBS, PLAN_JOBS, Images
from underway.executors.impl.objects import HELM_CHART, PLAN, SECRET_METADATA
from underway.executors.impl.plan_executor import PlanExecutor

__all__ = ["HOME", "ExecutorsModule", "Images"]

HOME = "kube-system"
"""The Jobs' account is in this namespace, and so no other namespace is served."""


class ExecutorsModule:
    def __init__(self, cluster: KubeModule, images: Images) -> None:
        self._cluster = cluster
        self._images = images

    async def lead(self) -> None:
        everywhere = self._cluster.everywhere
        plans = Duty(everywhere, PLAN, lambda found: found.upgrade_controller is not None)
        charts = Duty(everywhere, HELM_CHART, lambda found: found.helm_controller)
        async with Supervisor() as supervisor:
            supervisor.start("plan-executor", lambda: plans.run(partial(self._serve_plans, plans)))
            supervisor.start("chart-executor", lambda: charts.run(partial(self._serve_charts, charts)))
            await asyncio.Event().wait()

    async def _serve_plans(self, duty: Duty) -> None:
        cluster = self._cluster
        async with Supervisor() as watches:
            plans = await cluster.store(watches, PLAN)
            nodes = await cluster.store(watches, SLIM_NODE)
            jobs = await cluster.store(watches, JOB, PLAN_JOBS)
            await PlanExecutor(plans, nodes, jobs, duty, self._images).run()

    async def _serve_charts(self, duty: Duty) -> None:
        cluster = self._cluster
        async with Supervisor() as watches:
            charts = await cluster.store(watches, HELM_CHART)
            secrets = await cluster.store(watches, SECRET_METADATA)
            jobs = await cluster.store(watches, JOB, CHART_JOBS)
            pods = await cluster.store(watches, POD, CHART_JOBS)
            await ChartExecutor(cluster.kube, charts, secrets, jobs, pods, duty, self._images).run()
