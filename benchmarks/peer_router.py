"""What the peers share: one HAProxy in front of two servers, which finds the primary by health checks."""

import csv
import socket

from benchmarks.loopback import HOST, PATIENCE_S, free_port, running
from underway.lab import program

# No retries: each would keep a client waiting a second for a dead server.
_HAPROXY = """\
global
    nbthread 1
    maxconn 100
    stats socket {control}
defaults
    mode tcp
    retries 0
    timeout connect 5s
    timeout client 1d
    timeout server 1d
    timeout check 500ms
listen pair
    bind {host}:{port}
    default-server check inter {every_ms}ms fall 2 rise 1 on-marked-down shutdown-sessions
"""


class PeerRouter:
    def __init__(self, workdir, check, every_ms, check_ports, started):
        """`check` is HAProxy's rules for it. `check_ports` has, for each server's port, where it is asked."""
        self.port = free_port()
        self._control = workdir / "haproxy.sock"
        servers = (f"server {port} {HOST}:{port} port {asked}" for port, asked in check_ports.items())
        config = workdir / "haproxy.cfg"
        config.write_text(
            _HAPROXY.format(control=self._control, host=HOST, port=self.port, every_ms=every_ms)
            + "".join(f"    {line}\n" for line in (*check, *servers))
        )
        command = [program("haproxy"), "-db", "-f", config]
        started.enter_context(running(command, workdir / "haproxy.log"))

    def leads_only_to(self, port):
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(PATIENCE_S)
            if control.connect_ex(str(self._control)):
                return False
            control.sendall(b"show stat pair 4 -1\n")
            with control.makefile() as answer:
                servers = list(csv.DictReader(answer))
        return [each["svname"] for each in servers if each["status"].startswith("UP")] == [str(port)]
