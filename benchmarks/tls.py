"""What TLS inside the cluster costs: an installation with the default beside one with `internalTls: false`.

Both run in one lab and take turns, so that they meet the same machine. A plain client and one with TLS are
measured on each.
"""

import argparse
import contextlib
import csv
import dataclasses
import io
import random
import re
import socket
import ssl
import statistics
import subprocess
import time
from functools import partial

import psycopg

from benchmarks.comparison import Runs
from benchmarks.pause_profile import print_profile
from benchmarks.stage import empty_site
from benchmarks.switchover import block
from tests.support.site import NEW, Site, subdomain
from underway.lab import program

ROUNDS, LOGINS = 5, 30
BLOCKS, SWITCHES = 3, 5
CLIENTS = {"plain client": False, "TLS client": True}

_UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNVERIFIED.check_hostname, _UNVERIFIED.verify_mode = False, ssl.CERT_NONE


def output_of(command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120, **options).stdout


def valkey_rate(target):
    """SETs of 3 bytes a second, from 50 clients."""
    load = ["--csv", "-c", "50", "-t", "set", "-n", "30000", *(["--tls", "--insecure"] if target.tls else [])]
    login = ["-h", target.host, "-p", str(target.port), "-a", target.password]
    output = output_of([program("valkey-server").with_name("valkey-benchmark"), *load, *login])
    return float(list(csv.DictReader(io.StringIO(output)))[-1]["rps"])


def valkey_login(target):
    with socket.create_connection((target.host, target.port), timeout=10) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with _UNVERIFIED.wrap_socket(plain) if target.tls else plain as connection:
            connection.sendall(f"AUTH {target.username} {target.password}\r\n".encode())
            assert connection.recv(64) == b"+OK\r\n"


def conninfo(target):
    login = {"host": target.host, "port": target.port, "user": target.username, "dbname": target.database}
    return psycopg.conninfo.make_conninfo(**login, sslmode="require" if target.tls else "disable")


def postgres_rate(target):
    """`SELECT 1` a second, from 8 clients. The less a query does, the more of its cost is that of TLS."""
    command = [
        program("postgres").with_name("pgbench"),
        "-n",
        "-c",
        "8",
        "-T",
        "1",
        "-f",
        "-",
        conninfo(target),
    ]
    output = output_of(command, input="SELECT 1", env={"PGPASSWORD": target.password})
    return float(re.search(r"tps = ([0-9.]+)", output)[1])


def postgres_login(target):
    psycopg.connect(conninfo(target), password=target.password).close()


DRIVERS = {"valkey": (valkey_rate, valkey_login), "postgres": (postgres_rate, postgres_login)}


def login_ms(login, target):
    times = []
    for _ in range(LOGINS):
        began = time.perf_counter()
        login(target)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def compare(title, measure, targets, shown):
    """`targets` are those without and with TLS inside."""
    for client, tls in CLIENTS.items():
        rounds = [
            {side: measure(dataclasses.replace(targets[side], tls=tls)) for side in random.sample((0, 1), 2)}
            for _ in range(ROUNDS)
        ]
        without, default = (shown(statistics.median(each[side] for each in rounds)) for side in (0, 1))
        # Within each round, since the machine's own speed drifts.
        ratio = statistics.median(each[1] / each[0] for each in rounds)
        print(f"  {title}, {client}: {without} without, {default} with; ratio {ratio:.2f}", flush=True)


def measure(driver, sites):
    """Returns false after a loss."""
    (rate, login), targets = DRIVERS[driver], [site.target() for site in sites]
    compare("throughput", rate, targets, "{:,.0f}/s".format)
    compare("time to connect", partial(login_ms, login), targets, "{:.2f} ms".format)
    without, default = runs = Runs(), Runs()
    for _ in range(BLOCKS):
        for site, target, each in zip(sites, targets, runs, strict=True):
            each.add(*block(driver, target, site.switch_over, SWITCHES))
    print(f"  switchover without: {without}")
    print(f"  switchover with:    {default}; ratio {default.median_ms / without.median_ms:.2f}", flush=True)
    for site in sites:
        print_profile(site, BLOCKS * SWITCHES)
    return not (without.harmed or default.harmed)


@contextlib.contextmanager
def both_installed(driver):
    with empty_site(driver) as without, contextlib.ExitStack() as cleanup:
        default = Site(without.lab, driver=driver)
        cleanup.callback(default.discard)
        without.deploy(subdomain(image=NEW), values={"internalTls": False})
        default.deploy(subdomain(image=NEW))
        yield without, default


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", nargs="?", choices=list(DRIVERS), help="the default is each in turn")
    chosen, failed = parser.parse_args().driver, False
    for name in [chosen] if chosen else DRIVERS:
        print(f"{name}:", flush=True)
        with both_installed(name) as installed:
            failed |= not measure(name, installed)
    parser.exit(failed)
