"""This module starts the agent's process, which acts for the masters in one cluster."""

import os
from contextlib import AbstractAsyncContextManager
from functools import partial

from aiohttp import web

from underway.agent.dead_nodes import DeadNodes
from underway.agent.topology_agent import AgentModule, Rights
from underway.api import names
from underway.clusters.link import LINK_PATH
from underway.clusters.membership import OwnIdentity, WatchedSecret
from underway.core import LoopClock, Supervisor, allow_all_files, run_process
from underway.core.isolation import ROLES_PATH
from underway.core.kube import connect, if_namespace_goes, settings_from_environment
from underway.core.web import (
    TOKENS_FOLDER,
    Forwarder,
    Replica,
    Socket,
    Tls,
    dial,
    probes,
    serving,
    tls_offer,
    token_digests,
)
from underway.drivers import all_drivers


def _dial_masters(replica: Replica, identity: OwnIdentity) -> AbstractAsyncContextManager[Socket]:
    if hub := os.environ.get("HUB"):
        return identity.dial(hub)
    token = replica.token("link")
    return dial(f"{token.scheme}://{names.MASTERS}:{names.HTTP_PORT}{LINK_PATH}", token)


async def main() -> None:
    # It has up to three connections to each engine, and one that failed would look like a dead engine.
    allow_all_files()
    clock, settings = LoopClock(), settings_from_environment()
    async with connect(clock) as cluster, Supervisor() as lasting:
        identity = WatchedSecret(cluster, lasting, names.IDENTITY)
        tls = Tls(identity.entries)
        replica = Replica.from_environment(tls if settings.internal_tls else None)
        election = cluster.election(names.AGENT, replica.identity)
        rights = Rights(bindings=os.environ["BINDS"] == "true", releases=os.environ.get("RELEASES") == "true")
        dial_masters = partial(_dial_masters, replica)
        dead_nodes = DeadNodes(cluster, replica.name, clock)
        agent = AgentModule(
            cluster, replica, identity, dial_masters, dead_nodes, rights, settings, all_drivers(), clock
        )
        peer = partial(tls.peer, names.AGENT) if settings.internal_tls else None
        forwarder = Forwarder(replica.identity, election.punctual_leader, lambda: agent.leading, peer)
        force = replica.token("api").guard(forwarder.request(agent.force_failover))
        cluster.metrics.introduce("agent", election.leading)
        routes = probes(cluster.metrics, lambda: identity.seen() or not settings.internal_tls)
        routes += tls_offer(settings.internal_tls), token_digests(TOKENS_FOLDER)
        routes.append(web.post("/v1/subdomains/{name}/failover", force))
        routes.append(web.get(ROLES_PATH, replica.token("role").guard(forwarder.stream(agent.locks.attend))))

        def in_charge() -> bool:
            # A leader whose renewal is late leaves it to the other, so that the two never act at once.
            leader = election.punctual_leader()
            return leader == replica.identity if election.leading() else leader is None

        lasting.start("dead nodes", partial(dead_nodes.watch, in_charge))
        async with (
            if_namespace_goes(cluster.kube, agent.abandon),
            serving(routes, replica.every_address, names.HTTP_PORT, tls),
            agent.standing_by(),
        ):
            try:
                await election.run(agent.lead)
            finally:
                await agent.leave_if_deleted()


if __name__ == "__main__":
    run_process(main)
