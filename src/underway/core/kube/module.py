"""This module wires up the connection to one cluster."""

import asyncio
import contextlib
import copy
import itertools
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, Self, TypeVar

from prometheus_client import Counter, Gauge

from underway.api import Kind, Object, names
from underway.core import Clock, Supervisor
from underway.core.kube.impl.cache import Cache
from underway.core.kube.impl.client import Client
from underway.core.kube.impl.config import find_cluster
from underway.core.kube.impl.connection import open_connection
from underway.core.kube.impl.events import EventSender
from underway.core.kube.impl.leases import KubeLease
from underway.core.kube.interface import Events, Kube, LateStore, Store
from underway.core.kube.lanes import Lanes
from underway.core.leadership import Election, LeaseTiming
from underway.core.metrics import Metrics

T = TypeVar("T", bound=Object)

Selection = tuple[Kind[Any], Mapping[str, str]]
"""A cache holds the objects of this kind that have these labels."""


class KubeModule:
    def __init__(self, client: Client, clock: Clock, metrics: Metrics, watch_s: int) -> None:
        self._client = client
        self._clock = clock
        self._watch_s = watch_s
        self._watch_age = Gauge(
            "underway_watch_age_seconds",
            "Time since a watch heard from the API server",
            ["kind"],
            registry=metrics,
        )
        self._events_told = Counter(
            "underway_events", "What the roles have reported", ["role", "type", "reason"], registry=metrics
        )
        self.kube: Kube = client
        self.everywhere: Kube = client.everywhere()
        self.metrics = metrics
        self._resumable: list[Cache[Any]] = []

    async def resumed(self, stopped: Iterable[LateStore[Any]]) -> Self:
        """Return a module whose caches go on from these, whose owner has stopped, and so need no list.

        Each is first brought up to date. One for which that fails is left out.
        """
        caches = [each for each in stopped if isinstance(each, Cache) and each.filled.is_set()]
        current = await asyncio.gather(*(each.catch_up() for each in caches))
        module = copy.copy(self)
        module._resumable = list(itertools.compress(caches, current))
        return module

    async def store(
        self, owner: Supervisor, kind: Kind[T], labels: Mapping[str, str] | None = None
    ) -> Store[T]:
        """Return a cache that lives as long as `owner`.

        The cache is filled first, since an empty one would mean that every object is gone.
        """
        store = self.late_store(owner, kind, labels or {})
        await store.filled.wait()
        return store

    def late_store(self, owner: Supervisor, kind: Kind[T], labels: Mapping[str, str]) -> LateStore[T]:
        """Return a cache before it is filled, for a kind that must hold up nothing else.

        The right to watch the kind may be yet to come, for example.
        """
        cache: Cache[T] | None = next((each for each in self._resumable if each.holds(kind, labels)), None)
        if cache:
            self._resumable.remove(cache)
        else:
            cache = Cache(self._client, kind, labels, self._clock, self._watch_s)
        # Our name is the value of two labels, which select different pods.
        selected = ("named" if key == names.NAME_LABEL else value for key, value in labels.items())
        self._watch(owner, cache, "/".join([kind.plural, *selected]))
        return cache

    async def store_everywhere(self, owner: Supervisor, kind: Kind[T]) -> Store[T]:
        store = self.late_store_everywhere(owner, kind, {})
        await store.filled.wait()
        return store

    def late_store_everywhere(
        self, owner: Supervisor, kind: Kind[T], labels: Mapping[str, str]
    ) -> LateStore[T]:
        cache = Cache(self._client.everywhere(), kind, labels, self._clock, self._watch_s)
        self._watch(owner, cache, f"{kind.plural}/everywhere")
        return cache

    def within(self, namespace: str) -> Kube:
        return self._client.within(namespace)

    def late_store_in(self, owner: Supervisor, kind: Kind[T], namespace: str) -> LateStore[T]:
        cache = Cache(self._client.within(namespace), kind, {}, self._clock, self._watch_s)
        self._watch(owner, cache, f"{kind.plural}/in/{namespace}")
        return cache

    def _watch(self, owner: Supervisor, cache: Cache[T], name: str) -> None:
        async def watch() -> None:
            self._watch_age.labels(name).set_function(cache.silence_s)
            try:
                await cache.run()
            finally:
                self._watch_age.remove(name)

        owner.start(f"watch {name}", watch)

    def events(self, owner: Supervisor, instance: str) -> Events:
        sender = EventSender(self.everywhere, instance, self._clock, self._events_told)
        owner.start("events", sender.run)
        return sender

    def election(self, lease: str, identity: str) -> Election:
        timing = LeaseTiming()
        return Election(
            KubeLease(self._client.apart(), lease, timing.duration_s, self._clock),
            identity,
            self._clock,
            timing,
        )


@contextlib.asynccontextmanager
async def connect(
    clock: Clock,
    context: str | None = None,
    namespace: str | None = None,
    watch_s: int = 30,
    connect_s: float = 10,
) -> AsyncIterator[KubeModule]:
    """Connect as kubectl would, or with the pod's service account. A watch is renewed every `watch_s`."""
    found = find_cluster(context)
    async with await open_connection(found, connect_s) as http:
        yield KubeModule(
            Client(http, namespace or found.basics.namespace, Lanes()), clock, Metrics(), watch_s
        )
