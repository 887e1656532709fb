"""Gives each Subdomain a first status, with Underway's client, cache and work queue and nothing else."""

from underway.api import SUBDOMAIN
from underway.core import LoopClock, Supervisor, WorkQueue, run_process
from underway.core.kube import connect


async def main():
    async with connect(LoopClock()) as cluster, Supervisor() as services:
        subdomains = await cluster.store(services, SUBDOMAIN)

        async def observe(name):
            found = subdomains.get(name)
            if found.status.observed_generation != found.metadata.generation:
                change = {"status": {"observedGeneration": found.metadata.generation}}
                await subdomains.patch_status(name, change)

        await WorkQueue("observer", observe).run(subdomains.changes())


if __name__ == "__main__":
    run_process(main)
