"""A consumer of a logical slot, through the Service, while the active changes."""

import contextlib
import itertools
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.site import NEW, subdomain
from tests.support.waiting import until
from underway.lab import program

pytestmark = pytest.mark.lab
DRIVER = "postgres"


class Traffic:
    """Writers that number their rows, and a pg_recvlogical that is started again whenever it ends."""

    def __init__(self, target, password, file):
        self._target, self._file = target, file
        self._numbers, self._done = itertools.count(), threading.Event()
        self.writing, self.committed = True, set()
        source = f"--dbname=host={target.host} port={target.port} user=capture dbname=app"
        self._command = [program("pg_recvlogical"), source, "--slot=changes"]
        self._environment = {"PGPASSWORD": password}
        file.touch()

    def slot(self, action):
        subprocess.run([*self._command, action], env=self._environment, check=True, timeout=60)

    def write(self):
        target = self._target
        login = {"user": target.username, "password": target.password, "dbname": target.database}
        login |= {"connect_timeout": 5}
        while self.writing and not self._done.wait(0.05):
            with (
                contextlib.suppress(psycopg.Error),
                psycopg.connect(host=target.host, port=target.port, autocommit=True, **login) as client,
            ):
                while self.writing:
                    client.execute("INSERT INTO captured VALUES (%s)", [number := next(self._numbers)])
                    self.committed.add(number)

    def consume(self):
        command = [*self._command, "--start", "--no-loop", "-F1", "-s1", "-f", self._file]
        while not self._done.wait(0.05):
            with subprocess.Popen(command, env=self._environment) as process:
                while process.poll() is None:
                    if self._done.wait(0.05):
                        process.kill()

    def seen(self):
        return [int(each) for each in re.findall(r"number\[bigint\]:(\d+)\n", self._file.read_text())]

    def until_more(self):
        enough = len(self.committed) + 200
        until(lambda: len(self.committed) > enough, "more commits")

    def stop(self):
        self.writing = False
        self._done.set()


@pytest.mark.parametrize("switchovers", [1, pytest.param(5, marks=pytest.mark.soak)])
def test_every_committed_row_is_seen_across_switchovers_and_a_crash(site, tmp_path, switchovers):
    site.deploy(subdomain(image=NEW, users=[{"name": "capture", "access": "replication"}]))
    began, client = time.monotonic(), site.client()
    client.query("DROP TABLE IF EXISTS captured; CREATE TABLE captured (number bigint)")
    password = site.ask("connect", "s1", "--user", "capture")["password"]
    traffic = Traffic(site.target(), password, tmp_path / "changes")
    traffic.slot("--create-slot")
    with ThreadPoolExecutor() as pool:
        try:
            consumer, *writers = map(pool.submit, (traffic.consume, traffic.write, traffic.write))
            standby = site.direct(site.pair()[1], operator=True)

            def has_copy():
                with contextlib.suppress(psycopg.OperationalError):
                    return standby.column("SELECT 1 FROM pg_replication_slots WHERE slot_name = 'changes'")

            until(has_copy, "the standby to have a copy of the slot")
            site.until_well()
            for _ in range(switchovers):
                traffic.until_more()
                site.switch_over()
            traffic.until_more()
            old, new = site.pair()
            site.fault("kill", old)
            until(lambda: site.record()["active"]["engine"] == new, "the failover")
            traffic.until_more()
            site.until_well()
            traffic.writing = False
            for writer in writers:
                writer.result()
            stored = set(site.client().column("SELECT number FROM captured"))
            until(lambda: stored <= set(traffic.seen()), "the consumer to have every row")
        finally:
            traffic.stop()
    consumer.result()
    seen = traffic.seen()
    print(f"{len(stored)} rows, {len(seen) - len(set(seen))} repeats, {time.monotonic() - began:.1f} s")
    assert traffic.committed <= stored
    assert set(seen) == stored, "it has seen no row that the failover took back"

    active = site.direct(new, operator=True)
    until(
        lambda: not active.column("SELECT 1 FROM pg_replication_slots WHERE active AND failover"), "its end"
    )
    traffic.slot("--drop-slot")
