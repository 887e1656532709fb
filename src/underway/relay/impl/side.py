"""This module is the relay's own connection to an engine, beside those of the sessions."""

import asyncio
from collections import deque
from typing import cast

from underway.core import Unavailable
from underway.relay.impl.commands import MESSAGE
from underway.relay.impl.resp import Frames


class SideConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended = asyncio.Event()
        self._awaited: deque[tuple[asyncio.Future[list[bytes]], int]] = deque()
        self._replies: list[bytes] = []
        self._frames = Frames()
        self._unread = b""
        self._scanned = 0

    async def ask(self, *commands: bytes) -> list[bytes]:
        """Send the commands together, and return their replies as they came."""
        if self.ended.is_set():
            raise Unavailable("the engine has closed the connection")
        if not commands:
            return []
        replies: asyncio.Future[list[bytes]] = self._loop.create_future()
        self._awaited.append((replies, len(commands)))
        self._transport.write(b"".join(commands))
        return await replies

    def tell(self, command: bytes) -> None:
        """Send a command whose reply does not matter."""
        if not self.ended.is_set():
            unwanted: asyncio.Future[list[bytes]] = self._loop.create_future()
            unwanted.cancel()
            self._awaited.append((unwanted, 1))
            self._transport.write(command)

    def close(self) -> None:
        self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        data, at = self._unread + data, 0
        while self._scanned < len(data):
            self._scanned = self._frames.advance(data, self._scanned)
            if self._frames.open:
                break
            reply, at = data[at : self._scanned], self._scanned
            # An application may publish on our channels.
            if self._awaited and not (reply.startswith(b">") and MESSAGE(reply)):
                self._take(reply)
        self._unread, self._scanned = data[at:], self._scanned - at

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()
        said = b"".join(each for each in self._replies[:1] if each.startswith(b"-"))
        why = said[1:].decode(errors="replace").strip() or "the engine has closed the connection"
        while self._awaited:
            if not (replies := self._awaited.popleft()[0]).done():
                replies.set_exception(Unavailable(why))

    def _take(self, reply: bytes) -> None:
        self._replies.append(reply)
        replies, count = self._awaited[0]
        if len(self._replies) == count:
            if not replies.done():
                replies.set_result(self._replies)
            self._awaited.popleft()
            self._replies = []
