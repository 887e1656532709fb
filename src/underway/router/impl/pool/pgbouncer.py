"""This module starts one PgBouncer on a socket that it is lent, and steers it through its console."""

import asyncio
import contextlib
import logging
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import dict_row

from underway.core import Unavailable, alongside

Row = dict[str, Any]

_POLL_S = 0.002
_DEAF_S = 10.0
_CONSOLE_PORT = 6432
# This hands over both sockets as systemd would. A shell can name only the lowest descriptors.
_LAUNCH = 'LISTEN_FDS=2 LISTEN_PID=$$ exec "$0" "$1" 3<&0 4>&1 </dev/null >/dev/null'


class PgBouncer:
    """Only one caller may steer it at a time."""

    def __init__(self, process: "_Process", console: psycopg.AsyncConnection[Row]) -> None:
        self.process = process
        self._console = console
        self._paused = False

    async def reload(self) -> None:
        await self._ask("RELOAD")

    async def logins_end(self, within_s: float) -> bool:
        """Wait until no login to the server is under way, and return whether that came in time.

        `pause` and `reconnect` cut such a login. PgBouncer then turns clients away until another succeeds.
        """
        deadline = (now := asyncio.get_running_loop().time)() + within_s
        while not self._paused and await self._servers("sv_login"):
            if now() >= deadline:
                return False
            await asyncio.sleep(_POLL_S)
        return True

    async def pause(self) -> None:
        """Begin no more transactions. Those under way go on."""
        if self._paused:
            return
        # Unlike the command, the signal does not keep the console waiting for the last transaction.
        self.process.send(signal.SIGUSR1)
        with self.process.watched():
            while {"key": "paused", "value": "yes"} not in await self._ask("SHOW STATE"):
                await asyncio.sleep(_POLL_S)
        self._paused = True

    async def resume(self) -> None:
        if self._paused:
            await self._ask("RESUME")
            self._paused = False

    async def reconnect(self) -> None:
        """Close each connection to the server once its transaction has ended."""
        await self._ask("RECONNECT")

    async def transactions(self) -> int:
        return await self._servers("sv_active", "sv_tested")

    async def clients(self) -> list[Row]:
        return [each for each in await self._ask("SHOW CLIENTS") if each["addr"] != "unix"]

    async def close_client(self, client: Row) -> None:
        await self._ask(f"KILL_CLIENT {int(client['id'])}", may_fail=True)

    async def _servers(self, *states: str) -> int:
        return sum(int(pool[state]) for pool in await self._ask("SHOW POOLS") for state in states)

    async def _ask(self, command: str, may_fail: bool = False) -> list[Row]:
        try:
            with self.process.watched():
                cursor = await self._console.execute(command.encode())
                return await cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            if may_fail and not self._console.broken:
                return []
            raise Unavailable(f"PgBouncer has not done {command}: {error}") from error


class _Process:
    def __init__(self, child: asyncio.subprocess.Process, subdomain: str) -> None:
        self.pid = child.pid
        self._child = child
        self._subdomain = subdomain
        self._last_words = "it says nothing"

    def send(self, number: signal.Signals) -> None:
        if self._child.returncode is None:
            # `send_signal` could reap the child behind the back of asyncio's watcher.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Kill the process if the block takes too long, which ends any call to it."""
        timer = asyncio.get_running_loop().call_later(_DEAF_S, self.send, signal.SIGKILL)
        try:
            yield
        finally:
            timer.cancel()

    async def relay_log(self) -> None:
        """Pass on what is worse than news, until the process ends."""
        assert self._child.stderr is not None
        async for line in self._child.stderr:
            before, _, words = line.decode(errors="replace").strip().partition("] ")
            if not words.startswith("LOG "):
                self._last_words, name = words or before, self._subdomain
                logging.getLogger("pool").warning("%s: %s", name, self._last_words, extra={"subdomain": name})

    async def ended(self) -> Unavailable:
        code = await self._child.wait()
        return Unavailable(f"PgBouncer has ended with code {code}: {self._last_words}")


@contextlib.asynccontextmanager
async def running(
    program: Path, config: Path, listening: socket.socket, subdomain: str
) -> AsyncIterator[PgBouncer]:
    place = f"underway-{secrets.token_hex(8)}"
    try:
        with socket.socket(socket.AF_UNIX) as control:
            control.bind(f"\0{place}/.s.PGSQL.{_CONSOLE_PORT}")
            control.listen()
            child = await asyncio.create_subprocess_exec(
                *("sh", "-c", _LAUNCH, program, config),
                stdin=listening.fileno(),
                stdout=control.fileno(),
                stderr=asyncio.subprocess.PIPE,
            )
    except OSError as error:
        raise Unavailable(f"cannot start PgBouncer: {error}") from error
    process = _Process(child, subdomain)
    async with alongside(process.relay_log()) as logging_:
        try:
            try:
                with process.watched():
                    # PgBouncer admits this name without a password, from a process of its own user.
                    console = await psycopg.AsyncConnection.connect(
                        f"host=@{place} port={_CONSOLE_PORT} user=pgbouncer dbname=pgbouncer",
                        autocommit=True,
                        prepare_threshold=None,
                        row_factory=dict_row,
                    )
            except psycopg.Error:
                process.send(signal.SIGKILL)
                await asyncio.wait(logging_)
                raise await process.ended() from None
            try:
                yield PgBouncer(process, console)
            finally:
                await console.close()
        finally:
            process.send(signal.SIGKILL)
            await child.wait()
