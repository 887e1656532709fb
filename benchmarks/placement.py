"""The CPU time that the launch queue takes to match 1,000 engines against 5,000 nodes. It needs no lab."""

import asyncio
import random
import time

import msgspec

from benchmarks.stage import spread
from tests.clusters.placement.offer_source import GI, Clusters, asking, node, running, settings
from underway.api import names
from underway.clusters.link.messages import Offer
from underway.clusters.placement import Demand, Placed

ENGINES = 1000
NODES = 5000
RUNS = 5
OFFER_S = 0.1

# Clusters, and engines per sub-domain.
CASES = [(10, 1), (10, 4), (1, 4)]
CONSTRAINTS = [
    [],
    [["@hostname", "UNIQUE"]],
    [["@cluster", "GROUP_BY"], ["@hostname", "UNIQUE"]],
    [["@zone", "GROUP_BY", "3"], ["@hostname", "UNIQUE"], ["disk", "IS", "ssd"]],
    [["@region", "CLUSTER"], ["@zone", "MAX_PER", "2"], ["rack", "UNIQUE"]],
    [["pool", "LIKE", r"(memory|storage)-\d+"], ["@hostname", "UNIQUE"]],
    [["@hostname", "UNLIKE", r".*-n\d*7"], ["rack", "MAX_PER", "1"]],
]


class DistantClusters(Clusters):
    """Each offer takes time and is decoded afresh, as one that comes over the link."""

    def __init__(self, **nodes):
        super().__init__(**nodes)
        self._sent = {name: msgspec.json.encode(Offer(nodes=tuple(each))) for name, each in nodes.items()}
        self.offers_made = 0

    async def offer(self, cluster, unplaced):
        self.offers_made += 1
        await asyncio.sleep(OFFER_S)
        return msgspec.json.decode(self._sent[cluster], type=Offer)


def random_node(chance, cluster, number):
    return node(
        f"{cluster}-n{number}",
        cpu=chance.randrange(32_000) / 1000,
        memory=chance.randrange(128 * GI),
        pods=chance.randrange(110),
        zone=f"{cluster}-{number % 3}",
        closed="cordoned" if chance.random() < 0.02 else "",
        taints=("gpu",) if chance.random() < 0.05 else (),
        rack=f"{cluster}-r{number // 20}",
        disk=chance.choice(["ssd", "hdd"]),
        pool=f"{chance.choice(['general', 'memory', 'storage'])}-{chance.randrange(4)}",
        **{"topology.kubernetes.io/region": cluster},
    )


def random_settings(chance, engines):
    resources = asking(cpu=f"{250 * chance.randint(1, 16)}m", memory=f"{chance.randint(1, 32)}Gi")
    return settings(*chance.choice(CONSTRAINTS), engines=engines, resources=resources)


async def place_all(queue, wanted):
    """As the subdomain-operators do. No engine lands, so all of them stay in flight and hold their room."""
    placed = dict.fromkeys(wanted, ())

    def want(name):
        count = len(placed[name])
        following = names.engine_name(name, count + 1) if count < wanted[name].engines else None
        return queue.want(name, Demand(settings=wanted[name], placed=placed[name], next=following))

    for name in wanted:
        want(name)
        await asyncio.sleep(0)
    left = ENGINES
    async for name in queue.changes():
        advice = want(name)
        assert not advice.refusal, advice.refusal
        if home := advice.home:
            placed[name] += (Placed(home.engine, home.cluster, None),)
            want(name)
            if not (left := left - 1):
                return
        await asyncio.sleep(0)


async def watch_loop(waits_ms):
    """In CPU time, which other processes do not stretch."""
    while True:
        before = time.process_time()
        await asyncio.sleep(0.001)
        waits_ms.append(1000 * (time.process_time() - before))


async def one_run(seed, cluster_count, engines):
    chance = random.Random(seed)
    each = range(NODES // cluster_count)
    clusters = DistantClusters(
        **{f"c{c}": [random_node(chance, f"c{c}", n) for n in each] for c in range(cluster_count)}
    )
    wanted = {f"s{n}": random_settings(chance, engines) for n in range(ENGINES // engines)}
    waits_ms = []
    watcher = asyncio.create_task(watch_loop(waits_ms))
    start = time.process_time()
    async with running(clusters) as queue, asyncio.timeout(120):
        await place_all(queue, wanted)
    watcher.cancel()
    return 1000 * (time.process_time() - start), max(waits_ms), clusters.offers_made // cluster_count


def main():
    for clusters, engines in CASES:
        runs = [asyncio.run(one_run(seed, clusters, engines)) for seed in range(RUNS)]
        cpu_ms, waits_ms, rounds = zip(*runs, strict=True)
        print(
            f"{ENGINES // engines:,} sub-domains of {engines}, {clusters} x {NODES // clusters:,} nodes: "
            f"CPU {spread(cpu_ms)}, n={RUNS}; "
            f"up to {max(rounds)} rounds; longest wait of another task {spread(waits_ms)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
