"""Measures the control plane with many sub-domains of two engines."""

import argparse
import asyncio
import itertools
import resource

from benchmarks.scale import first_status, measures, succession
from benchmarks.scale.rig import rig


async def measure(count, copied):
    """Returns the costs, and whether every sub-domain was left undisturbed."""
    print(f"{count:,} sub-domains:", flush=True)
    subdomains, costs = [f"s{number}" for number in range(1, count + 1)], {}
    async with rig(subdomains) as running:
        try:
            if copied:
                await measures.fill(running, subdomains)
            else:
                costs["time"] = await measures.start(running, subdomains)
            agent_cores = await measures.at_rest(running)
            measures.memory(running)
            await measures.probes_aside(running, agent_cores)
            for role in "masters", "agent":
                await measures.new_leader(running, role, subdomains)
            sound = measures.undisturbed(running)
            await succession.failover_with_new_agent(running, subdomains)
            await measures.failover(running, subdomains)
        except TimeoutError as error:
            measures.say(f"given up: {error}")
            sound = False
        measures.memory(running)
        costs |= {f"memory of the {role}": peak for role, peak in running.peak_mib().items()}
    return costs, sound


def growth(costs):
    for (few, small), (many, large) in itertools.pairwise(sorted(costs.items())):
        factors = {name: large[name] / small[name] for name in small if name in large}
        text = ", ".join(f"{name} {factor:.1f} times" for name, factor in factors.items())
        print(f"from {few:,} to {many:,}: {text}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--counts", type=int, nargs="*", default=[100, 1000], help="of sub-domains")
    parser.add_argument("--objects", type=int, default=2000, help="to give a first status; 0 leaves that out")
    parser.add_argument("--copies", action="store_true", help="launch one sub-domain, and copy its objects")
    options = parser.parse_args()
    if any(count < 6 for count in options.counts):
        parser.error("--counts: five sub-domains fail over while the others roll out, so give at least 6")
    # An engine takes three files here, and two in the agent.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    costs, sound = {}, {}
    for count in options.counts:
        costs[count], sound[count] = asyncio.run(measure(count, options.copies))
    growth(costs)
    if options.objects:
        asyncio.run(first_status.compare(options.objects))
    parser.exit(not all(sound.values()))


if __name__ == "__main__":
    main()
