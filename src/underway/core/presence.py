"""This module tells a process that is busy from one that is gone."""

import asyncio
import contextlib
import errno
import socket
from typing import Literal

_UNUSED_PORT = 1
_LOOKS = 0.0, 0.002, 0.01, 0.04, 0.1, 0.1
"""These are the pauses before each look at the port, in seconds."""

Presence = Literal["listening", "closed", "unreachable"]


async def presence(host: str, port: int) -> Presence:
    """Test whether a silent process is still there. The kernel answers however busy the process is.

    The handshakes are read off the sockets, not timed by our own process, which may be short of CPU itself.
    """
    with contextlib.suppress(OSError), _socket(host) as own, _socket(host) as other:
        for look, pause_s in enumerate(_LOOKS):
            await asyncio.sleep(pause_s)
            if (outcome := own.connect_ex((host, port))) in (0, errno.EISCONN):
                return "listening"
            if outcome == errno.ECONNREFUSED:
                return "closed"
            # A listener whose queue is full ignores a handshake. Its machine still refuses one elsewhere.
            if look >= len(_LOOKS) // 2 and other.connect_ex((host, _UNUSED_PORT)) == errno.ECONNREFUSED:
                return "listening"
    return "unreachable"


def _socket(host: str) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    made.setblocking(False)
    return made
