"""Many clients that log in and sit idle, as in pools, and all log in again at once when they are cut off."""

import asyncio
import contextlib
import multiprocessing

import psycopg

from tests.support.waiting import until

_RECONNECT_AFTER_S = 0.005


class Crowd:
    """It has a process of its own, so that it does not slow a bare recipe's script."""

    def __init__(self, driver, target, size):
        self._size = size
        spawning = multiprocessing.get_context("spawn")
        self._logins, self._present = spawning.RawValue("i"), spawning.RawValue("i")
        self._process = spawning.Process(
            target=_gather, args=(driver, target, size, self._logins, self._present), daemon=True
        )

    def __enter__(self):
        with self.coming_back():
            self._process.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    @contextlib.contextmanager
    def coming_back(self):
        """After the block, wait until every client has logged in anew."""
        wanted = self._logins.value + self._size
        yield
        until(lambda: self._logins.value >= wanted and self._present.value == self._size, "the whole crowd")

    @contextlib.contextmanager
    def staying(self):
        """No client may be cut off in the block."""
        before = self._logins.value
        yield
        assert (self._logins.value, self._present.value) == (before, self._size), "a session was closed"


def _gather(driver, target, size, logins, present):
    async def attend():
        while True:
            with contextlib.suppress(OSError, psycopg.OperationalError):
                async with _SESSIONS[driver](target) as until_closed:
                    logins.value += 1
                    present.value += 1
                    try:
                        await until_closed()
                    finally:
                        present.value -= 1
            await asyncio.sleep(_RECONNECT_AFTER_S)

    async def everyone():
        await asyncio.gather(*(attend() for _ in range(size)))

    asyncio.run(everyone())


@contextlib.asynccontextmanager
async def _valkey_session(target):
    reader, writer = await asyncio.open_connection(target.host, target.port)
    with contextlib.closing(writer):
        writer.write(f"AUTH {target.username} {target.password}\r\n".encode())
        if await reader.readline() != b"+OK\r\n":
            raise ConnectionError("not logged in")
        yield reader.read


@contextlib.asynccontextmanager
async def _postgres_session(target):
    connection = await psycopg.AsyncConnection.connect(
        host=target.host,
        port=target.port,
        user=target.username,
        password=target.password,
        dbname=target.database,
        sslmode="disable",
        gssencmode="disable",
    )
    # An idle session is sent nothing but its end.
    ended, loop, descriptor = asyncio.Event(), asyncio.get_running_loop(), connection.fileno()
    loop.add_reader(descriptor, ended.set)
    try:
        yield ended.wait
    finally:
        loop.remove_reader(descriptor)
        await connection.close()


_SESSIONS = {"valkey": _valkey_session, "postgres": _postgres_session}
