"""This module starts the masters' process, which runs the operators that make the decisions."""

import os

from aiohttp import web

from underway import __version__
from underway.api import names
from underway.clusters.link import LINK_PATH
from underway.clusters.membership import MembershipModule
from underway.core import LoopClock, Supervisor, run_process
from underway.core.isolation import ROLES_PATH
from underway.core.kube import connect, if_namespace_goes
from underway.core.web import Forwarder, Replica, probes, serving
from underway.drivers import all_drivers
from underway.masters.topology import TopologyModule


async def main() -> None:
    replica, clock = Replica.from_environment(), LoopClock()
    async with connect(clock) as cluster, Supervisor() as doors:
        election = cluster.election(names.MASTERS, replica.identity)
        membership = MembershipModule(cluster, clock)
        topology = TopologyModule(os.environ["TOPOLOGY"], cluster, all_drivers(), clock, __version__)
        forwarder = Forwarder(replica.identity, election.leader, lambda: topology.leading)

        cluster.metrics.introduce("masters", election.leading)
        routes = probes(cluster.metrics)
        routes.append(
            web.get(LINK_PATH, replica.token("link").guard(forwarder.stream(membership.accept_own_agent)))
        )
        routes.append(
            web.get(ROLES_PATH, replica.token("role").guard(forwarder.stream(topology.attend_role)))
        )
        for method, path, handler in topology.endpoints():
            routes.append(web.route(method, path, replica.token("api").guard(forwarder.request(handler))))

        async def term() -> None:
            async with Supervisor() as services:
                events = cluster.events(services, replica.name)
                async with membership.leading(events) as agents:
                    await topology.lead(agents, events, replica.name)

        doors.start("members' door", lambda: membership.serve_members(replica.every_address, names.LINK_PORT))
        async with (
            if_namespace_goes(cluster.kube, topology.abandon),
            serving(routes, replica.every_address, names.HTTP_PORT),
        ):
            await election.run(term)


if __name__ == "__main__":
    run_process(main)
