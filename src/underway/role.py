"""This module runs one role or one task in the isolated layout. It takes `ROLE OWNER [ARGUMENT]`."""

import asyncio
import sys

from underway.agent.engine import ENGINE_TASKS, run_engine_role, run_engine_task
from underway.api import names
from underway.core import LoopClock, Refused, Unavailable, run_process
from underway.core.kube import connect, settings_from_environment
from underway.core.web import IDENTITY_FOLDER, TOKENS_FOLDER, Replica, Tls, probes, serving, token_digests
from underway.drivers import all_drivers
from underway.masters.topology import SUBDOMAIN_ROLES, run_subdomain_role


async def main() -> None:
    tls = Tls.mounted(IDENTITY_FOLDER) if settings_from_environment().internal_tls else None
    arguments, replica, clock = sys.argv[1:], Replica.from_environment(tls), LoopClock()
    async with connect(clock) as cluster:
        if arguments[0] in ENGINE_TASKS:
            try:
                await run_engine_task(arguments, cluster.kube, all_drivers())
            except (Unavailable, Refused) as error:
                sys.exit(str(error))
            except asyncio.CancelledError:
                sys.exit("stopped before the end")
            return
        routes = [*probes(cluster.metrics), token_digests(TOKENS_FOLDER)]
        async with serving(routes, replica.every_address, names.HTTP_PORT):
            if arguments[0] in SUBDOMAIN_ROLES:
                await run_subdomain_role(arguments, cluster, replica, all_drivers(), clock)
            else:
                await run_engine_role(arguments, cluster, replica, all_drivers(), clock)


if __name__ == "__main__":
    run_process(main)
