"""This module wires the executors, and starts their process."""

import asyncio
import os
from functools import partial

from underway.api import Object, names
from underway.core import LoopClock, Supervisor, run_process
from underway.core.kube import JOB, POD, SECRET, SLIM_NODE, KubeModule, connect, settings_from_environment
from underway.core.web import Replica, probes, serving
from underway.executors.impl.chart_executor import ChartExecutor
from underway.executors.impl.chart_job import HELM_CHART
from underway.executors.impl.jobs import CHART_JOBS, PLAN_JOBS, JobPods
from underway.executors.impl.plan_executor import PlanExecutor
from underway.executors.impl.plan_spec import PLAN
from underway.executors.impl.stand_in import StandIn
from underway.releases.controllers import EXECUTORS

_HOME = "kube-system"
"""The Jobs' account is in this namespace, and so no other namespace is served."""


async def _lead(cluster: KubeModule, job_pods: JobPods) -> None:
    for_plans = StandIn(cluster.everywhere, PLAN, lambda found: found.upgrade_controller is not None)
    for_charts = StandIn(cluster.everywhere, HELM_CHART, lambda found: found.helm_controller)

    async def serve_plans() -> None:
        async with Supervisor() as watches:
            plans = await cluster.store(watches, PLAN)
            nodes = await cluster.store(watches, SLIM_NODE)
            jobs = await cluster.store(watches, JOB, PLAN_JOBS)
            await PlanExecutor(plans, nodes, jobs, for_plans, job_pods).run()

    async def serve_charts() -> None:
        async with Supervisor() as watches:
            charts = await cluster.store(watches, HELM_CHART)
            secrets = await cluster.store(watches, SECRET.read_as(Object))
            jobs = await cluster.store(watches, JOB, CHART_JOBS)
            pods = await cluster.store(watches, POD, CHART_JOBS)
            await ChartExecutor(cluster.kube, charts, secrets, jobs, pods, for_charts, job_pods).run()

    async with Supervisor() as supervisor:
        supervisor.start("plan-executor", partial(for_plans.run, serve_plans))
        supervisor.start("chart-executor", partial(for_charts.run, serve_charts))
        await asyncio.Event().wait()


async def main() -> None:
    replica, clock = Replica.from_environment(), LoopClock()
    job_pods = JobPods(
        os.environ["IMAGE"],
        os.environ["IMAGE_PULL_POLICY"],
        os.environ["HELM_IMAGE"],
        settings_from_environment(),
    )
    async with connect(clock) as own, connect(clock, namespace=_HOME) as home:
        election = own.election(EXECUTORS, replica.identity)
        home.metrics.introduce("executors", election.leading)
        async with serving(probes(home.metrics), replica.every_address, names.HTTP_PORT):
            await election.run(partial(_lead, home, job_pods))


if __name__ == "__main__":
    run_process(main)
