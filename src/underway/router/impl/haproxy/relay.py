"""This module runs the relay, and keeps it in step with the routes that have the barrier.

The listening sockets stay ours, so clients wait in the kernel's queue while the relay starts again.
"""

import asyncio
import contextlib
import itertools
import logging
import socket
import sys
from collections.abc import Callable
from typing import NoReturn

import msgspec

from underway.api import names
from underway.core import Backoff, Unavailable, until_set
from underway.relay import Certificates, Drop, Engine, Lead, Leave, Order
from underway.router.impl.haproxy.keyring import Keyring
from underway.router.impl.haproxy.listener import Listener
from underway.router.impl.validation import split_address
from underway.router.route import Route

_STEADY_S = 10.0
_STOP_S = 1.0
_UNANSWERED = 64
"""So many orders, and their answers, fit into the socket."""
_CERTIFICATES, _LEAVE = "", "."
"""No Service has these names."""


class Relay:
    def __init__(self, deaf_s: float, on_answer: Callable[[], None]) -> None:
        self.pid: int | None = None
        self._on_answer = on_answer
        self._deaf_s = deaf_s
        self._routes: dict[str, tuple[Listener, Route]] = {}
        self._keyring = Keyring({}, None, False)
        self._due: dict[str, None] = {}
        self._sent: dict[int, tuple[str, float]] = {}
        self._numbers = itertools.count()
        self._told: set[str] = set()
        self._news = asyncio.Event()

    @property
    def serving(self) -> bool:
        return self._routes.keys() <= self._told

    def follows(self, name: str) -> bool:
        pending = name in self._due or any(name == each for each, _ in self._sent.values())
        return not pending and (name in self._told) == (name in self._routes)

    def follow(self, listener: Listener, route: Route) -> None:
        if not route.barrier:
            self.drop(route.subdomain)
        elif self._routes.get(route.subdomain) != (listener, route):
            self._routes[route.subdomain] = listener, route
            self._tell(route.subdomain)

    def drop(self, name: str) -> None:
        if self._routes.pop(name, None):
            self._tell(name)

    def show(self, keyring: Keyring) -> None:
        if keyring != self._keyring:
            self._keyring = keyring
            self._tell(_CERTIFICATES)

    def close_idle(self) -> None:
        self._tell(_LEAVE)

    async def run(self) -> NoReturn:
        """Start the relay once a route needs it, and again whenever it ends."""
        backoff = Backoff(first_s=0.05, cap_s=2.0, steady_s=_STEADY_S)
        while True:
            while not self._routes:
                self._due.clear()
                self._on_answer()
                self._news.clear()
                await self._news.wait()
            try:
                await self._run_once()
            except (Unavailable, OSError) as error:
                logging.getLogger("router").warning("starting the relay again: %s", error)
            await asyncio.sleep(backoff.next_s())

    def _tell(self, name: str) -> None:
        self._due[name] = None
        self._news.set()

    async def _run_once(self) -> NoReturn:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs:
            command = sys.executable, "-m", "underway.relay", str(theirs.fileno())
            process = await asyncio.create_subprocess_exec(*command, pass_fds=[theirs.fileno()])
            theirs.close()
            ours.setblocking(False)
            self.pid, self._due = process.pid, dict.fromkeys((_CERTIFICATES, *self._routes))
            hearing = asyncio.create_task(self._hear(ours))
            try:
                while not hearing.done():
                    self._news.clear()
                    self._send_due(ours)
                    await until_set(self._news, 1.0 if self._sent else None)
                raise Unavailable("it has ended")
            finally:
                hearing.cancel()
                self.pid, self._sent, self._told = None, {}, set()
                ours.shutdown(socket.SHUT_RDWR)
                # It first lets the commands that are under way finish.
                try:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), _STOP_S)
                finally:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()

    def _send_due(self, control: socket.socket) -> None:
        now = asyncio.get_running_loop().time()
        if any(now - at > self._deaf_s for _, at in self._sent.values()):
            raise Unavailable(f"it has not answered for {self._deaf_s:g} s")
        for name in list(itertools.islice(self._due, _UNANSWERED - len(self._sent))):
            number, (order, lent) = next(self._numbers), self._order(name)
            try:
                socket.send_fds(control, [msgspec.msgpack.encode((number, order))], lent)
            except BlockingIOError:
                return
            del self._due[name]
            self._sent[number] = name, now

    async def _hear(self, control: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while answer := await asyncio.get_running_loop().sock_recv(control, 32):
                name, _ = self._sent.pop(int(answer))
                (self._told.add if name in self._routes else self._told.discard)(name)
                self._on_answer()
                if self._due:
                    self._news.set()
        self._news.set()

    def _order(self, name: str) -> tuple[Order, list[int]]:
        keyring = self._keyring
        if name == _CERTIFICATES:
            shown = {file: pem.text for file, pem in keyring.shown.items()}
            return Certificates(shown, keyring.authorities.text if keyring.authorities else ""), []
        if name == _LEAVE:
            return Leave(), []
        if name not in self._routes:
            return Drop(name), []
        listener, route = self._routes[name]
        by_tls = dict(route.tls_addresses)

        def engine(address: str) -> Engine:
            host, port = split_address(by_tls.get(address, address))
            return Engine(host, port, address in by_tls, route.passage_to(address))

        lead = Lead(
            service=name,
            identity=route.identity,
            key=route.key,
            engines=tuple(map(engine, route.addresses)),
            reads=name.endswith(names.READ_SUFFIX),
            draining=bool(route.draining),
            successor=engine(route.successor) if route.successor else None,
            inherits=route.inherits,
            server_name=names.engines_host(name.removesuffix(names.READ_SUFFIX)),
            certificate=keyring.certificate(required=bool(route.tls)),
            requires_tls=bool(route.tls),
        )
        return lead, [listener.descriptor]
