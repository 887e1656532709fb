"""This module wires up the connection to one cluster."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import TypeVar

import httpx2 as httpx
from lightkube.config.client_adapter import user_auth, verify_cluster
from lightkube.config.models import User
from lightkube.core.exceptions import ConfigError
from prometheus_client import Counter, Gauge

from underway.api import Kind, Object
from underway.core import Clock, Election, LeaseTiming, Refused, Supervisor
from underway.core.kube.impl.cache import Cache
from underway.core.kube.impl.client import Client
from underway.core.kube.impl.config import find_cluster
from underway.core.kube.impl.events import EventSender
from underway.core.kube.impl.leases import KubeLease
from underway.core.kube.interface import Events, Kube, LateStore, Store
from underway.core.kube.lanes import PROMPT_CALLS, UNHURRIED_CALLS, Lanes
from underway.core.metrics import Metrics

T = TypeVar("T", bound=Object)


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
        cache = Cache(self._client, kind, labels, self._clock, self._watch_s)
        self._watch(owner, cache, "/".join([kind.plural, *labels.values()]))
        return cache

    async def store_everywhere(self, owner: Supervisor, kind: Kind[T]) -> Store[T]:
        cache = Cache(self._client.everywhere(), kind, {}, self._clock, self._watch_s)
        self._watch(owner, cache, f"{kind.plural}/everywhere")
        await cache.filled.wait()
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
    config = find_cluster(context)
    user = config.user or User()
    try:
        verify, auth = verify_cluster(config.cluster, user, config.abs_file), user_auth(user)
        server = _url(config.cluster.server)
    except (ConfigError, OSError, ValueError, httpx.InvalidURL) as error:
        way_out = "mend the kubeconfig, or give another --context"
        raise Refused(f"cannot use context {config.context_name}: {error}; {way_out}") from error
    kept = PROMPT_CALLS + UNHURRIED_CALLS + 1  # and the Lease's
    limits = httpx.Limits(max_connections=100, max_keepalive_connections=kept, keepalive_expiry=60)
    async with httpx.AsyncClient(
        base_url=server,
        verify=verify,
        auth=auth,
        limits=limits,
        timeout=httpx.Timeout(10, read=None, connect=connect_s),
    ) as http:
        yield KubeModule(Client(http, namespace or config.namespace, Lanes()), clock, Metrics(), watch_s)


def _url(server: str) -> httpx.URL:
    url = httpx.URL(server)
    if not 0 <= (url.port or 0) < 2**16:
        raise httpx.InvalidURL(f"there is no port {url.port}")
    return url
