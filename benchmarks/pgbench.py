"""Queries a second of `pgbench -S` through PostgreSQL's Service, and straight to the active's pod.

The client, the routers and the engine share the cores, so the ratio shows the CPU time that a router adds.
"""

import contextlib
import dataclasses
import random
import re
import statistics
from pathlib import Path

from benchmarks.stage import installed
from benchmarks.tls import conninfo, output_of
from underway.lab import program

ROUNDS, SECONDS, SCALE = 7, 2, 10
CLIENT_COUNTS = 8, 50
CLIENTS = {"TLS": True, "plain": False}


def pgbench(target, *options):
    command = [program("postgres").with_name("pgbench"), *map(str, options), conninfo(target)]
    return output_of(command, env={"PGPASSWORD": target.password})


def haproxies(site):
    found = []
    for pod in site.list("pods", "underway.dev/component=router"):
        router = site.process_of(pod["metadata"]["name"])
        for children in Path(f"/proc/{router}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                found += children.read_text().split()
    return [pid for pid in found if Path(f"/proc/{pid}/comm").read_text() == "haproxy\n"]


def cpu_s(pids):
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def run(target, clients, routers):
    """The rate, and the routers' CPU time for each query in microseconds."""
    before_s = cpu_s(routers)
    output = pgbench(target, "-n", "-S", "-c", clients, "-j", 2, "-T", SECONDS)
    queries = int(re.search(r"actually processed: (\d+)", output)[1])
    return float(re.search(r"tps = ([\d.]+)", output)[1]), 1e6 * (cpu_s(routers) - before_s) / queries


def measure(site):
    service, routers = site.target(), haproxies(site)
    pod = dataclasses.replace(service, host=site.get("pod", f"{site.pair()[0]}-0")["status"]["podIP"])
    pgbench(service, "-i", "-q", "-s", SCALE)
    for clients in CLIENT_COUNTS:
        for name, tls in CLIENTS.items():
            ways = [dataclasses.replace(each, tls=tls) for each in (pod, service)]
            rounds = [
                {way: run(ways[way], clients, routers) for way in random.sample((0, 1), 2)}
                for _ in range(ROUNDS)
            ]
            direct, routed = (statistics.median(each[way][0] for each in rounds) for way in (0, 1))
            # Within each round, since the machine's own speed drifts.
            ratio = statistics.median(each[1][0] / each[0][0] for each in rounds)
            router_us = statistics.median(each[1][1] for each in rounds)
            print(
                f"{clients} {name} clients: {direct:,.0f}/s with no router, {routed:,.0f}/s through the"
                f" Service; {ratio:.0%}; {router_us:.0f} µs of the routers' CPU time for a query",
                flush=True,
            )


if __name__ == "__main__":
    with installed("postgres") as site:
        measure(site)
