"""From a write to the API server until traffic shows it, through one replica of the ingress.

Every route has a service of its own, with one endpoint.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import re
import statistics
import time
from pathlib import Path

from benchmarks.stage import empty_site, spread
from tests.support.storefront import PODS, PORTS, Ingress, Storefront, fetch
from tests.support.waiting import until
from underway.api import ROUTE
from underway.core import LoopClock
from underway.core.kube import ENDPOINT_SLICE, connect
from underway.lab import running_lab

WRITERS = 8
PATIENCE_S = 900
REST_S = 0.2
RELOAD_INTERVAL_S = 5
LOOK_S = 0.02
LOOKS_BETWEEN_CHANGES = 5


class Changes:
    """Each method writes one change, and returns the host and the answer that show it."""

    def __init__(self, front, kube):
        self._front, self._kube = front, kube
        self._numbers = itertools.count()
        self._weighted, self._moved = itertools.cycle(PODS), itertools.cycle(PODS)
        self.quick = self.weight, self.endpoint, self.new_route

    async def weight(self):
        chosen = next(self._weighted)
        await self._kube.apply(ROUTE, self._front.route("weighted", {p: 100 * (p == chosen) for p in PODS}))
        return self._front.host("weighted"), chosen

    async def endpoint(self):
        chosen = next(self._moved)
        await self._kube.apply(ENDPOINT_SLICE, self._front.slice("moved", "moved", chosen, http=PORTS[0]))
        return self._front.host("moved"), chosen

    async def new_route(self):
        name = f"new-{next(self._numbers)}"
        await self._kube.create(ROUTE, self._front.route(name))
        return self._front.host(name), "stable"

    async def reloading(self):
        """A timeout of its own is something that HAProxy takes only from its file."""
        number = next(self._numbers)
        timeout = {"annotations": {"haproxy.router.openshift.io/timeout": f"{number + 100}s"}}
        await self._kube.create(ROUTE, self._front.route(f"new-{number}", metadata=timeout))
        return self._front.host(f"new-{number}"), "stable"


def until_shown(replica, host, pod):
    until(lambda: (fetch(replica, host) or "").startswith(pod), f"{host} to lead to {pod}", PATIENCE_S, 0.002)


async def time_change(replica, change, earlier=None):
    pending = await earlier() if earlier else None
    started = time.monotonic()
    until_shown(replica, *await change())
    taken_ms = 1000 * (time.monotonic() - started)
    if pending:
        until_shown(replica, *pending)
    return taken_ms


async def time_at_rest(replica, change, earlier):
    await asyncio.sleep(REST_S)
    return await time_change(replica, change, earlier)


async def time_during_reloads(replica, process, changes, runs):
    """The times of each kind, and the most MiB that our process and its renderer have held together.

    Changes follow each other from the start of a render until the new worker has taken over.
    """
    taken, most_mib = {change: [] for change in changes.quick}, 0
    kinds = itertools.cycle(taken)
    while min(map(len, taken.values())) < runs:
        # Any sooner, the reload would only be waiting for its turn.
        await asyncio.sleep(RELOAD_INTERVAL_S)
        (host, _), deadline = await changes.reloading(), time.monotonic() + PATIENCE_S
        for change in kinds:
            taken[change].append(await time_change(replica, change))
            if fetch(replica, host):
                break
            assert time.monotonic() < deadline, "the reload does not end"
            for _ in range(LOOKS_BETWEEN_CHANGES):
                most_mib = max(most_mib, memory_mib(process, "VmRSS") + renderer_mib(process))
                await asyncio.sleep(LOOK_S)
    return taken, most_mib


async def add_routes(front, kube, numbers):
    async def write(share):
        for name in (f"r{number}" for number in share):
            await kube.create(ENDPOINT_SLICE, front.slice(name, name, "stable", http=PORTS[1]))
            await kube.create(ROUTE, front.route(name, {name: 100}))

    await asyncio.gather(*(write(numbers[index::WRITERS]) for index in range(WRITERS)))


def restart(site, host):
    """The new process, and the seconds from its start until it serves."""
    site.kubectl("delete", "pods", "-l", "underway.dev/component=ingress", "--grace-period=1")

    def started():
        pods = site.list("pods", "underway.dev/component=ingress")
        return next((pod["metadata"]["name"] for pod in pods if "podIP" in pod["status"]), None)

    pod = until(started, "a new pod")
    until_shown(Ingress(site).replicas[0], host, "stable")
    now_s = time.clock_gettime(time.CLOCK_BOOTTIME)
    process = Path("/proc", str(site.process_of(pod)))
    ticks = int((process / "stat").read_text().rpartition(")")[2].split()[19])
    return process, now_s - ticks / os.sysconf("SC_CLK_TCK")


def memory_mib(process, field):
    return int(re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())[1]) / 1024


def renderer_mib(process):
    """Its peak so far, or nothing between renders. Pages that it shares with our process count again."""
    for number in (process / "task" / process.name / "children").read_text().split():
        child = Path("/proc", number)
        # One that is ending has no memory to show.
        with contextlib.suppress(OSError, TypeError):
            if b"boot.py" in (child / "cmdline").read_bytes():
                return memory_mib(child, "VmHWM")
    return 0


def report(medians, change, when, taken):
    name = change.__name__.replace("_", " ") + when
    medians[name] = statistics.median(taken)
    print(f"  {name:42} {spread(taken)}, n={len(taken)}", flush=True)


def at_rest(site):
    """With every status written, and the proxy up to date."""
    ingress = Ingress(site)
    until(lambda: ingress.metric("underway_ingress_status_backlog") == [0], "status", PATIENCE_S, every_s=1)
    site.underway("wait", "--timeout=390")
    return ingress


async def measure(site, front, counts, runs):
    async with connect(LoopClock(), site.cluster, front.namespace) as cluster:
        kube, results = cluster.kube, []
        changes = Changes(front, kube)
        await kube.create(ROUTE, front.route("moved", {"moved": 100}))
        await changes.endpoint()
        await changes.weight()
        for had, count in itertools.pairwise([0, *counts]):
            print(f"{count:,} routes:", flush=True)
            await add_routes(front, kube, range(had, count))
            at_rest(site)
            process, start_s = restart(site, front.host(f"r{count - 1}"))
            (replica,) = at_rest(site).replicas
            medians = {}
            for when, earlier in ("", None), (", after a new route", changes.new_route):
                for change in changes.quick:
                    taken = [await time_at_rest(replica, change, earlier) for _ in range(runs)]
                    report(medians, change, when, taken)
            during, with_renderer = await time_during_reloads(replica, process, changes, runs)
            for change, taken in during.items():
                report(medians, change, ", during a reload", taken)
            held, peak = memory_mib(process, "VmRSS"), memory_mib(process, "VmHWM")
            print(f"  {'memory of our process':42} {held:.0f} MiB, at most {peak:.0f}")
            print(f"  {'with the process that renders':42} at most {with_renderer:.0f} MiB")
            print(f"  {'start-up':42} {start_s:.1f} s", flush=True)
            results.append((medians, peak, start_s))
        return results


def print_growth(counts, results):
    (few, many), ((base, _, start_s), (later, _, later_start_s)) = counts, results
    worst, start = max(later[name] / base[name] for name in base), later_start_s / start_s
    print(f"from {few:,} to {many:,}: medians grow up to {worst:.1f} times, start-up {start:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", type=int, nargs=2, default=[2000, 20_000], metavar=("FEW", "MANY"))
    parser.add_argument("--runs", type=int, default=30)
    given = parser.parse_args()
    shared = running_lab() is not None
    with empty_site() as site:
        front = Storefront(site)
        try:
            site.deploy(values={"routes": {"alone": True, "replicas": 1}})
            front.open()
            results = asyncio.run(measure(site, front, given.routes, given.runs))
        finally:
            # Deleting takes as long as creating did, and a lab of our own goes at once.
            if shared:
                front.discard()
    print_growth(given.routes, results)


if __name__ == "__main__":
    main()
