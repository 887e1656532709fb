"""One port serves TLS and plain HTTP alike, so that only the caller chooses.

Probes, scrapes and the last release's processes then need no port of their own.
"""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable

from underway.core import Refused, Unavailable, alongside

_HANDSHAKE = b"\x16"
"""TLS begins with this byte, and no HTTP method does."""
_GREETING_S = 10.0
_UNDECIDED = 256
_SHORTAGE_S = 0.5

_Protocols = Callable[[], asyncio.Protocol]
_Tls = Callable[[], ssl.SSLContext]


@contextlib.asynccontextmanager
async def listening(protocols: _Protocols, host: str, port: int, tls: _Tls) -> AsyncIterator[int]:
    """Yield the port. `tls` is asked at every handshake, so that a new certificate needs no restart."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=_UNDECIDED) as listener:
        listener.setblocking(False)
        async with alongside(_accept(listener, protocols, tls)):
            yield listener.getsockname()[1]


async def _accept(listener: socket.socket, protocols: _Protocols, tls: _Tls) -> None:
    undecided: dict[asyncio.Task[None], None] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            await _until_readable(listener)
            try:
                connection, _ = listener.accept()
            except (BlockingIOError, ConnectionError):
                continue
            except OSError as error:
                logging.getLogger("server").warning("cannot accept a connection: %s", error.strerror)
                await asyncio.sleep(_SHORTAGE_S)
                continue
            if len(undecided) >= _UNDECIDED:
                # The oldest gives way, so that silent connections cannot shut out a probe.
                del undecided[oldest := next(iter(undecided))]
                oldest.cancel()
            task = tasks.create_task(_hand_over(connection, protocols, tls))
            undecided[task] = None
            task.add_done_callback(lambda done: undecided.pop(done, None))


async def _hand_over(connection: socket.socket, protocols: _Protocols, tls: _Tls) -> None:
    # A caller that fails here learns why by itself, and a stranger must not be able to fill the log.
    with contextlib.suppress(OSError, Refused, Unavailable):
        async with asyncio.timeout(_GREETING_S):
            try:
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await _until_readable(connection)
                context = tls() if connection.recv(1, socket.MSG_PEEK) == _HANDSHAKE else None
            except BaseException:
                connection.close()
                raise
            await asyncio.get_running_loop().connect_accepted_socket(protocols, connection, ssl=context)


async def _until_readable(end: socket.socket) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(end, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(end)
