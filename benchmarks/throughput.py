"""Requests a second through the router, beside a bare HAProxy.

The bare one runs in the router's own pod and leads to the same Valkey, so only the configuration differs.
"""

import csv
import io
import random
import statistics
import subprocess

from benchmarks.stage import installed
from underway.lab import program

ROUNDS = 15
LOADS = {
    "SET of 3 bytes": ("-t", "set", "-n", "30000"),
    "GET of 64 KiB": ("-t", "set,get", "-n", "3000", "-d", "65536"),
}
# The router has one thread, and HAProxy by default one for each core.
BARE = {"bare, one thread": (20001, "nbthread 1"), "bare, all cores": (20002, "")}

_HAPROXY = """\
global
    maxconn 1000
    {threads}
listen bare
    mode tcp
    bind :{port}
    timeout connect 5s
    timeout client 1d
    timeout server 1d
    server active {engine}
"""


def start_bare(site, pod, port, threads):
    """It ends with the pod."""
    service = site.get("service", site.pair()[0])["spec"]
    engine = f"{service['clusterIP']}:{service['ports'][0]['port']}"
    script = f"cat > /dev/shm/{port}.cfg && haproxy -D -f /dev/shm/{port}.cfg"
    config = _HAPROXY.format(threads=threads, port=port, engine=engine)
    site.kubectl("exec", "-i", pod, "--", "sh", "-c", script, stdin=config)


def rate(host, port, password, load):
    """Of the load's last command, with 50 clients."""
    command = [program("valkey-server").with_name("valkey-benchmark"), "--csv", "-c", "50", *load]
    login = ["-h", host, "-p", str(port), "-a", password]
    output = subprocess.run(
        [*command, *login], check=True, capture_output=True, text=True, timeout=120
    ).stdout
    return float(list(csv.DictReader(io.StringIO(output)))[-1]["rps"])


def measure(site):
    pod = site.list("pods", "underway.dev/component=router")[0]
    host, password = pod["status"]["podIP"], site.target().password
    ports = {"router": site.get("service", "s1")["spec"]["ports"][0]["targetPort"]}
    for name, (port, threads) in BARE.items():
        start_bare(site, pod["metadata"]["name"], port, threads)
        ports[name] = port

    for title, load in LOADS.items():
        rounds = [
            {name: rate(host, ports[name], password, load) for name in random.sample(list(ports), len(ports))}
            for _ in range(ROUNDS)
        ]
        print(title)
        for name in ports:
            rates = [each[name] for each in rounds]
            line = f"  {name:18} {statistics.median(rates):,.0f}/s ({min(rates):,.0f} to {max(rates):,.0f})"
            if name in BARE:
                # Within each round, since the machine's own speed drifts.
                ratio = statistics.median(each["router"] / each[name] for each in rounds)
                line += f"; ratio {ratio:.0%}"
            print(line, flush=True)


if __name__ == "__main__":
    with installed() as site:
        measure(site)
