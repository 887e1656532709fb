"""A plain PostgreSQL on loopback, which Underway does not manage."""

import contextlib
import os
import signal
import socket
import subprocess
import time

import psycopg

from underway.lab import program

USER = DATABASE = "app"
PASSWORD = "correct horse"
_PATIENCE_S = 60


def unprivileged(name, *arguments):
    """The argv for one of PostgreSQL's programs. They refuse root, and a user without a name."""
    disguise = ["unshare", "--user", "--map-user=nobody"] if os.geteuid() == 0 else []
    return [*disguise, str(program(name)), *map(str, arguments)]


class PlainPostgres:
    """`with PlainPostgres(tmp_path / "data") as server`. Its user owns its database, and is no superuser."""

    host, username, password, database = "127.0.0.1", USER, PASSWORD, DATABASE

    def __init__(self, folder, **settings):
        self.folder = folder
        self._settings = {"fsync": "off", "shared_buffers": "16MB"} | settings
        with socket.create_server((self.host, 0)) as taken:
            self.port = taken.getsockname()[1]

    def __enter__(self):
        flags = ["--username=postgres", "--encoding=UTF8", "--locale=C", "--auth=trust", "--no-sync"]
        subprocess.run(unprivileged("initdb", *flags, self.folder), check=True, stdout=subprocess.DEVNULL)
        (self.folder / "pg_hba.conf").write_text(
            "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        self.start()
        try:
            with self.admin("postgres") as admin:
                admin.execute("SET scram_iterations = 1")
                admin.execute(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")
                admin.execute(f"CREATE DATABASE {DATABASE} OWNER {USER}")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    @contextlib.contextmanager
    def with_standby(self, folder):
        """A synchronous one."""
        standby = PlainPostgres(folder, **self._settings)
        source = f"--dbname=host={self.host} port={self.port} user=postgres"
        subprocess.run(unprivileged("pg_basebackup", source, "-R", "-c", "fast", "-D", folder), check=True)
        standby.start()
        try:
            with self.admin() as admin:
                admin.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
                admin.execute("SELECT pg_reload_conf()")
            yield
        finally:
            standby.stop()

    def connect(self):
        """The user's connection, in autocommit."""
        return self._connect(user=USER, password=PASSWORD, dbname=DATABASE)

    def admin(self, database=DATABASE):
        """A superuser's connection, in autocommit."""
        return self._connect(user="postgres", dbname=database)

    def start(self):
        place = {"listen_addresses": self.host, "port": self.port, "unix_socket_directories": ""}
        flags = [f"--{name}={value}" for name, value in (place | self._settings).items()]
        log = self.folder / "server.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                unprivileged("postgres", "-D", self.folder, *flags), stderr=output
            )
        deadline = time.monotonic() + _PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psycopg.OperationalError), self.admin("postgres"):
                return
            time.sleep(0.02)
        self.stop()
        raise AssertionError(f"PostgreSQL did not start:\n{log.read_text()}")

    def stop(self, how=signal.SIGQUIT):
        """As in a crash, or with SIGINT by a fast shutdown."""
        self.process.send_signal(how)
        self.process.wait(_PATIENCE_S)

    def _connect(self, **login):
        return psycopg.connect(host=self.host, port=self.port, autocommit=True, connect_timeout=15, **login)
