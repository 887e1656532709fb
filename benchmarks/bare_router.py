"""What the bare recipes share: one HAProxy in front of two ports, which a script steers."""

import contextlib
import socket
from pathlib import Path

from benchmarks.loopback import HOST, PATIENCE_S, running
from underway.lab import program

# With a listening socket that it has inherited, a disabled frontend leaves connections waiting.
_HAPROXY = """\
global
    nbthread 1
    maxconn 1000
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


class BareRouter:
    def __init__(self, workdir: Path, active: int, standby: int, started: contextlib.ExitStack) -> None:
        with (
            socket.create_server((HOST, 0), backlog=1000) as clients,
            socket.socket(socket.AF_UNIX) as control,
        ):
            control.bind(str(workdir / "haproxy.sock"))
            control.listen()
            descriptors = {"clients": clients.fileno(), "control": control.fileno()}
            config = workdir / "haproxy.cfg"
            config.write_text(_HAPROXY.format(host=HOST, active=active, standby=standby, **descriptors))
            command = [program("haproxy"), "-db", "-q", "-f", config]
            started.enter_context(running(command, workdir / "haproxy.log", *descriptors.values()))
            self.port: int = clients.getsockname()[1]
            self._control = started.enter_context(socket.socket(socket.AF_UNIX))
            self._control.settimeout(PATIENCE_S)
            self._control.connect(control.getsockname())
        self._tell("prompt")

    def hold_and_cut(self, old: int) -> None:
        self._tell(
            "disable frontend clients", f"disable server pair/{old}", f"shutdown sessions server pair/{old}"
        )

    def release(self, new: int) -> None:
        self._tell(f"enable server pair/{new}", "enable frontend clients")

    def _tell(self, *commands: str) -> None:
        self._control.sendall("".join(f"{command}\n" for command in commands).encode())
        replies = b""
        while replies.count(b"\n> ") < len(commands):
            chunk = self._control.recv(4096)
            if not chunk:
                raise ConnectionError("HAProxy has closed its control connection")
            replies += chunk
        if replies.strip(b"\n> "):
            raise RuntimeError(f"HAProxy answered {commands} with {replies!r}")
