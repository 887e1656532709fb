"""This module opens the relay's connections, and holds the certificates for them."""

import asyncio
import logging
import socket
import ssl
import tempfile
from collections.abc import Callable
from typing import TypeVar

from underway.core import Unavailable
from underway.relay.orders import Certificates, Engine

P = TypeVar("P", bound=asyncio.Protocol)

_CONNECT_S = 30.0
"""The kernel accepts a connection for a busy engine, but the handshake has to wait for the engine itself."""
_KEEPALIVE = {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 10, socket.TCP_KEEPCNT: 3}


class Keyring:
    def __init__(self) -> None:
        self.shown: dict[str, ssl.SSLContext] = {}
        self._verifying = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def take(self, certificates: Certificates) -> None:
        self.shown = {name: each for name, each in self.shown.items() if name in certificates.shown}
        for name, pem in certificates.shown.items():
            try:
                self.shown[name] = _showing(pem)
            except OSError as error:
                logging.getLogger("relay").warning("cannot load %s: %s", name, error)
        self._verifying = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if certificates.authorities:
            self._verifying.load_verify_locations(cadata=certificates.authorities)

    async def connect(self, protocol: Callable[[], P], engine: Engine, server_name: str) -> P:
        context, name = (self._verifying, server_name) if engine.tls else (None, None)
        try:
            async with asyncio.timeout(_CONNECT_S):
                transport, made = await asyncio.get_running_loop().create_connection(
                    protocol, engine.host, engine.port, ssl=context, server_hostname=name
                )
            if connected := transport.get_extra_info("socket"):
                keep_alive(connected)
        except OSError as error:
            raise Unavailable(f"cannot reach {engine.host}: {str(error) or 'timed out'}") from error
        return made


def keep_alive(connection: socket.socket) -> None:
    """Keepalives find dead peers, so that idle ones may stay for ever."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def _showing(pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # The ssl module takes a key only from a file, and the pod's root is read-only.
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm") as file:
        file.write(pem)
        file.flush()
        context.load_cert_chain(file.name)
    return context
