"""One HAProxy process, and what it has been told."""

import asyncio
import contextlib
import itertools
from collections.abc import Collection, Mapping, Set
from pathlib import Path
from typing import Self

from underway.core import Unavailable
from underway.router.impl.haproxy.config import section
from underway.router.impl.haproxy.control import Connect, Control
from underway.router.impl.haproxy.launch import read_alerts, spawn
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.haproxy.validation import split_address

_START_S = 10.0
# The runtime API has no status codes. Success is silence, or one of these.
_SUCCESS = ("IP changed", "no need to change", "All sockets are already")


class Worker:
    """Serves a fixed set of listeners. A command that fails stays due, and is safe to repeat."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        path: Path,
        connect: Connect,
        listeners: Collection[Listener],
    ) -> None:
        self.listeners = frozenset(listeners)
        self._process = process
        self._path = path
        self._control = Control(path, connect)
        self._failing_since: float | None = None
        self._due = set(listeners)
        self._may_accept: set[Listener] = set()
        self._may_have_sessions: set[Listener] = set()
        self._to_close: set[Listener] = set()

    @classmethod
    async def start(
        cls, program: Path, path: Path, connect: Connect, listeners: Collection[Listener]
    ) -> Self:
        """Return a worker that answers at `path` and does not accept clients yet."""
        try:
            process, stderr = await spawn(program, path, listeners)
        except OSError as error:
            raise Unavailable(f"cannot start HAProxy: {error}") from error
        worker = cls(process, path, connect, listeners)
        # Only the start is heard. Later HAProxy would raise an alert at every hold.
        with stderr:
            alerts = asyncio.create_task(read_alerts(stderr))
            try:
                await worker._control.call([], _START_S)
            except Unavailable as error:
                await worker.stop()
                raise Unavailable(f"cannot start HAProxy: {await alerts or error}") from error
            except asyncio.CancelledError:
                await worker.stop()
                raise
            finally:
                alerts.cancel()
                asyncio.get_running_loop().remove_reader(stderr)
        return worker

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    @property
    def to_close(self) -> Set[Listener]:
        return self._to_close

    def failing_s(self) -> float:
        """For how long every command has failed."""
        return 0 if self._failing_since is None else asyncio.get_running_loop().time() - self._failing_since

    def due(self, at_most: int) -> list[Listener]:
        """Listeners whose present address this worker has yet to be told."""
        return list(itertools.islice(self._due, at_most))

    def follows(self, listener: Listener) -> bool:
        return listener in self.listeners and listener not in self._due

    def outdate(self, listener: Listener) -> None:
        """Note that the listener's address has changed, so that its sessions here must be closed."""
        if listener in self.listeners:
            self._due.add(listener)
        if listener in self._may_have_sessions:
            self._to_close.add(listener)

    async def follow(self, addresses: Mapping[Listener, str | None]) -> None:
        """Close these listeners' outdated sessions, then accept clients for those with an address."""
        closing = self._to_close.intersection(addresses)
        opening = {each: to for each, to in addresses.items() if to and each in self._due}
        self._may_accept.update(opening)
        self._may_have_sessions.update(opening)
        await self._command(
            [command for listener in closing for command in _close_commands(listener)]
            + [command for listener, to in opening.items() for command in _open_commands(listener, to)]
        )
        self._to_close -= closing
        self._may_accept -= closing.difference(opening)
        self._may_have_sessions -= closing.difference(opening)
        self._due.difference_update(addresses)

    async def stop_accepting(self) -> None:
        await self._command([f"disable frontend {section(listener)}" for listener in self._may_accept])
        self._may_accept.clear()

    async def count_clients(self) -> int:
        (info,) = await self._call(["show info"])
        for line in info.splitlines():
            if line.startswith("CurrConns:"):
                self._failing_since = None
                return int(line.partition(":")[2])
        raise Unavailable(f"HAProxy answered 'show info' with {info[:80]!r}")

    async def ended(self) -> None:
        await self._process.wait()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()

    async def stop(self) -> None:
        self.kill()
        self._control.close()
        self._path.unlink(missing_ok=True)
        await self.ended()

    async def _command(self, commands: list[str]) -> None:
        if commands:
            for command, reply in zip(commands, await self._call(commands), strict=True):
                if reply and not reply.startswith(_SUCCESS):
                    raise Unavailable(f"HAProxy answered {command!r} with {reply[:80]!r}")
            self._failing_since = None

    async def _call(self, commands: list[str]) -> list[str]:
        # A call counts as failing until its caller has approved of the replies.
        if self._failing_since is None:
            self._failing_since = asyncio.get_running_loop().time()
        return await self._control.call(commands)


def _close_commands(listener: Listener) -> list[str]:
    name = section(listener)
    # Disabling the server stops a client that was accepted a moment ago, and has no server yet.
    return [
        f"disable frontend {name}",
        f"disable server {name}/active",
        f"shutdown sessions server {name}/active",
    ]


def _open_commands(listener: Listener, address: str) -> list[str]:
    name = section(listener)
    ip, port = split_address(address)
    return [
        f"set server {name}/active addr {ip} port {port}",
        f"enable server {name}/active",
        f"enable frontend {name}",
    ]
