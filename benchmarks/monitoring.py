"""The cost of scraping the masters at 1,000 sub-domains, and of a line of the log. It needs no lab."""

import asyncio
import logging
import os
import time
from pathlib import Path

from benchmarks.placement import watch_loop
from benchmarks.stage import spread
from tests.core.metrics.sources import topology_source
from tests.masters.topology.situations import rollout
from underway.core.logs import JsonLines
from underway.core.metrics import Metrics

SUBDOMAINS = 1000
RUNS = 15
LINES = 20_000


async def one_scrape(metrics):
    waits_ms = []
    watcher = asyncio.create_task(watch_loop(waits_ms))
    await asyncio.sleep(0)
    cpu, began = time.process_time(), time.monotonic()
    await metrics.scrape()
    cpu_ms, took_ms = 1000 * (time.process_time() - cpu), 1000 * (time.monotonic() - began)
    await asyncio.sleep(0.002)
    watcher.cancel()
    return cpu_ms, took_ms, max(waits_ms)


async def scrapes():
    metrics = Metrics()
    metrics.introduce("masters")
    metrics.include(topology_source(rollout(["new", "new"]), copies=SUBDOMAINS))
    body = await metrics.scrape()
    series = sum(not line.startswith(b"#") for line in body.splitlines())
    cpu_ms, took_ms, waits_ms = zip(*[await one_scrape(metrics) for _ in range(RUNS)], strict=True)
    print(
        f"{SUBDOMAINS:,} sub-domains: {series:,} series, {len(body) / 1e6:.1f} MB; CPU {spread(cpu_ms)}; "
        f"answered in {spread(took_ms)}; longest wait of another task {spread(waits_ms)}, n={RUNS}"
    )


def line_us(formatter):
    with Path(os.devnull).open("w") as nowhere:
        handler, log = logging.StreamHandler(nowhere), logging.Logger("subdomain-operator")
        handler.setFormatter(formatter)
        log.addHandler(handler)
        began = time.process_time()
        for _ in range(LINES):
            log.info("%s: %s", "s1", "s1-e2 is active", extra={"subdomain": "s1", "reason": "Promoted"})
        return 1e6 * (time.process_time() - began) / LINES


def main():
    asyncio.run(scrapes())
    plain = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    print(f"a line of the log: {line_us(JsonLines()):.0f} µs of CPU; as plain text {line_us(plain):.0f} µs")


if __name__ == "__main__":
    main()
