"""Patroni with etcd: two members in `synchronous_mode`, with the shortest timers that it accepts.

PostgreSQL has Underway's WAL size and authentication. It is not strict: a new primary commits alone.
"""

import contextlib
import http.client
import json
import os
import secrets
import signal
import subprocess
import sys
import venv
from pathlib import Path

import psycopg

from benchmarks.loopback import HOST, PATIENCE_S, free_port, poll, running
from benchmarks.peer_router import PeerRouter
from underway.drivers.capabilities import Endpoint
from underway.lab import program
from underway.lab.impl.cache import Cache

_REQUIREMENTS = Path(__file__).with_name("patroni-requirements.txt")
_BOOTSTRAP = {
    "dcs": {
        "ttl": 20,
        "loop_wait": 1,
        "retry_timeout": 3,
        "synchronous_mode": True,
        "postgresql": {
            "use_pg_rewind": True,
            "parameters": {"wal_retrieve_retry_interval": "100ms", "scram_iterations": 1},
        },
    },
    "initdb": ["data-checksums", {"wal-segsize": "4"}, {"encoding": "UTF8"}, {"locale": "C"}],
}
# As in its container: not root, and process 1. A machine's init may take seconds to reap a dead PostgreSQL,
# which Patroni would take for a live one meanwhile.
_CONTAINED = ("unshare", "--user", "--map-user=nobody", "--pid", "--mount-proc", "--kill-child")
_POLL_S = 0.2


class Patroni:
    NAME = "Patroni"

    @staticmethod
    def fetch():
        """The Python of a virtual environment in the user's cache."""

        def build(folder):
            venv.create(folder, symlinks=True, with_pip=True)
            pip = [folder / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "--no-deps", "-r", _REQUIREMENTS], check=True, timeout=600)

        program("etcd")
        inputs = _REQUIREMENTS.read_text(), sys.base_prefix, sys.version
        return Cache.of_user().entry("patroni", inputs, build) / "bin/python"

    def __init__(self, workdir):
        self._workdir = workdir
        self._password = secrets.token_hex(16)

    def __enter__(self):
        with contextlib.ExitStack() as started:
            etcd = self._start_etcd(started)
            self._primary = _Member(self._workdir / "a", etcd, self._password, started)
            poll(lambda: self._primary.is_("primary"), _POLL_S)
            self._create_user()
            self._standby = _Member(self._workdir / "b", etcd, self._password, started)
            ports = {each.port: each.api_port for each in (self._primary, self._standby)}
            self._router = PeerRouter(self._workdir, ["option httpchk OPTIONS /primary"], 100, ports, started)
            self.target = Endpoint(HOST, self._router.port, "app", self._password, "app")
            poll(self._well, _POLL_S)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def switch(self):
        """The request that `patronictl switchover` makes."""
        old, new = self._primary, self._standby
        status, answer = _ask(
            old.api_port, "POST", "/switchover", {"leader": old.name, "candidate": new.name}
        )
        if status != http.HTTPStatus.OK:
            raise RuntimeError(f"Patroni did not switch over: {answer}")
        self._primary, self._standby = new, old
        poll(self._well, _POLL_S)

    def kill(self):
        """Of PostgreSQL and its Patroni."""
        self._primary.container.kill()
        self._await_failover()

    def freeze(self):
        """Of PostgreSQL alone."""
        for process in self._primary.postgres():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGSTOP)
        self._await_failover()

    def kill_and_restart(self):
        """Of PostgreSQL alone. Its Patroni starts it again, so there is no failover."""
        before = self._primary.postgres()
        os.kill(before[0], signal.SIGKILL)
        poll(lambda: set(self._primary.postgres()) - set(before) and self._well(), _POLL_S)

    def _await_failover(self):
        poll(lambda: self._router.leads_only_to(self._standby.port), _POLL_S)

    def _well(self):
        return self._router.leads_only_to(self._primary.port) and self._standby.is_("synchronous")

    def _start_etcd(self, started):
        port = free_port()
        clients, peers = f"http://{HOST}:{port}", f"http://{HOST}:{free_port()}"
        flags = {
            "data-dir": self._workdir / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        command = [program("etcd"), *(f"--{name}={value}" for name, value in flags.items())]
        started.enter_context(running(command, self._workdir / "etcd.log"))
        poll(lambda: _says_yes(port, "/health"), _POLL_S)
        return port

    def _create_user(self):
        login = {"user": "postgres", "password": self._password, "connect_timeout": PATIENCE_S}
        with psycopg.connect(host=HOST, port=self._primary.port, autocommit=True, **login) as admin:
            admin.execute(f"CREATE ROLE app LOGIN PASSWORD '{self._password}'")
            admin.execute("CREATE DATABASE app OWNER app")


class _Member:
    def __init__(self, folder, etcd_port, password, started):
        self.name, self.port, self.api_port = folder.name, free_port(), free_port()
        self._folder = folder.resolve()
        address, api = f"{HOST}:{self.port}", f"{HOST}:{self.api_port}"
        settings = {
            "scope": "pair",
            "name": self.name,
            "restapi": {"listen": api, "connect_address": api},
            "etcd3": {"host": f"{HOST}:{etcd_port}"},
            "watchdog": {"mode": "off"},
            "bootstrap": _BOOTSTRAP,
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": str(folder),
                "bin_dir": str(program("postgres").parent),
                "pgpass": str(folder.with_suffix(".pgpass")),
                "authentication": {
                    "superuser": {"username": "postgres", "password": password},
                    "replication": {"username": "replicator", "password": password},
                },
                "parameters": {"unix_socket_directories": ""},
                "pg_hba": [f"host all,replication all {HOST}/32 scram-sha-256"],
                "basebackup": {"checkpoint": "fast"},
            },
        }
        config = folder.with_suffix(".yaml")
        config.write_text(json.dumps(settings))
        started.callback(poll, lambda: not self.postgres(), _POLL_S)
        command = [*_CONTAINED, Patroni.fetch(), "-I", "-m", "patroni", config]
        self.container = started.enter_context(running(command, folder.with_suffix(".log")))

    def is_(self, role):
        return _says_yes(self.api_port, f"/{role}")

    def postgres(self):
        """The ids of its processes, the postmaster first. They are those that work in the data folder."""
        retitled = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self._folder:
                    retitled[int(process.name)] = (process / "cmdline").read_bytes().startswith(b"postgres: ")
        return sorted(retitled, key=retitled.get)


def _ask(port, method, path, body=None):
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, response.read().decode()


def _says_yes(port, path):
    with contextlib.suppress(ConnectionError):
        return _ask(port, "GET", path)[0] == http.HTTPStatus.OK
    return False
