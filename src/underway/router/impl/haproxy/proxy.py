"""This module holds the actor that keeps HAProxy in step with the routes.

The actor is HAProxy's master: it owns the listening sockets, and starts a new worker when there is a new
socket. HAProxy's own master mode cannot be handed a socket after its start.
"""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from underway.clusters.link import CertificateProblem
from underway.core import Backoff, Mailbox, Refused, Unavailable
from underway.core.haproxy import Connect
from underway.router.impl.haproxy.client_certificate import ClientCertificate
from underway.router.impl.haproxy.cluster_identity import ClusterIdentity
from underway.router.impl.haproxy.keyring import IDENTITY_PEM, USERS_PEM, Keyring
from underway.router.impl.haproxy.listener import Listener, allow_many_listeners, listen
from underway.router.impl.haproxy.old_workers import OldWorkers
from underway.router.impl.haproxy.relay import Relay
from underway.router.impl.haproxy.worker import Worker
from underway.router.impl.pool import Pools
from underway.router.impl.saved import SavedRoutes
from underway.router.impl.validation import check_route
from underway.router.route import Route

_TURN_EVERY_S = 0.5
_RETRY_S = 0.02
# A hold waits for the turn that is under way, so turns are kept short.
_LISTENERS_PER_TURN = 16
_WAITING_REQUESTS = 4096
_STEADY_S = 10.0


@dataclass(frozen=True)
class Limits:
    """These limits say how much the router takes on, and how long it waits."""

    hold_s: float = 30.0
    """A connection that has been held for this long is closed."""
    apply_s: float = 10.0
    """A caller waits this long for HAProxy to follow a route."""
    deaf_s: float = 10.0
    """A worker that fails its commands for this long is killed, which closes its sessions too."""
    old_workers: int = 16
    """Beyond this many, the old worker with the fewest clients is ended."""
    reread_s: float = 2.0
    """The certificates' files are read this often."""


