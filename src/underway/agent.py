"""The agent's process: it acts in one cluster for the masters."""

import os

from underway.api import names
from underway.binding import start_bindings
from underway.core import LoopClock, Supervisor, run_process
from underway.datasets import start_loaders
from underway.drivers import all_drivers
from underway.engine import start_engines
from underway.kube import connect
from underway.link import run_uplink
from underway.router import start_routers
from underway.topology_agent import TopologyAgent
from underway.web import Replica, probes, serving


async def main() -> None:
    replica, clock = Replica.from_environment(), LoopClock()
    async with connect(clock) as cluster:

        async def term() -> None:
            async with Supervisor() as services, Supervisor() as roles:
                events = cluster.events(services, replica.name)
                engines = await start_engines(cluster, services, roles, events, all_drivers(), clock)
                routers = await start_routers(cluster, services, roles, replica.token("router"))
                loaders = start_loaders(cluster, roles, engines.report, all_drivers(), clock, replica.name)
                bindings = start_bindings(cluster, roles, events, all_drivers(), clock)
                site = TopologyAgent(engines, routers, loaders, bindings)
                await run_uplink(os.environ["MASTERS"], replica.token("link"), site)

        async with serving(probes(cluster.metrics), replica.every_address, names.HTTP_PORT):
            await cluster.election(names.AGENT, replica.identity).run(term)


if __name__ == "__main__":
    run_process(main)
