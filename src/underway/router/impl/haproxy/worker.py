"""This module steers one HAProxy process, and tracks what that process has been told."""

import asyncio
import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from underway.core.haproxy import Connect, Process
from underway.router.impl.haproxy.config import render_config, section, server_addresses
from underway.router.impl.haproxy.keyring import Keyring
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.process import start_haproxy
from underway.router.impl.validation import split_address
from underway.router.route import Route, Tls

_SUCCESS = ("IP changed", "port changed", "nothing changed", "All sockets are already")


class Worker:
    """A Worker serves a fixed set of listeners. A command that fails stays due, and is safe to repeat."""

    def __init__(
        self, process: Process, offers: Mapping[Listener, Tls], keyring: Keyring, folder: Path
    ) -> None:
        self.listeners = frozenset(offers)
        self.keyring = keyring
        """A worker that was started without a certificate always refuses the clients that need it."""
        self._offers = offers
        self._folder = folder
        self.process = process
        self._due = set(offers)
        self._may_accept: set[Listener] = set()
        self._may_be_enabled: dict[Listener, set[str]] = {}
        self._may_have_sessions: dict[Listener, set[str]] = {}
        """These are the servers that each listener has used since its sessions were last closed."""
        self.to_close: set[Listener] = set()
        """The sessions of these listeners are outdated, and have yet to be closed."""
        self.outdated = asyncio.Event()
        """This wakes the task that drains an old worker, when there are sessions to close."""

    @classmethod
    async def start(
        cls, program: Path, path: Path, connect: Connect, listeners: Collection[Listener], keyring: Keyring
    ) -> Self:
        """Return a worker that answers at `path` and does not accept clients yet."""
        lent = [listener.descriptor for listener in listeners]
        offers = {listener: listener.offer for listener in listeners}
        keyring.write(path.parent)
        render = partial(render_config, listeners, keyring, path.parent)
        process = await start_haproxy(program, path, render, lent, connect)
        return cls(process, offers, keyring, path.parent)

    def due(self, at_most: int) -> list[Listener]:
        """Return listeners whose present address this worker has yet to be told."""
        return list(itertools.islice(self._due, at_most))

    def suits(self, listener: Listener) -> bool:
        """Tell whether the worker was started with the listener's present offer of TLS."""
        return self._offers.get(listener) == listener.offer

    def follows(self, listener: Listener) -> bool:
        return self.suits(listener) and listener not in self._due

    def remind(self, listener: Listener) -> None:
        """Record that the listener is to stop or start accepting, or use other servers. Its sessions stay."""
        if listener in self.listeners:
            self._due.add(listener)

    def outdate(self, listener: Listener) -> None:
        """Record that the listener's address has changed, so that its sessions here must be closed."""
        self.remind(listener)
        if listener in self._may_have_sessions:
            self.to_close.add(listener)
        if self.to_close:
            self.outdated.set()

    async def follow(self, routes: Mapping[Listener, Route | None]) -> None:
        """Close these listeners' outdated sessions, then accept clients for just those with an address."""
        leads = {each: self._servers(each, route) for each, route in routes.items()}
        closing = self.to_close.intersection(routes)
        holding = closing | {each for each, to in leads.items() if to is None and each in self._may_accept}
        opening = {each: to for each, to in leads.items() if to is not None and each in self._due}
        commands = [command for listener in holding for command in self._hold_commands(listener)]
        for listener in closing:
            commands += [f"shutdown sessions server {each}" for each in self._may_have_sessions[listener]]
        for listener, to in opening.items():
            enabled = self._may_be_enabled.setdefault(listener, set())
            commands += _open_commands(listener, to, () if listener in holding else enabled.difference(to))
            enabled.update(to)
            self._may_have_sessions.setdefault(listener, set()).update(to)
        self._may_accept.update(opening)
        await self._command(commands)
        self.to_close -= closing
        self._may_accept -= holding.difference(opening)
        for listener in holding | opening.keys():
            self._may_be_enabled[listener] = set(opening.get(listener, ()))
        for listener in closing:
            del self._may_have_sessions[listener]
            if listener in opening:
                self._may_have_sessions[listener] = set(opening[listener])
        self._due.difference_update(routes)

    async def renew(self, wanted: Keyring) -> None:
        """Replace the certificates. Unlike the other methods, this one may run during another call."""
        for name, certificate in wanted.shown.items():
            if certificate != self.keyring.shown.get(name, certificate):
                await certificate.replace(self._folder / name, self.process)
                self.keyring = replace(self.keyring, shown=self.keyring.shown | {name: certificate})

    async def stop_accepting(self) -> None:
        await self._command([f"disable frontend {section(listener)}" for listener in self._may_accept])
        self._may_accept.clear()

    def _servers(self, listener: Listener, route: Route | None) -> dict[str, str] | None:
        """Return the addresses of the servers to use, or None to hold the listener's clients."""
        # A worker from before the offer has no servers for TLS, so the clients wait for its successor.
        if route is None or not route.addresses or (route.tls_addresses and not self.suits(listener)):
            return None
        return server_addresses(listener, self.keyring, route)

    def _hold_commands(self, listener: Listener) -> list[str]:
        # Disabling the servers stops a client that was accepted a moment ago, and has no server yet.
        servers = self._may_be_enabled[listener]
        return [f"disable frontend {section(listener)}", *(f"disable server {each}" for each in servers)]

    async def _command(self, commands: list[str]) -> None:
        if commands:
            await self.process.command(commands, _SUCCESS)


def _open_commands(listener: Listener, addresses: Mapping[str, str], unused: Collection[str]) -> list[str]:
    commands = []
    for server, address in addresses.items():
        ip, port = split_address(address)
        commands += [f"set server {server} addr {ip} port {port}", f"enable server {server}"]
    return [*commands, *(f"disable server {each}" for each in unused), f"enable frontend {section(listener)}"]
