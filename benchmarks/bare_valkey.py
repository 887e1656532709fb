"""The floor for a Valkey switchover: two servers, one HAProxy and a script, with no Kubernetes.

It has Underway's persistence, authentication and fence, and none of its router.
"""

import contextlib
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import valkey

from underway.drill import Target
from underway.lab import program

_HOST = "127.0.0.1"
_PATIENCE_S = 20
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

# With a listening socket that it has inherited, a disabled frontend leaves connections waiting.
_HAPROXY = """\
global
    nbthread 1
    maxconn 100
    stats socket fd@{control} level admin
    stats timeout 1d
defaults
    mode tcp
    timeout connect 5s
    timeout client 1d
    timeout server 1d
frontend clients
    bind fd@{clients}
    default_backend pair
backend pair
    server {active} {host}:{active}
    server {standby} {host}:{standby} disabled
"""


class BareValkey:
    target: Target

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir.absolute()
        self._password = secrets.token_hex(16)

    def __enter__(self) -> Self:
        self._workdir.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as self._started:
            self._active, self._standby = self._start_valkey("a"), self._start_valkey("b")
            self._standby.call(("REPLICAOF", _HOST, self._active.port))
            self._start_haproxy()
            self._wait_until_in_sync()
            self._started = self._started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def switch(self) -> None:
        """Switch over once, and return when the pair is in sync again."""
        old, new = self._active, self._standby
        self._tell_haproxy(
            "disable frontend clients",
            f"disable server pair/{old.port}",
            f"shutdown sessions server pair/{old.port}",
        )
        fenced = old.call(
            ("CLIENT", "PAUSE", _PATIENCE_S * 1000, "WRITE"),
            ("CONFIG", "SET", "min-replicas-to-write", _OUT_OF_REACH),
            ("INFO", "replication"),
        )
        offset = int(_fields(fenced)["master_repl_offset"])
        _poll(lambda: int(new.replication()["slave_repl_offset"]) >= offset)
        new.call(("REPLICAOF", "NO", "ONE"), ("CONFIG", "SET", "min-replicas-to-write", 1))
        old.call(("REPLICAOF", _HOST, new.port))
        _poll(new.has_replica)
        self._tell_haproxy(f"enable server pair/{new.port}", "enable frontend clients")
        old.call(("CLIENT", "UNPAUSE"))
        self._active, self._standby = new, old
        self._wait_until_in_sync()

    def _wait_until_in_sync(self) -> None:
        # The clients are back by now, and must not have to compete with a busy loop.
        _poll(self._active.has_replica, every_s=0.01)
        offset = int(self._active.replication()["master_repl_offset"])

        def caught_up() -> bool:
            standby = self._standby.replication()
            return standby["master_link_status"] == "up" and int(standby["slave_repl_offset"]) >= offset

        _poll(caught_up, every_s=0.01)

    def _start_valkey(self, name: str) -> "_Server":
        directory = self._workdir / name
        directory.mkdir()
        with socket.create_server((_HOST, 0)) as free:
            port = free.getsockname()[1]
        config = directory / "valkey.conf"
        config.write_text(_VALKEY.format(host=_HOST, port=port, directory=directory, password=self._password))
        self._run(name, [program("valkey-server", "9.1.0"), config])
        server = self._started.enter_context(contextlib.closing(_Server(port, self._password)))
        _poll(server.answers, every_s=0.01)
        return server

    def _start_haproxy(self) -> None:
        with socket.create_server((_HOST, 0)) as clients, socket.socket(socket.AF_UNIX) as control:
            control.bind(str(self._workdir / "haproxy.sock"))
            control.listen()
            descriptors = {"clients": clients.fileno(), "control": control.fileno()}
            config = self._workdir / "haproxy.cfg"
            config.write_text(
                _HAPROXY.format(
                    host=_HOST, active=self._active.port, standby=self._standby.port, **descriptors
                )
            )
            self._run("haproxy", [program("haproxy"), "-db", "-q", "-f", config], *descriptors.values())
            self.target = Target(_HOST, clients.getsockname()[1], "default", self._password, "0")
            self._haproxy = self._started.enter_context(socket.socket(socket.AF_UNIX))
            self._haproxy.settimeout(_PATIENCE_S)
            self._haproxy.connect(control.getsockname())
        self._tell_haproxy("prompt")

    def _run(self, name: str, command: list[str | Path], *descriptors: int) -> None:
        with (self._workdir / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, pass_fds=descriptors)
        self._started.enter_context(process)
        self._started.callback(process.kill)

    def _tell_haproxy(self, *commands: str) -> None:
        self._haproxy.sendall("".join(f"{command}\n" for command in commands).encode())
        replies = b""
        while replies.count(b"\n> ") < len(commands):
            chunk = self._haproxy.recv(4096)
            if not chunk:
                raise ConnectionError("HAProxy has closed its control connection")
            replies += chunk
        if replies.strip(b"\n> "):
            raise RuntimeError(f"HAProxy answered {commands} with {replies!r}")


class _Server:
    """One lasting connection to a Valkey, without a pool's or a reply parser's overhead."""

    def __init__(self, port: int, password: str) -> None:
        self.port = port
        self._connection: Any = valkey.Connection(  # type: ignore[no-untyped-call]
            host=_HOST, port=port, password=password, socket_timeout=_PATIENCE_S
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


def _poll(condition: Callable[[], bool], every_s: float = 0.0) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the bare pair did not get there within {_PATIENCE_S} s")
        time.sleep(every_s)
