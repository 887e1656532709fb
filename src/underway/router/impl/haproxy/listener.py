"""This module holds a sub-domain's listening socket.

The router owns the socket, and only lends it to HAProxy. While no worker accepts from it, connections wait in
the kernel's queue. That is the hold, and it is also why neither a reload nor a crash of HAProxy refuses
anyone.
"""

import contextlib
import resource
import socket
import struct
from collections import deque
from typing import Self

from underway.core import Unavailable
from underway.router.route import Route, Tls

MAX_WAITING_CONNECTIONS = 4096
"""This limit is per sub-domain, and `net.core.somaxconn` caps it. Further clients must repeat their SYN."""

# On a listening socket, `tcp_info.tcpi_unacked` is the length of the accept queue.
_QUEUE_LENGTH = struct.Struct("24xI")
_OPEN_FILES = 16_384


def allow_many_listeners() -> None:
    """Raise the soft open-file limit, since the usual 1,024 would not cover a thousand sub-domains."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


class Listener:
    def __init__(self, subdomain: str, tls: Tls, offer: Tls, listening: socket.socket) -> None:
        self.subdomain = subdomain
        self.tls = tls
        self.offer = offer
        """Unlike `tls`, this changes in place, since the sessions outlast the change."""
        self._socket = listening
        self._socket.setblocking(False)
        self._waiting_since: deque[float] = deque()

    @classmethod
    def open(cls, route: Route, bind: str) -> Self:
        try:
            return cls(route.subdomain, route.tls, route.offer, listen(bind, route.port))
        except OSError as error:
            why = f"{route.subdomain}: cannot listen on port {route.port}: {error.strerror}"
            raise Unavailable(why) from error

    def hand_on(self, tls: Tls) -> "Listener":
        """Pass the socket and its waiting connections to a new listener. This one then counts as closed."""
        return Listener(self.subdomain, tls, self.offer, socket.socket(fileno=self._socket.detach()))

    @property
    def descriptor(self) -> int:
        return self._socket.fileno()

    @property
    def closed(self) -> bool:
        return self.descriptor < 0

    def expire_held(self, now: float, hold_s: float) -> int:
        """Close the connections that earlier calls saw waiting `hold_s` ago, and count them."""
        info = self._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _QUEUE_LENGTH.size)
        (waiting,) = _QUEUE_LENGTH.unpack(info)
        while len(self._waiting_since) > waiting:
            self._waiting_since.popleft()
        self._waiting_since.extend([now] * (waiting - len(self._waiting_since)))
        expired = 0
        while self._waiting_since and now - self._waiting_since[0] >= hold_s:
            self._waiting_since.popleft()
            with contextlib.suppress(OSError):
                self._socket.accept()[0].close()
                expired += 1
        return expired

    def forget_held(self) -> None:
        self._waiting_since.clear()

    def close(self) -> None:
        # The workers have copies of the descriptor, so closing ours would not free the port.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def listen(bind: str, port: int) -> socket.socket:
    both_families = False
    if bind in ("0.0.0.0", "::"):
        both_families = socket.has_dualstack_ipv6()
        bind = "::" if both_families else "0.0.0.0"
    return socket.create_server(
        (bind, port),
        family=socket.AF_INET6 if ":" in bind else socket.AF_INET,
        backlog=MAX_WAITING_CONNECTIONS,
        dualstack_ipv6=both_families,
    )
