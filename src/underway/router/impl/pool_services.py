"""This module keeps the Service of each sub-domain's pool."""

from collections.abc import Callable

from underway.api import GROUP, ServiceSettings, names
from underway.core import Refused, Unavailable, WorkQueue
from underway.core.kube import SERVICE, Conflict, Manifest, Service, Store
from underway.router.impl.exposure import exposure_change
from underway.router.route import Route

POOL_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "pool"}

_LONGEST_AFFINITY_S = 86_400


class PoolServices:
    def __init__(
        self, pools: Store[Service], plain: Store[Service], route_of: Callable[[str], Route | None]
    ) -> None:
        self._pools = pools
        self._plain = plain
        self._route_of = route_of
        self._settings: dict[str, ServiceSettings] = {}
        """The masters have given these settings to this leader, by the sub-domain's name."""
        self._repairs = WorkQueue("topology-agent", self._provide, workers=1)

    async def run(self) -> None:
        await self._repairs.run(self._pools.changes())

    async def set(self, subdomain: str, settings: ServiceSettings | None) -> None:
        self._settings[subdomain] = settings or ServiceSettings()
        await self._provide(names.pool_service(subdomain))

    async def drop(self, subdomain: str) -> None:
        if present := self._pools.get(names.pool_service(subdomain)):
            await self._pools.delete(present)
        self._settings.pop(subdomain, None)

    async def _provide(self, name: str) -> None:
        """Make the Service as the masters have said. Until they do, leave it as it is."""
        subdomain = name.removesuffix(names.POOL_SUFFIX)
        if (settings := self._settings.get(subdomain)) is None:
            return
        route, present = self._route_of(subdomain), self._pools.get(name)
        if present and not (route and present.spec.ports[0].target_port == route.pool_port):
            await self._pools.delete(present)
            present = None
        if not (route and route.pool_port):
            return
        if (plain := self._plain.get(subdomain)) is None:
            raise Unavailable(f"the Service {subdomain} does not exist yet")
        try:
            present = present or await self._pools.create(_service(route, plain))
        except Conflict:
            raise Refused(f"its pool needs the name {name}, which another Service has") from None
        if change := exposure_change(present, settings):
            await self._pools.patch(name, change)


def _service(route: Route, plain: Service) -> Manifest:
    return {
        "metadata": {
            "name": names.pool_service(route.subdomain),
            "labels": POOL_LABELS | {names.SUBDOMAIN_LABEL: route.subdomain},
            # After a rollback, no agent would know to remove it.
            "ownerReferences": [SERVICE.reference(plain)],
        },
        "spec": {
            # A router of 0.2.0 lacks this label, and would refuse the clients.
            "selector": {names.COMPONENT_LABEL: "router", f"{GROUP}/pools": "true"},
            "ports": [{"name": "pool", "port": plain.spec.ports[0].port, "targetPort": route.pool_port}],
            # A request to cancel comes on a new connection, and only the same PgBouncer knows its key.
            "sessionAffinity": "ClientIP",
            "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": _LONGEST_AFFINITY_S}},
        },
    }
