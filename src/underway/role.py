"""This module runs one role or one task in the isolated layout. It takes `ROLE OWNER [ARGUMENT]`."""

import asyncio
import sys

from underway import __version__
from underway.agent.engine import ENGINE_TASKS, run_engine_role, run_engine_task
from underway.api import names
from underway.core import LoopClock, Refused, Unavailable, run_process
from underway.core.kube import connect
from underway.core.web import Replica, probes, serving
from underway.drivers import all_drivers
from underway.masters.topology import SUBDOMAIN_ROLES, run_subdomain_role


async def main() -> None:
    arguments, replica, clock = sys.argv[1:], Replica.from_environment(), LoopClock()
    async with connect(clock) as cluster:
        if arguments[0] in ENGINE_TASKS:
            try:
                await run_engine_task(arguments, cluster.kube, all_drivers())
            except (Unavailable, Refused) as error:
                sys.exit(str(error))
            except asyncio.CancelledError:
                sys.exit("stopped before the end")
            return
        async with serving(probes(cluster.metrics), replica.every_address, names.HTTP_PORT):
            if arguments[0] in SUBDOMAIN_ROLES:
                await run_subdomain_role(arguments, cluster, replica, all_drivers(), clock, __version__)
            else:
                await run_engine_role(arguments, cluster, replica, all_drivers(), clock)


if __name__ == "__main__":
    run_process(main)