class HAProxy:
    """This class is the HAProxy of one router pod."""

    def __init__(
        self,
        program: Path,
        workdir: Path,
        initial: list[Route],
        bind: str,
        *,
        client_tls: Path | None = None,
        identity: Path | None = None,
        pgbouncer: Path = Path("pgbouncer"),
        limits: Limits = Limits(),
        connect: Connect = asyncio.open_unix_connection,
    ) -> None:
        """`client_tls` is the folder of `router.tlsSecret` if that is set, and `identity` the cluster's."""
        self._program = program
        self._workdir = workdir
        self._bind = bind
        self._limits = limits
        self._connect = connect
        self._log = logging.getLogger("router")
        self._mailbox = Mailbox("the router", _WAITING_REQUESTS)
        self._certificate = ClientCertificate(client_tls, program, workdir)
        self._has_tls_secret = client_tls is not None
        self._identity = ClusterIdentity(identity)
        self._saved = SavedRoutes(workdir / "routes.json")
        self._first_routes = self._saved.load(initial)
        self._routes: dict[str, Route] = {}
        self._listeners: dict[str, Listener] = {}
        self._worker: Worker | None = None
        self._old_workers = OldWorkers(limits.old_workers, limits.deaf_s)
        self._reload_wanted = asyncio.Event()
        self._turned = asyncio.Event()
        self._relay = Relay(limits.deaf_s, self._note_turn)
        self.pools = Pools(pgbouncer, workdir, partial(listen, bind))
        self._expire_at = 0.0
        self._trouble = "HAProxy has not started"

    @property
    def serving(self) -> bool:
        """Return whether HAProxy and the relay are up, with every known route."""
        return self._has_every_listener() and self._relay.serving

    @property
    def relay_pid(self) -> int | None:
        return self._relay.pid

    def _has_every_listener(self) -> bool:
        worker = self._worker
        return (
            worker is not None
            and worker.process.alive
            and worker.listeners.issuperset(self._listeners.values())
        )

    @property
    def certificate_problem(self) -> CertificateProblem | None:
        return self._certificate.problem

    @property
    def routes(self) -> list[Route]:
        return list(self._routes.values())

    @property
    def worker_pids(self) -> list[int]:
        return [each.process.pid for each in self._every_worker() if each.process.alive]

    async def set_route(self, route: Route) -> None:
        """Follow `route`, unless a known one outdates it, and close the sessions that go elsewhere."""
        check_route(route)
        await self._until_followed([await self._mailbox.ask(partial(self._set_one, route))])

    async def set_routes(self, routes: list[Route]) -> None:
        """Follow just these routes. One that fails holds up no other, and its error is raised at the end."""
        listeners, errors = await self._mailbox.ask(partial(self._set_all, routes))
        await self._until_followed(listeners)
        if errors:
            raise errors[0]

    def ports(self) -> set[int]:
        return {port for route in self._routes.values() for port in (route.port, route.pool_port)}

    async def close_idle(self) -> None:
        """Close the sessions that are known to be idle. Only the engines know that of HAProxy's."""
        self._relay.close_idle()
        await self.pools.close_idle()

    async def run(self) -> None:
        """Start HAProxy, and keep it running and in step with the routes. When cancelled, stop it."""
        allow_many_listeners()
        try:
            for error in self._adopt_each(self._first_routes):
                self._log.warning("ignoring a route: %s", error)
            await self._reread_certificates()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_certificates())
                tasks.create_task(self._mailbox.serve(self._turn))
                tasks.create_task(self._saved.run())
                tasks.create_task(self._relay.run())
                tasks.create_task(self.pools.run())
                tasks.create_task(self._reload_when_wanted(tasks))
        finally:
            self._first_routes = list(self._routes.values())
            self._routes.clear()
            while self._listeners:
                name, listener = self._listeners.popitem()
                self._relay.drop(name)
                self.pools.drop(name)
                listener.close()
            worker, self._worker = self._worker, None
            await asyncio.gather(self._old_workers.stop(), *([worker.process.stop()] if worker else []))

    async def _set_one(self, route: Route) -> Listener:
        self._adopt(route)
        listener = self._listeners[route.subdomain]
        await self._apply([listener])
        return listener

    async def _set_all(self, routes: list[Route]) -> tuple[list[Listener], list[Exception]]:
        before = list(self._listeners.values())
        wanted = {route.subdomain for route in routes}
        for subdomain in self._routes.keys() - wanted:
            del self._routes[subdomain]
            self._relay.drop(subdomain)
            self.pools.drop(subdomain)
            self._close(self._listeners.pop(subdomain))
        self._saved.keep_only(wanted)
        errors = self._adopt_each(routes)
        return list({*before, *self._listeners.values()}), errors

    def _adopt_each(self, routes: list[Route]) -> list[Exception]:
        errors: list[Exception] = []
        for route in routes:
            try:
                check_route(route)
                self._adopt(route)
            except (Refused, Unavailable) as error:
                errors.append(error)
        return errors

    def _adopt(self, route: Route) -> None:
        known = self._routes.get(route.subdomain)
        if known and known.outdates(route):
            return
        if known and not route.key:
            route = replace(route, key=known.key)
        if not known or known.port != route.port:
            listener = Listener.open(route, self._bind)
            if known:
                self._close(self._listeners[route.subdomain])
            self._listeners[route.subdomain] = listener
            self._reload_wanted.set()
        elif known.tls != route.tls:
            previous = self._listeners[route.subdomain]
            self._listeners[route.subdomain] = previous.hand_on(route.tls)
            self._outdate(previous)
            self._reload_wanted.set()
        elif (known.keeps, known.identity, known.barrier) != (route.keeps, route.identity, route.barrier):
            self._outdate(self._listeners[route.subdomain])
        elif (known.addresses, known.tls_addresses) != (route.addresses, route.tls_addresses):
            self._listeners[route.subdomain].forget_held()
            if self._worker:
                self._worker.remind(self._listeners[route.subdomain])
        if (listener := self._listeners[route.subdomain]).offer != route.offer:
            listener.offer = route.offer
            self._reload_wanted.set()
        self._routes[route.subdomain] = route
        self._saved.remember(route)
        if route.barrier or route.pool_port:
            self._show_certificates()
        self._relay.follow(listener, route)
        self.pools.follow(route)

    def _close(self, listener: Listener) -> None:
        self._outdate(listener)
        listener.close()

    def _outdate(self, listener: Listener) -> None:
        listener.forget_held()
        for worker in self._every_worker():
            worker.outdate(listener)

    def _every_worker(self) -> list[Worker]:
        return [each for each in (self._worker, *self._old_workers.workers) if each]

    def _route(self, listener: Listener) -> Route | None:
        """Return the route that HAProxy is to follow."""
        route = None if listener.closed else self._routes[listener.subdomain]
        return None if route and route.barrier else route

    def _followed(self, listener: Listener) -> bool:
        worker = self._worker
        if not self._relay.follows(listener.subdomain):
            return False
        if listener.closed:
            return worker is None or listener not in worker.to_close
        return worker is not None and worker.process.alive and worker.follows(listener)

    async def _until_followed(self, listeners: list[Listener]) -> None:
        try:
            async with asyncio.timeout(self._limits.apply_s):
                for listener in listeners:
                    while not self._followed(listener):
                        await self._turned.wait()
        except TimeoutError:
            raise Unavailable(f"the route is not in force yet: {self._trouble}") from None

    async def _apply(self, listeners: Collection[Listener]) -> bool:
        """Bring the serving worker up to date for `listeners`. What fails is due again in the next turn."""
        worker = self._worker
        if worker is None or not worker.process.alive:
            return False
        try:
            await worker.follow({each: self._route(each) for each in listeners})
        except Unavailable as error:
            self._report(str(error))
            if worker.process.failing_s >= self._limits.deaf_s:
                worker.process.kill()
            return False
        return True

    async def _turn(self) -> float:
        self._expire_held()
        wait_s = _TURN_EVERY_S
        if self._worker and self._worker.process.alive and (due := self._worker.due(_LISTENERS_PER_TURN)):
            wait_s = 0 if await self._apply(due) else _RETRY_S
        self._note_turn()
        return wait_s

    def _note_turn(self) -> None:
        self._turned.set()
        self._turned.clear()

    def _expire_held(self) -> None:
        now = asyncio.get_running_loop().time()
        if now < self._expire_at:
            return
        self._expire_at = now + _TURN_EVERY_S / 2
        for name, listener in self._listeners.items():
            held = not self._routes[name].addresses
            if held and (count := listener.expire_held(now, self._limits.hold_s)):
                self._log.warning(
                    "%s: closed %d connections that were held for too long",
                    name,
                    count,
                    extra={"subdomain": name},
                )

    def _needs_tls(self) -> bool:
        return any(listener.tls for listener in self._listeners.values())

    def _keyring(self) -> Keyring:
        identity, users = self._identity.usable, self._certificate.usable
        shown = {IDENTITY_PEM: identity.own} if identity else {}
        if users and self._needs_tls():
            shown[USERS_PEM] = users
        return Keyring(shown, identity.authorities if identity else None, self._has_tls_secret)

    def _outgrown(self) -> bool:
        """Tell whether the worker lacks something that only a new one can have."""
        worker = self._worker
        return worker is not None and not (
            worker.keyring.renewable_to(self._keyring()) and all(map(worker.suits, self._listeners.values()))
        )

    async def _reread_certificates(self) -> None:
        self._identity.reread()
        await self._certificate.reread(self._needs_tls())
        self._show_certificates()

    def _show_certificates(self) -> None:
        self._relay.show(keyring := self._keyring())
        self.pools.show(*(keyring.shown.get(keyring.certificate(required)) for required in (False, True)))

    async def _follow_certificates(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._limits.reread_s)
            await self._reread_certificates()
            if self._outgrown():
                self._reload_wanted.set()
            elif self._worker:
                try:
                    await self._worker.renew(self._keyring())
                except Unavailable as error:
                    self._log.warning("the certificate is not renewed yet: %s", error)

    async def _reload_when_wanted(self, tasks: asyncio.TaskGroup) -> NoReturn:
        """Start a new worker whenever one is needed.

        A start takes tens of milliseconds, so only the handover goes through the mailbox.
        """
        backoff = Backoff(first_s=0.05, cap_s=2.0, steady_s=_STEADY_S)
        numbers = itertools.count(1)
        while True:
            while self._has_every_listener() and not self._outgrown():
                self._reload_wanted.clear()
                await self._reload_wanted.wait()
            try:
                await self._reload(self._workdir / f"worker-{next(numbers)}.sock", tasks)
            except Unavailable as error:
                self._report(str(error))
                await asyncio.sleep(backoff.next_s())

    async def _reload(self, path: Path, tasks: asyncio.TaskGroup) -> None:
        if self._worker and not self._worker.process.alive:
            await self._mailbox.ask(self._remove_dead_worker)
            raise Unavailable("HAProxy has died; starting it again")
        listeners = list(self._listeners.values())
        worker = await Worker.start(self._program, path, self._connect, listeners, self._keyring())
        try:
            await self._mailbox.ask(partial(self._hand_over, worker, tasks))
        finally:
            if self._worker is not worker:
                await worker.process.stop()

    async def _remove_dead_worker(self) -> None:
        if self._worker:
            await self._worker.process.stop()
            self._worker = None

    async def _hand_over(self, worker: Worker, tasks: asyncio.TaskGroup) -> None:
        # A starting HAProxy makes a socket listen again even if we have shut it meanwhile.
        if any(listener.closed for listener in worker.listeners):
            return
        if previous := self._worker:
            with contextlib.suppress(Unavailable):  # It is tried again among the old workers.
                await previous.stop_accepting()
            self._old_workers.adopt(previous, tasks)
        self._worker = worker
        tasks.create_task(self._notice_end(worker))
        self._log.info("worker %d serves %d sub-domains", worker.process.pid, len(worker.listeners))

    async def _notice_end(self, worker: Worker) -> None:
        await worker.process.ended()
        self._reload_wanted.set()

    def _report(self, trouble: str) -> None:
        self._trouble = trouble
        self._log.warning("%s", trouble)
