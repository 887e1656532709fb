"""The floor for a PostgreSQL switchover: two servers, one HAProxy and a script, with no Kubernetes.

It has Underway's persistence, WAL size and authentication. It is strict: the new active takes no client
before the old one is back as its synchronous standby.
"""

import contextlib
import os
import secrets
import select
import signal
import struct
import subprocess
from pathlib import Path
from typing import Any, Self

import psycopg

from benchmarks.bare_router import BareRouter
from benchmarks.loopback import HOST, PATIENCE_S, free_port, poll, run
from tests.support.plain_postgres import unprivileged
from underway.drivers.capabilities import Endpoint

_INITDB = (
    *("--username=operator", "--auth=trust", "--data-checksums", "--wal-segsize=4"),
    *("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
)
# Each names the other for good, so that a switchover has no setting to change.
_SETTINGS = """\
listen_addresses = '{host}'
port = {port}
unix_socket_directories = ''
max_connections = {max_connections}
fsync = on
synchronous_standby_names = 'partner'
primary_conninfo = '{other} application_name=partner'
wal_keep_size = 64MB
wal_retrieve_retry_interval = 10ms
"""
_POLL_S = 0.001
_CHECKPOINT_IN_CONTROL_FILE = struct.Struct("=32xQ")


class BarePostgres:
    target: Endpoint

    def __init__(self, workdir: Path, max_connections: int = 100) -> None:
        self._max_connections = max_connections
        self._workdir = workdir.absolute()
        self._password = secrets.token_hex(16)

    def __enter__(self) -> Self:
        self._workdir.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as started:
            self._active, self._standby = (
                started.enter_context(contextlib.closing(_Server(self._workdir / name, self._password)))
                for name in "ab"
            )
            self._create_pair()
            self._router = BareRouter(self._workdir, self._active.port, self._standby.port, started)
            self.target = Endpoint(HOST, self._router.port, "app", self._password, "app")
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def switch(self) -> None:
        """Switch over once, and return when the pair is in sync again."""
        old, new = self._active, self._standby
        new.connect()
        old.connect()
        old.ask("CHECKPOINT")
        self._router.hold_and_cut(old.port)
        old.stop(signal.SIGINT)
        last = old.last_checkpoint()
        poll(lambda: new.ask(f"SELECT pg_last_wal_receive_lsn() - '0/0' > {last}"), _POLL_S)
        new.ask("SELECT pg_promote(wait => false)")
        old.start_as_standby()
        poll(lambda: not new.ask("SELECT pg_is_in_recovery()"), _POLL_S)
        poll(new.has_partner, _POLL_S)
        self._router.release(new.port)
        self._active, self._standby = new, old

    def _create_pair(self) -> None:
        first, second = self._active, self._standby
        subprocess.run(unprivileged("initdb", *_INITDB, first.folder), check=True, stdout=subprocess.DEVNULL)
        statements = (
            "SET scram_iterations = 1",
            f"ALTER ROLE operator PASSWORD '{self._password}'",
            f"CREATE ROLE app LOGIN PASSWORD '{self._password}'",
            "CREATE DATABASE app OWNER app",
        )
        subprocess.run(
            unprivileged("postgres", "--single", "-D", first.folder, "-c", "exit_on_error=on", "postgres"),
            input="\n".join(statements).encode(),
            check=True,
            capture_output=True,
        )
        (first.folder / "pg_hba.conf").write_text(f"host all,replication all {HOST}/32 scram-sha-256\n")
        # A copy of a stopped server is as good as a base backup.
        subprocess.run(["cp", "-a", first.folder, second.folder], check=True)
        for server, other in ((first, second), (second, first)):
            (server.folder / "postgresql.auto.conf").write_text(
                _SETTINGS.format(
                    host=HOST, port=server.port, other=other.login, max_connections=self._max_connections
                )
            )
        first.start()
        first.connect()
        second.start_as_standby()
        poll(first.has_partner, every_s=0.01)


class _Server:
    def __init__(self, folder: Path, password: str) -> None:
        self.folder = folder
        self.port = free_port()
        self.login = f"host={HOST} port={self.port} user=operator password={password} dbname=postgres"
        self._command = unprivileged("postgres", "-D", folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: psycopg.Connection | None = None

    def start(self) -> None:
        self._process = run(self._command, self.folder.with_suffix(".log"))

    def start_as_standby(self) -> None:
        (self.folder / "standby.signal").touch()
        self.start()

    def connect(self) -> None:
        def connected() -> bool:
            with contextlib.suppress(psycopg.OperationalError):
                self._connection = self._connection or psycopg.connect(self.login, autocommit=True)
            return self._connection is not None

        poll(connected, every_s=0.01)
        # The first use of a view loads its definition, which should not fall into the pause.
        self.has_partner()

    def ask(self, sql: str) -> Any:
        cursor = self._connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None

    def has_partner(self) -> bool:
        return bool(self.ask("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"))

    def last_checkpoint(self) -> int:
        """As pg_controldata gives it, without the cost of a process."""
        return int(
            _CHECKPOINT_IN_CONTROL_FILE.unpack_from((self.folder / "global/pg_control").read_bytes())[0]
        )

    def stop(self, how: signal.Signals) -> None:
        if self._connection:
            self._connection.close()
        if self._process and self._process.poll() is None:
            # Popen's own wait with a timeout polls, and would notice the end up to 50 ms late.
            with os.fdopen(os.pidfd_open(self._process.pid)) as ending:
                self._process.send_signal(how)
                select.select([ending], [], [], PATIENCE_S)
            self._process.wait(0)
        self._connection = self._process = None

    def close(self) -> None:
        self.stop(signal.SIGQUIT)
