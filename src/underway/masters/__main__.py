"""This module starts the masters' process, which runs the operators that make the decisions."""

import os
from functools import partial

from aiohttp import web

from underway.api import names
from underway.clusters.link import LINK_PATH
from underway.clusters.membership import MembershipModule, WatchedSecret
from underway.core import LoopClock, Supervisor, run_process
from underway.core.isolation import ROLES_PATH
from underway.core.kube import OwnPod, connect, if_namespace_goes, settings_from_environment
from underway.core.web import (
    ONLOOKERS_PATHS,
    TOKENS_FOLDER,
    Forwarder,
    Replica,
    probes,
    serving,
    tls_offer,
    token_digests,
)
from underway.drivers import all_drivers
from underway.masters.topology import TopologyModule


async def main() -> None:
    replica, clock, settings = Replica.from_environment(), LoopClock(), settings_from_environment()
    async with connect(clock) as cluster, Supervisor() as lasting:
        election = cluster.election(names.MASTERS, replica.identity)
        authority = WatchedSecret(cluster, lasting, names.AUTHORITY)
        membership = MembershipModule(cluster, authority, clock)
        topology = TopologyModule(os.environ["TOPOLOGY"], cluster, all_drivers(), clock)
        own = OwnPod(cluster.kube, replica.name, settings)
        peer = partial(membership.tls.peer, names.MASTERS) if settings.internal_tls else None
        forwarder = Forwarder(replica.identity, election.punctual_leader, lambda: topology.leading, peer)

        cluster.metrics.introduce("masters", election.leading)
        routes = probes(cluster.metrics, lambda: authority.seen() or not settings.internal_tls)
        routes += tls_offer(settings.internal_tls), token_digests(TOKENS_FOLDER)
        routes.append(
            web.get(LINK_PATH, replica.token("link").guard(forwarder.stream(membership.accept_own_agent)))
        )
        routes.append(
            web.get(ROLES_PATH, replica.token("role").guard(forwarder.stream(topology.locks.attend)))
        )
        for method, path, handler in topology.endpoints.routes():
            guarded = replica.token("api").guard(
                forwarder.request(handler), onlookers=path in ONLOOKERS_PATHS
            )
            routes.append(web.route(method, path, guarded))

        async def term() -> None:
            async with Supervisor() as services:
                events = cluster.events(services, replica.name)
                async with membership.leading(events) as agents:
                    await topology.lead(agents, events, own)

        lasting.start(
            "members' port", lambda: membership.serve_members(replica.every_address, names.LINK_PORT)
        )
        async with (
            if_namespace_goes(cluster.kube, topology.abandon),
            serving(routes, replica.every_address, names.HTTP_PORT, membership.tls),
        ):
            await election.run(term)


if __name__ == "__main__":
    run_process(main)
