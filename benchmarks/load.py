"""Loads a million-row CSV into each engine, beside the engine's own bulk tool. No Kubernetes.

Each server has a standby, as a sub-domain does. Baselines, on the same server:
  PostgreSQL  `psql \\copy` of the same file into an empty table with the same types and primary key
  Valkey      `valkey-cli --pipe` of one ready-made HSET per row, which builds the same hash

The loader is timed as a process, from its start. Each update changes every row.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.datasets.loading.engines import destination_of
from tests.support.plain_postgres import PlainPostgres
from tests.support.plain_valkey import PlainValkey
from tests.support.waiting import until
from underway.lab import program

_NAMES = ("prefix", "destination", "rate", "increment")
_LOADER = """
import json, pathlib, sys, time
from underway.api.table import TableSettings
from underway.datasets.loading import Destination, load
settings = TableSettings(columns={"rate": "decimal", "increment": "integer"}, key=("prefix",))
load(Destination(**json.load(sys.stdin)), "pricing", sys.argv[1], pathlib.Path(sys.argv[2]), settings)
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _rows(count, version):
    """The keys are in no order."""
    for row in range(count):
        rate = f"{row % 3}.{(row * 7 + version) % 10_000:04}"
        yield f"00{row * 7_654_321 % 100_000_007}", f"Destination {row % 5000}", rate, 60 if row % 2 else 1


def _csv(folder, count, version):
    file = folder / f"{count}-{version}.csv"
    if not file.exists():
        with file.open("w") as text:
            text.write(",".join(_NAMES) + "\n")
            text.writelines(",".join(map(str, row)) + "\n" for row in _rows(count, version))
    return file


class _Postgres:
    tool = "psql \\copy"

    def __init__(self, server, folder, count):
        self.destination = destination_of("postgres", server)
        self._server, self._file = server, _csv(folder, count, 1)
        self._client = server.connect()
        self._client.execute("CREATE TABLE calls (at timestamptz)")

    def empty(self):
        self._client.execute("DROP TABLE IF EXISTS pricing, bare, underway_datasets")
        self._client.execute(
            "CREATE TABLE bare (prefix text PRIMARY KEY, destination text, rate numeric, increment bigint)"
        )
        with self._server.admin() as admin:
            admin.execute("CHECKPOINT")

    def baseline(self):
        server = self._server
        place = ["-h", server.host, "-p", str(server.port), "-U", server.username, server.database]
        with self._file.open() as rows:
            subprocess.run(
                [program("psql"), "-Xq", "-c", "\\copy bare FROM pstdin CSV HEADER", *place],
                stdin=rows,
                env=os.environ | {"PGPASSWORD": server.password},
                check=True,
            )

    def read_and_write(self, table):
        self._client.execute(f"SELECT rate FROM {table} WHERE prefix = '000'")
        self._client.execute("INSERT INTO calls VALUES (now())")


class _Valkey:
    tool = "valkey-cli --pipe"

    def __init__(self, server, folder, count):
        self.destination = destination_of("valkey", server)
        self._server, self._file, self._client = server, folder / "commands", server.connect()
        with self._file.open("w", newline="") as commands:
            for row in _rows(count, 1):
                value = json.dumps(dict(zip(_NAMES, row, strict=True)), separators=(",", ":"))
                words = "HSET", "bare", row[0], value
                commands.write("*4\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words))

    def empty(self):
        self._client.execute_command("FLUSHALL", "SYNC")
        until(lambda: not self._client.info("persistence")["aof_rewrite_in_progress"], "the rewrite to end")

    def baseline(self):
        server = self._server
        with self._file.open() as commands:
            subprocess.run(
                [program("valkey-cli"), "-h", server.host, "-p", str(server.port), "--pipe"],
                stdin=commands,
                stdout=subprocess.DEVNULL,
                env=os.environ | {"REDISCLI_AUTH": server.password},
                check=True,
            )

    def read_and_write(self, key):
        self._client.hmget(key, "@dataset", "000")
        self._client.incr("calls")


@dataclass
class _Run:
    seconds: float = 0
    pause_ms: float = 0
    cpu_s: float = 0
    peak_mib: float = 0


@contextlib.contextmanager
def _measured(engine, reads):
    """Meanwhile a client reads and writes, a hundred times a second."""
    run, done = _Run(), threading.Event()

    def client():
        while not done.wait(0.01):
            start = time.monotonic()
            engine.read_and_write(reads)
            run.pause_ms = max(run.pause_ms, (time.monotonic() - start) * 1000)

    with ThreadPoolExecutor() as pool:
        reading, start = pool.submit(client), time.monotonic()
        try:
            yield run
        finally:
            run.seconds = time.monotonic() - start
            done.set()
        reading.result()


def _load(engine, file, version, reads):
    with _measured(engine, reads) as run:
        output = subprocess.check_output(
            [sys.executable, "-c", _LOADER, str(version), file],
            input=json.dumps(asdict(engine.destination)),
            text=True,
        )
    run.cpu_s, peak_kib = map(float, output.split())
    run.peak_mib = peak_kib / 1024
    return run


def _compare(engine, folder, count, rounds):
    runs = {engine.tool: [], "first load": [], "update": []}
    files = [_csv(folder, count, version) for version in (1, 2)]
    for _ in range(rounds):
        engine.empty()
        with _measured(engine, "bare") as run:
            engine.baseline()
        runs[engine.tool].append(run)
        engine.empty()
        runs["first load"].append(_load(engine, files[0], 1, "bare"))
        runs["update"].append(_load(engine, files[1], 2, "pricing"))
    engine.empty()
    small = _load(engine, _csv(folder, count // 10, 1), 1, "bare")

    print(f"{engine.destination.driver}, {count:,} rows, median of {rounds}")
    floor = statistics.median(run.seconds for run in runs[engine.tool])
    pauses_ms = {name: max(run.pause_ms for run in each) for name, each in runs.items()}
    for name, each in runs.items():
        seconds = statistics.median(run.seconds for run in each)
        line = f"  {name:<18}{seconds:6.2f} s, longest pause {pauses_ms[name]:4.0f} ms"
        if name != engine.tool:
            cpu_s = statistics.median(run.cpu_s for run in each)
            line += f", loader's CPU {cpu_s:.2f} s, {seconds / floor:.1f} times"
        print(line)
    peak = max(run.peak_mib for run in runs["first load"] + runs["update"])
    memory = f"{small.peak_mib:.0f} MiB at {count // 10:,} rows, {peak:.0f} MiB at {count:,}"
    print(f"  peak memory: {memory}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, count = Path(scratch), arguments.rows
        stored = {"appendonly": "yes", "appendfsync": "everysec"}
        with (
            PlainValkey(folder / "valkey", **stored) as server,
            PlainValkey(folder / "replica", replicaof=f"{server.host} {server.port}", **stored),
        ):
            until(lambda: "online" in str(server.admin().info("replication")), "the standby")
            _compare(_Valkey(server, folder, count), folder, count, arguments.rounds)
        with (
            PlainPostgres(
                folder / "postgres", fsync="on", shared_buffers="128MB", max_wal_size="1GB"
            ) as server,
            server.with_standby(folder / "standby"),
        ):
            _compare(_Postgres(server, folder, count), folder, count, arguments.rounds)


if __name__ == "__main__":
    main()
