"""This module steers one HAProxy process, and tracks what that process has been told."""

import asyncio
import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Self

from underway.core.haproxy import Connect, Process
from underway.router.impl.certificates import Pem
from underway.router.impl.haproxy.config import CERTIFICATE, render_config, section, server_names
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.process import start_haproxy
from underway.router.impl.validation import split_address

_SUCCESS = ("IP changed", "no need to change", "All sockets are already")


class Worker:
    """A Worker serves a fixed set of listeners. A command that fails stays due, and is safe to repeat."""

    def __init__(
        self, process: Process, listeners: Collection[Listener], certificate: Pem | None, folder: Path
    ) -> None:
        self.listeners = frozenset(listeners)
        self.certificate = certificate
        """A worker that was started without a certificate always refuses the clients that need TLS."""
        self._certificate_path = folder / CERTIFICATE
        self.process = process
        self._failing_since: float | None = None
        self._due = set(listeners)
        self._may_accept: set[Listener] = set()
        self._may_have_sessions: set[Listener] = set()
        self._to_close: set[Listener] = set()

    @classmethod
    async def start(
        cls,
        program: Path,
        path: Path,
        connect: Connect,
        listeners: Collection[Listener],
        certificate: Pem | None,
    ) -> Self:
        """Return a worker that answers at `path` and does not accept clients yet."""
        lent = [listener.descriptor for listener in listeners]
        if certificate:
            certificate.write(path.with_name(CERTIFICATE))
        render = partial(render_config, listeners, path.with_name(CERTIFICATE) if certificate else None)
        process = await start_haproxy(program, path, render, lent, connect)
        return cls(process, listeners, certificate, path.parent)

    @property
    def to_close(self) -> Set[Listener]:
        return self._to_close

    def failing_s(self) -> float:
        """Return for how many seconds every command has failed."""
        return 0 if self._failing_since is None else asyncio.get_running_loop().time() - self._failing_since

    def due(self, at_most: int) -> list[Listener]:
        """Return listeners whose present address this worker has yet to be told."""
        return list(itertools.islice(self._due, at_most))

    def follows(self, listener: Listener) -> bool:
        return listener in self.listeners and listener not in self._due

    def remind(self, listener: Listener) -> None:
        """Record that the listener is to stop or start accepting. Its sessions stay."""
        if listener in self.listeners:
            self._due.add(listener)

    def outdate(self, listener: Listener) -> None:
        """Record that the listener's address has changed, so that its sessions here must be closed."""
        self.remind(listener)
        if listener in self._may_have_sessions:
            self._to_close.add(listener)

    async def follow(self, addresses: Mapping[Listener, Sequence[str]]) -> None:
        """Close these listeners' outdated sessions, then accept clients for just those with an address."""
        closing = self._to_close.intersection(addresses)
        holding = closing | {each for each, to in addresses.items() if not to and each in self._may_accept}
        opening = {each: to for each, to in addresses.items() if to and each in self._due}
        self._may_accept.update(opening)
        self._may_have_sessions.update(opening)
        await self._command(
            [command for listener in holding for command in _hold_commands(listener)]
            + [command for listener in closing for command in _close_commands(listener)]
            + [command for listener, to in opening.items() for command in _open_commands(listener, to)]
        )
        self._to_close -= closing
        self._may_accept -= holding.difference(opening)
        self._may_have_sessions -= closing.difference(opening)
        self._due.difference_update(addresses)

    async def renew(self, certificate: Pem) -> None:
        """Replace the certificate. Unlike the other methods, this one may run during another call."""
        await certificate.replace(self._certificate_path, self.process)
        self.certificate = certificate

    async def stop_accepting(self) -> None:
        await self._command([f"disable frontend {section(listener)}" for listener in self._may_accept])
        self._may_accept.clear()

    async def count_clients(self) -> int:
        with self._watched():
            return await self.process.count_clients()

    async def _command(self, commands: list[str]) -> None:
        if commands:
            with self._watched():
                await self.process.command(commands, _SUCCESS)

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """A call counts as failing until its caller has approved of the replies."""
        if self._failing_since is None:
            self._failing_since = asyncio.get_running_loop().time()
        yield
        self._failing_since = None


def _hold_commands(listener: Listener) -> list[str]:
    name = section(listener)
    # Disabling the server stops a client that was accepted a moment ago, and has no server yet.
    return [
        f"disable frontend {name}",
        *(f"disable server {name}/{server}" for server in server_names(listener)),
    ]


def _close_commands(listener: Listener) -> list[str]:
    return [f"shutdown sessions server {section(listener)}/{server}" for server in server_names(listener)]


def _open_commands(listener: Listener, addresses: Sequence[str]) -> list[str]:
    name, commands = section(listener), []
    for server, (ip, port) in zip(server_names(listener), map(split_address, addresses), strict=False):
        commands += [f"set server {name}/{server} addr {ip} port {port}", f"enable server {name}/{server}"]
    return [*commands, f"enable frontend {name}"]
