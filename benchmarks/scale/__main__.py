"""Measures the control plane with many sub-domains of two engines."""

import argparse
import asyncio
import itertools
import resource

from benchmarks.scale import first_status, measures
from benchmarks.scale.rig import rig


async def measure(count):
    """Its start, or None if it never became ready; and whether each target was met."""
    print(f"{count:,} sub-domains:", flush=True)
    subdomains, start, met = [f"s{number}" for number in range(1, count + 1)], None, []
    async with rig(subdomains) as running:
        try:
            start = await measures.start(running, subdomains)
            met += await measures.at_rest(running)
            for role in "masters", "agent":
                met.append(await measures.new_leader(running, role, subdomains))
            met.append(await measures.failover(running, subdomains))
        except TimeoutError as error:
            met.append(measures.judge(f"given up: {error}", False))
        met.append(measures.memory(running))
    return start, met


def growth(starts):
    met = []
    for (few, small), (many, large) in itertools.pairwise(sorted(starts.items())):
        factors = {"time": large.seconds / small.seconds}
        factors |= {f"{role}'s memory": peak / small.peak_mib[role] for role, peak in large.peak_mib.items()}
        text = ", ".join(f"{name} {factor:.1f}" for name, factor in factors.items())
        print(f"from {few:,} to {many:,}:")
        met.append(
            measures.judge(f"{text} times; target {many / few:g}", max(factors.values()) <= many / few)
        )
    return met


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--counts", type=int, nargs="*", default=[100, 1000], help="of sub-domains")
    parser.add_argument("--objects", type=int, default=2000, help="to give a first status; 0 leaves that out")
    options = parser.parse_args()
    if any(count < 6 for count in options.counts):
        parser.error("--counts: five sub-domains fail over while the others roll out, so give at least 6")
    # An engine takes three files here, and two in the agent.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    starts, met = {}, []
    for count in options.counts:
        start, verdicts = asyncio.run(measure(count))
        starts |= {count: start} if start else {}
        met += verdicts
    met += growth(starts)
    if options.objects:
        met += asyncio.run(first_status.compare(options.objects))
    parser.exit(not all(met))


if __name__ == "__main__":
    main()
