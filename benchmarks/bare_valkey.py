"""The floor for a Valkey switchover: two servers, one HAProxy and a script, with no Kubernetes.

It has Underway's persistence, authentication and fence, and none of its router.
"""

import contextlib
import secrets
from pathlib import Path
from typing import Any, Self

import valkey

from benchmarks.bare_router import BareRouter
from benchmarks.loopback import HOST, PATIENCE_S, free_port, poll, running
from underway.drivers.capabilities import Endpoint
from underway.lab import program

_OUT_OF_REACH = 1_000_000

_VALKEY = """\
bind {host}
port {port}
dir "{directory}"
requirepass {password}
primaryauth {password}
appendonly yes
appendfsync everysec
save ""
min-replicas-to-write 1
min-replicas-max-lag 2
repl-diskless-sync-delay 0
"""


class BareValkey:
    target: Endpoint

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir.absolute()
        self._password = secrets.token_hex(16)

    def __enter__(self) -> Self:
        self._workdir.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as self._started:
            self._active, self._standby = self._start_valkey("a"), self._start_valkey("b")
            self._standby.call(("REPLICAOF", HOST, self._active.port))
            self._router = BareRouter(self._workdir, self._active.port, self._standby.port, self._started)
            self.target = Endpoint(HOST, self._router.port, "default", self._password, "0")
            self._wait_until_in_sync()
            self._started = self._started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def switch(self) -> None:
        """Switch over once, and return when the pair is in sync again."""
        old, new = self._active, self._standby
        self._router.hold_and_cut(old.port)
        fenced = old.call(
            ("CLIENT", "PAUSE", PATIENCE_S * 1000, "WRITE"),
            ("CONFIG", "SET", "min-replicas-to-write", _OUT_OF_REACH),
            ("INFO", "replication"),
        )
        offset = int(_fields(fenced)["master_repl_offset"])
        poll(lambda: int(new.replication()["slave_repl_offset"]) >= offset)
        new.call(("REPLICAOF", "NO", "ONE"), ("CONFIG", "SET", "min-replicas-to-write", 1))
        old.call(("REPLICAOF", HOST, new.port))
        poll(new.has_replica)
        self._router.release(new.port)
        old.call(("CLIENT", "UNPAUSE"))
        self._active, self._standby = new, old
        self._wait_until_in_sync()

    def _wait_until_in_sync(self) -> None:
        # The clients are back by now, and must not have to compete with a busy loop.
        poll(self._active.has_replica, every_s=0.01)
        offset = int(self._active.replication()["master_repl_offset"])

        def caught_up() -> bool:
            standby = self._standby.replication()
            return standby["master_link_status"] == "up" and int(standby["slave_repl_offset"]) >= offset

        poll(caught_up, every_s=0.01)

    def _start_valkey(self, name: str) -> "_Server":
        directory = self._workdir / name
        directory.mkdir()
        port = free_port()
        config = directory / "valkey.conf"
        config.write_text(_VALKEY.format(host=HOST, port=port, directory=directory, password=self._password))
        command = [program("valkey-server", "9.1.0"), config]
        self._started.enter_context(running(command, self._workdir / f"{name}.log"))
        server = self._started.enter_context(contextlib.closing(_Server(port, self._password)))
        poll(server.answers, every_s=0.01)
        return server


class _Server:
    """One lasting connection to a Valkey, without a pool's or a reply parser's overhead."""

    def __init__(self, port: int, password: str) -> None:
        self.port = port
        self._connection: Any = valkey.Connection(  # type: ignore[no-untyped-call]
            host=HOST, port=port, password=password, socket_timeout=PATIENCE_S
        )

    def call(self, *commands: tuple[str | int, ...]) -> bytes:
        """Send the commands together, and return the last one's reply."""
        self._connection.send_packed_command(self._connection.pack_commands(commands))
        replies: list[bytes] = [self._connection.read_response() for _ in commands]
        return replies[-1]

    def answers(self) -> bool:
        try:
            return bool(self.call(("PING",)))
        except valkey.ConnectionError:
            return False

    def replication(self) -> dict[str, str]:
        return _fields(self.call(("INFO", "replication")))

    def has_replica(self) -> bool:
        return self.replication().get("min_slaves_good_slaves") == "1"

    def close(self) -> None:
        self._connection.disconnect()


def _fields(info: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in info.decode().splitlines() if ":" in line)
