"""This module takes Routes, EndpointSlices and Secrets through admission to the proxy, in every replica."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from underway.api import Object, Route
from underway.core import Clock, Feed, Mailbox, Supervisor
from underway.core.kube import EndpointSlice, Kube, Secret, Store
from underway.ingress.impl.haproxy import HAProxy
from underway.ingress.impl.secrets import Secrets
from underway.ingress.routes import Catalogue, Routing, Verdict

T = TypeVar("T", bound=Object)

ROLE = "route-operator"

_FIRST_SECRETS_S = 60.0
_SECRETS_S = 0.5
_YIELD_EVERY_S = 0.02
_LEFT_OUT_S = 1.0


class RouteOperator:
    """The proxy is told nothing until all has been read, since it would serve a part as the whole."""

    def __init__(
        self,
        routes: Store[Route],
        slices: Store[EndpointSlice],
        everywhere: Kube,
        catalogue: Catalogue,
        proxy: HAProxy,
        clock: Clock,
    ) -> None:
        self.routes = routes
        self.started = asyncio.Event()
        self.admitted: set[str] = set()
        self.rejected: set[str] = set()
        self._slices = slices
        self._catalogue = catalogue
        self._proxy = proxy
        self._clock = clock
        self._secrets = Secrets(everywhere, self._put_secret)
        self._mailbox = Mailbox(ROLE)
        self._unread = {"routes", "slices"}
        self._touched: set[str] = set()
        self._left_out: dict[str, str] = {}
        self._feed = Feed(lambda: (each.full_name for each in routes.all()))

    def verdict(self, name: str) -> Verdict | None:
        """Return the Route's verdict, or None if the Route is gone or is left to other routers."""
        verdict = self._catalogue.verdict(name)
        if verdict and verdict.admitted and (why := self._left_out.get(verdict.key)):
            return verdict.refused(why)
        return verdict

    def routing(self) -> Routing:
        return self._catalogue.routing

    def changes(self) -> AsyncIterator[str]:
        """Yield the name of every Route, and then of each that has changed or whose verdict has."""
        return self._feed.subscribe()

    def start(self, owner: Supervisor) -> None:
        owner.start("routes", lambda: self._follow("routes", self.routes, self._put_route))
        owner.start("slices", lambda: self._follow("slices", self._slices, self._catalogue.put_slice))
        owner.start("secrets", self._secrets.run)
        owner.start(ROLE, lambda: self._mailbox.serve(self._turn))

    async def _follow(self, kind: str, store: Store[T], put: Callable[[str, T | None], None]) -> None:
        unread, yielded_at = len(store.all()), self._clock.now()
        self._note(kind, unread)
        async for name in store.changes():
            try:
                put(name, store.get(name))
            except Exception:
                logging.getLogger(ROLE).exception("%s: crashed", name)
            self._note(kind, unread := unread - 1)
            if self._clock.now() - yielded_at > _YIELD_EVERY_S:
                await asyncio.sleep(0)
                yielded_at = self._clock.now()

    def _note(self, kind: str, unread: int) -> None:
        if unread == 0:
            self._unread.discard(kind)
        self._mailbox.wake()

    def _put_route(self, name: str, route: Route | None) -> None:
        self._catalogue.put_route(name, route)
        self._touched.add(name)

    def _put_secret(self, name: str, secret: Secret | str) -> None:
        self._catalogue.put_secret(name, secret)
        self._mailbox.wake()

    async def _turn(self) -> float | None:
        if self._unread:
            return None
        first = not self.started.is_set()
        await self._read_new_secrets(_FIRST_SECRETS_S if first else _SECRETS_S)
        change, verdicts = self._catalogue.take()
        if first or change.routes or change.endpoints:
            self._proxy.apply(change)
        self.started.set()
        touched, self._touched = self._touched, set()
        if (left_out := self._proxy.left_out) != self._left_out:
            touched.update(key.replace(":", "/") for key, _ in left_out.items() ^ self._left_out.items())
            self._left_out = dict(left_out)
        for name in touched.union(each.full_name for each in verdicts):
            self._publish(name)
        return _LEFT_OUT_S

    def _publish(self, name: str) -> None:
        self.admitted.discard(name)
        self.rejected.discard(name)
        if verdict := self.verdict(name):
            (self.admitted if verdict.admitted else self.rejected).add(name)
        self._feed.publish(name)

    async def _read_new_secrets(self, patience_s: float) -> None:
        """Wait for newly named Secrets, or a route that moves to another would be gone for a moment."""
        deadline = self._clock.now() + patience_s
        while await self._secrets.want(self._catalogue.wanted_secrets(), deadline - self._clock.now()):
            if self._clock.now() >= deadline:
                return
