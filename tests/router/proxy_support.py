"""Stand-ins for engines and clients, and a view of the real HAProxy processes."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from underway.router.impl.haproxy import HAProxy
from underway.router.route import Route

PATIENCE_S = 15


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.005)


def route(subdomain: str, port: int, revision: int, address: str | None, identity: str = "data") -> Route:
    return Route(subdomain=subdomain, port=port, identity=identity, revision=revision, address=address)


def worker_pids(workdir: Path) -> set[int]:
    pids = set()
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(workdir / "haproxy.cfg") in cmdline.read_bytes():
                pids.add(int(cmdline.parent.name))
    return pids


@contextlib.asynccontextmanager
async def engine(
    name: str, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None, port: int = 0
) -> AsyncIterator[str]:
    """Yield the address of a server that answers every line with `name`."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            while await reader.readline():
                writer.write(f"{name}\n".encode())

    server = await asyncio.start_server(answer, host, port, backlog=1024, ssl=tls)
    with contextlib.closing(server):
        port = server.sockets[0].getsockname()[1]
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextlib.asynccontextmanager
async def running(proxy: HAProxy) -> AsyncIterator[HAProxy]:
    task = asyncio.create_task(proxy.run())
    try:
        await until(lambda: proxy.serving or task.done())
        yield proxy
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


class Client:
    """Stays on its connection until that is closed, as a pool does."""

    def __init__(self, port: int, host: str = "127.0.0.1") -> None:
        self._socket = socket.create_connection((host, port), timeout=PATIENCE_S)
        self._socket.setblocking(False)

    def __del__(self) -> None:
        if hasattr(self, "_socket"):
            self.close()

    def close(self) -> None:
        self._socket.close()

    def send(self) -> "Client":
        self._socket.send(b"who\n")
        return self

    async def answer(self) -> str:
        """The engine's name, or nothing once the connection is closed."""
        async with asyncio.timeout(PATIENCE_S):
            try:
                return (await asyncio.get_running_loop().sock_recv(self._socket, 64)).decode().strip()
            except ConnectionResetError:
                return ""

    async def ask(self) -> str:
        return await self.send().answer()

    async def closed(self) -> bool:
        return not await self.answer()
