"""This module starts the agent's process, which acts for the masters in one cluster."""

import os
from contextlib import AbstractAsyncContextManager

from aiohttp import web

from underway.agent.topology_agent import AgentModule, Rights
from underway.api import names
from underway.clusters.link import LINK_PATH
from underway.clusters.membership import OwnIdentity
from underway.core import LoopClock, run_process
from underway.core.isolation import ROLES_PATH
from underway.core.kube import connect, if_namespace_goes
from underway.core.web import Forwarder, Replica, Socket, dial, probes, serving
from underway.drivers import all_drivers


async def main() -> None:
    replica, clock = Replica.from_environment(), LoopClock()

    def dial_masters(identity: OwnIdentity) -> AbstractAsyncContextManager[Socket]:
        if hub := os.environ.get("HUB"):
            return identity.dial(hub)
        return dial(f"http://{names.MASTERS}:{names.HTTP_PORT}{LINK_PATH}", replica.token("link"))

    async with connect(clock) as cluster:
        election = cluster.election(names.AGENT, replica.identity)
        rights = Rights(bindings=os.environ["BINDS"] == "true", releases=os.environ.get("RELEASES") == "true")
        agent = AgentModule(cluster, replica, dial_masters, rights, all_drivers(), clock)
        forwarder = Forwarder(replica.identity, election.leader, lambda: agent.leading)
        force = replica.token("api").guard(forwarder.request(agent.force_failover))
        cluster.metrics.introduce("agent", election.leading)
        routes = [*probes(cluster.metrics), web.post("/v1/subdomains/{name}/failover", force)]
        routes.append(web.get(ROLES_PATH, replica.token("role").guard(forwarder.stream(agent.attend_role))))
        async with (
            if_namespace_goes(cluster.kube, agent.abandon),
            serving(routes, replica.every_address, names.HTTP_PORT),
        ):
            await election.run(agent.lead)


if __name__ == "__main__":
    run_process(main)
