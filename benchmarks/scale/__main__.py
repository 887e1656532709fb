"""Measures the control plane with many sub-domains of two engines."""

import argparse
import asyncio
import itertools
import resource

from benchmarks.scale import first_status, measures
from benchmarks.scale.rig import rig


async def measure(count, copied):
    """What must grow no faster than the count, and whether each target was met."""
    print(f"{count:,} sub-domains:", flush=True)
    subdomains, costs, met = [f"s{number}" for number in range(1, count + 1)], {}, []
    async with rig(subdomains) as running:
        try:
            if copied:
                await measures.fill(running, subdomains)
            else:
                costs["time"] = await measures.start(running, subdomains)
            agent_cores, verdicts = await measures.at_rest(running)
            met += [*verdicts, measures.memory(running), await measures.probes_aside(running, agent_cores)]
            for role in "masters", "agent":
                met.append(await measures.new_leader(running, role, subdomains))
            met.append(measures.undisturbed(running))
            met.append(await measures.failover(running, subdomains))
        except TimeoutError as error:
            met.append(measures.judge(f"given up: {error}", False))
        met.append(measures.memory(running))
        costs |= {f"memory of the {role}": peak for role, peak in running.peak_mib().items()}
    return costs, met


def growth(costs):
    met = []
    for (few, small), (many, large) in itertools.pairwise(sorted(costs.items())):
        factors = {name: large[name] / small[name] for name in small if name in large}
        text = ", ".join(f"{name} {factor:.1f} times" for name, factor in factors.items())
        print(f"from {few:,} to {many:,}:")
        met.append(measures.judge(f"{text}; target {many / few:g}", max(factors.values()) <= many / few))
    return met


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
    costs, met = {}, []
    for count in options.counts:
        costs[count], verdicts = asyncio.run(measure(count, options.copies))
        met += verdicts
    met += growth(costs)
    if options.objects:
        met += asyncio.run(first_status.compare(options.objects))
    parser.exit(not all(met))


if __name__ == "__main__":
    main()
