"""Requests a second through the router, beside a bare HAProxy.

The bare one runs in the router's own pod, and reaches the same Valkey by TLS as well.
"""

import csv
import io
import random
import statistics
import subprocess

from benchmarks.stage import empty_site
from tests.support.site import NEW, subdomain
from underway.lab import program

ROUNDS = 7
SET = "SET", "key", "abc"
LOADS = {
    "SET of 3 bytes": ("-c", "50", "-n", "20000", *SET),
    "GET of 3 bytes": ("-c", "50", "-n", "20000", "GET", "key"),
    "GET of 64 KiB": ("-c", "50", "-n", "3000", "GET", "large"),
    "SET, one client": ("-c", "1", "-n", "2000", *SET),
    "GET, one client": ("-c", "1", "-n", "2000", "GET", "key"),
}
BARE_PORT = 20001

_HAPROXY = """\
global
    maxconn 1000
    nbthread 1
listen bare
    mode tcp
    bind :{port}
    timeout connect 5s
    timeout client 1d
    timeout server 1d
    server active {engine} ssl verify none
"""


def start_bare(site, pod):
    """It ends with the pod."""
    service = site.get("service", site.pair()[0])["spec"]
    engine = f"{service['clusterIP']}:{service['ports'][0]['port'] + 1}"
    script = "cat > /dev/shm/bare.cfg && haproxy -D -f /dev/shm/bare.cfg"
    site.kubectl(
        "exec", "-i", pod, "--", "sh", "-c", script, stdin=_HAPROXY.format(port=BARE_PORT, engine=engine)
    )


def run(host, port, password, load):
    """The rate, and the median and 99th percentile of the latency. A WAIT counts as part of its write."""
    command = [program("valkey-server").with_name("valkey-benchmark"), "--csv", "-h", host, "-p", str(port)]
    done = subprocess.run(
        [*command, "-a", password, *load], check=True, capture_output=True, text=True, timeout=120
    )
    row = list(csv.DictReader(io.StringIO(done.stdout)))[-1]
    return (
        float(row["rps"]) / (1 + ("WAIT" in load)),
        float(row["p50_latency_ms"]),
        float(row["p99_latency_ms"]),
    )


def measure(site):
    site.deploy(subdomain(image=NEW), subdomain("s2", image=NEW, durability="async"))
    pod = site.list("pods", "underway.dev/component=router")[0]
    host = pod["status"]["podIP"]
    start_bare(site, pod["metadata"]["name"])
    ways = {"bare": (BARE_PORT, site.password_past_routers())}
    for way, name in {"default": "s1", "async": "s2"}.items():
        ways[way] = site.get("service", name)["spec"]["ports"][0]["targetPort"], site.target(name).password
        site.client(name).set("large", "x" * 65536)

    for title, load in LOADS.items():
        runs = {way: (*login, load) for way, login in ways.items()}
        if "SET" in load:
            runs["bare, WAIT 1"] = *ways["bare"], (*load, ";", "WAIT", "1", "0")
        rounds = [
            {way: run(host, *runs[way]) for way in random.sample(list(runs), len(runs))}
            for _ in range(ROUNDS)
        ]
        print(title)
        for way in runs:
            rate, median_ms, tail_ms = (
                statistics.median(each[way][at] for each in rounds) for at in range(3)
            )
            # Within each round, since the machine's own speed drifts.
            ratios = (
                f"{statistics.median(each[way][0] / each[bare][0] for each in rounds):.0%} of {bare}"
                for bare in runs
                if "bare" in bare and "bare" not in way
            )
            print(
                f"  {way:13} {rate:7,.0f}/s, p50 {median_ms:.2f} ms, p99 {tail_ms:.2f} ms",
                *ratios,
                sep="; ",
                flush=True,
            )


if __name__ == "__main__":
    with empty_site() as site:
        measure(site)
