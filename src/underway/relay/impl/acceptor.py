"""This module accepts a Service's clients, and tells by the first byte whether each speaks TLS."""

import asyncio
import contextlib
import errno
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass

from underway.relay.impl.sockets import keep_alive

MAX_CLIENTS = 20_000
"""This limit is over all Services. Further clients wait, as they do when there are no more open files."""

_PER_TURN = 64
_FULL_S = 0.1
_HANDSHAKE_S = 10.0
_CLIENT_HELLO = b"\x16"


@dataclass
class Census:
    clients: int = 0


class Acceptor:
    def __init__(
        self,
        listening: socket.socket,
        requires_tls: bool,
        certificate: Callable[[], ssl.SSLContext | None],
        session: Callable[[], asyncio.Protocol],
        census: Census,
    ) -> None:
        self._listening = listening
        self.requires_tls = requires_tls
        self._certificate = certificate
        self._session = session
        self._census = census
        self._loop = asyncio.get_running_loop()
        self._silent: set[socket.socket] = set()
        self._greetings: set[asyncio.Task[None]] = set()
        listening.setblocking(False)
        # Accepted connections inherit this.
        keep_alive(listening)
        self._listen()

    def close(self) -> None:
        self._loop.remove_reader(self._listening.fileno())
        self._listening.close()
        self.close_silent()
        for greeting in self._greetings:
            greeting.cancel()

    def close_silent(self) -> None:
        while self._silent:
            self._loop.remove_reader((client := self._silent.pop()).fileno())
            self._turn_away(client)

    def _listen(self) -> None:
        if self._listening.fileno() >= 0:
            self._loop.add_reader(self._listening.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(_PER_TURN):
            try:
                if self._census.clients >= MAX_CLIENTS:
                    raise OSError(errno.EMFILE, "too many clients")
                client, _ = self._listening.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError:
                self._loop.remove_reader(self._listening.fileno())
                self._loop.call_later(_FULL_S, self._listen)
                return
            client.setblocking(False)
            self._census.clients += 1
            if self.requires_tls:
                self._greet(client, tls=True)
            else:
                # A pool may connect long before it speaks.
                self._silent.add(client)
                self._loop.add_reader(client.fileno(), self._hear, client)

    def _hear(self, client: socket.socket) -> None:
        first = b""
        with contextlib.suppress(OSError):
            first = client.recv(1, socket.MSG_PEEK)
        self._loop.remove_reader(client.fileno())
        self._silent.remove(client)
        if first:
            self._greet(client, tls=first == _CLIENT_HELLO)
        else:
            self._turn_away(client)

    def _turn_away(self, client: socket.socket) -> None:
        self._census.clients -= 1
        client.close()

    def _greet(self, client: socket.socket, tls: bool) -> None:
        context = self._certificate() if tls else None
        if tls and context is None:
            self._turn_away(client)
            return
        greeting = asyncio.create_task(self._hand_over(client, context))
        self._greetings.add(greeting)
        greeting.add_done_callback(self._greeted)

    def _greeted(self, greeting: asyncio.Task[None]) -> None:
        # A session counts itself.
        self._census.clients -= 1
        self._greetings.remove(greeting)

    async def _hand_over(self, client: socket.socket, context: ssl.SSLContext | None) -> None:
        with contextlib.suppress(OSError):
            await self._loop.connect_accepted_socket(
                self._session, client, ssl=context, ssl_handshake_timeout=_HANDSHAKE_S if context else None
            )
