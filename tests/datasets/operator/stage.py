"""For the lab's scenarios: data whose every row tells its version, and ways to watch it being loaded."""

import base64
import contextlib
import json
import os
import signal
import threading
import time
from pathlib import Path

from tests.support.waiting import until

LARGE = 80_000
"""Rows enough to catch a loader in their midst, and few enough for a ConfigMap."""
_SAMPLE = [str(row) for row in (*range(10), *range(10, LARGE, 499), LARGE - 1)]


def csv(version, rows=10):
    return "id,rate\n" + "".join(f"{row},{version}\n" for row in range(rows))


def config_map(site, name, content, key="data.csv"):
    binary = isinstance(content, bytes)
    data = {"binaryData": {key: base64.b64encode(content).decode()}} if binary else {"data": {key: content}}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **data}
    site.kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(manifest))


def dataset(version, source, **settings):
    table = {} if "loader" in source else {"key": ["id"], "columns": {"rate": "decimal"}}
    return {"version": str(version), "from": source, **table, **settings}


def published(site, name, version, rows=10, **settings):
    config_map(site, f"{name}-{version}", csv(version, rows))
    return dataset(version, {"configMap": f"{name}-{version}"}, **settings)


def read(site, client, name="pricing"):
    """In one step: the marked version, the count of rows, and the versions that rows all over it tell."""
    if site.driver.NAME == "postgres":
        ((version, count, rates),) = client.query(
            "SELECT (SELECT version FROM underway_datasets WHERE name = %s),"
            f" (SELECT count(*) FROM {name}), (SELECT array_agg(rate::text) FROM {name} WHERE id = ANY(%s))",
            name,
            _SAMPLE,
        )
        return version, count, frozenset(rates)
    fields, (mark, *rows) = client.pipeline().hlen(name).hmget(name, ["@dataset", *_SAMPLE]).execute()
    return json.loads(mark)["version"], fields - 1, frozenset(json.loads(row)["rate"] for row in rows if row)


def whole(version, rows=10):
    return str(version), rows, frozenset([str(version)])


def erase(site, client, name):
    client.query(f"DROP TABLE {name}") if site.driver.NAME == "postgres" else client.delete(name)


@contextlib.contextmanager
def reader(site, subdomain):
    """Polls through the router. Gives each reading that differed from the one before, and their count."""
    client, stop, seen, counted = site.client(subdomain), threading.Event(), [], [0]

    def poll():
        while not stop.wait(0.02):
            try:
                reading = read(site, client)
            except site.driver.ERRORS:
                continue
            except (TypeError, ValueError) as error:
                reading = "unreadable", repr(error)
            counted[0] += 1
            if seen[-1:] != [reading]:
                seen.append(reading)

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        until(lambda: seen, "the first reading")
        yield seen
        last = counted[0]
        until(lambda: counted[0] > last + 1, "the last reading")
    finally:
        stop.set()
        thread.join()
        print(f"{counted[0]} readings")


@contextlib.contextmanager
def in_mid_load(site, subdomain, version):
    """Stops the loader of that version once rows of it are in the engine. It goes on after the block."""
    client = site.client(subdomain)
    pid = until(lambda: _loader(version), f"a loader of version {version}", 180, every_s=0.05)

    def staging():
        if site.driver.NAME == "postgres":
            return client.query("SELECT 1 FROM pg_stat_progress_copy WHERE tuples_processed > 0")
        return client.exists("underway:loading:pricing")

    def caught():
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.01)
        os.kill(pid, signal.SIGSTOP)
        return staging()

    try:
        until(caught, "the load to begin", every_s=0)
        assert read(site, client)[0] != str(version)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def _loader(version):
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_loader = b"underway.loader" in (folder / "cmdline").read_bytes()
            if is_loader and f"UNDERWAY_VERSION={version}\0".encode() in (folder / "environ").read_bytes():
                return int(folder.name)
    return None
