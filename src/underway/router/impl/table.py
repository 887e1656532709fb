"""This module keeps the agent's table of routes, with a Service for each route and a ConfigMap for all.

The ConfigMap lets a new router pod serve while the agent is away. It is written after the routers
have been told, since safety never depends on a route.
"""

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable, Mapping

import msgspec

from underway.api import GROUP, ServiceSettings, names
from underway.clusters.link.messages import SetPool, SetReaders, SetRoute, SetRouterKey, SetServices
from underway.core import Pace, Refused, Unavailable, WorkQueue
from underway.core.kube import CONFIG_MAP, SECRET, Kube, Manifest, Service, Store
from underway.router.impl.calls import KEYS_KEY, ROUTES_KEY, Follow, FollowOnly, PodCall
from underway.router.impl.exposure import exposure_change
from underway.router.route import Route, with_key

SERVICE_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "route"}
ROUTER_LABELS = {names.COMPONENT_LABEL: "router"}

_IDENTITY_ANNOTATION = f"{GROUP}/identity"
_PORTS = range(10000, 20000)
_MOVE_S = 0.25
_FOREWARN_S = 0.45
"""A relay takes its time over this. If it counted as late for that, its hold would not be waited for."""
_LISTEN_S = 3.0
_CHECK_KEYS_S = 30.0
"""Someone may have deleted or emptied their Secret, which a new router needs while the agent is away."""
_SAVE_DELAY = Pace(shortest_s=0.25, longest_s=5.0, items_per_s=200)


class _Entry(Route, frozen=True, kw_only=True):
    service_port: int


class RouteTable:
    def __init__(
        self, kube: Kube, services: Store[Service], tell: Callable[[PodCall, float], Awaitable[None]]
    ) -> None:
        self._kube = kube
        self._services = services
        self._tell = tell
        self._entries: dict[str, _Entry] = {}
        self._keys: dict[str, str] = {}
        self._settings: dict[str, ServiceSettings] = {}
        """The masters have given these settings to this leader, by the Service's name."""
        self._repairs = WorkQueue("topology-agent", self._repair, workers=1)
        self._saves = WorkQueue("topology-agent", self._save_soon, workers=1)
        self._saving = asyncio.Lock()

    def routes(self) -> list[Route]:
        return [with_key(each, self._keys) for each in self._entries.values()]

    def route(self, service: str) -> Route | None:
        return self._entries.get(service)

    async def load(self) -> None:
        """Load the table from the ConfigMap and the Services.

        A route that is known only from its Service gets revision 0, so the routers keep what they have.
        """
        for service in self._services.all():
            identity = service.metadata.annotations.get(_IDENTITY_ANNOTATION, "")
            port = service.spec.ports[0]
            # A Service that someone has edited to name its port must not keep the other routes from loading.
            if isinstance(port.target_port, int):
                self._entries[service.name] = _Entry(
                    service.name, port.target_port, identity, 0, None, service_port=port.port
                )
        self._entries |= await _saved(self._kube)
        self._keys = await _saved_keys(self._kube)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._repairs.run(self._services.changes()))
            tasks.create_task(self._saves.run())
            while True:
                await asyncio.sleep(_CHECK_KEYS_S)
                self._saves.add(names.ROUTER_KEYS)

    async def set_route(self, call: SetRoute, tls_addresses: Mapping[str, str]) -> None:
        subdomain, address = call.subdomain, call.address
        known = self._entries.get(subdomain)
        port, tls = (known.port, known.tls) if known else (self._free_port(), "")
        entry = _Entry(
            subdomain,
            port,
            call.identity,
            call.revision,
            address,
            tls if call.tls is None else call.tls,
            offer=call.offer,
            tls_addresses=tuple(tls_addresses.items()),
            barrier=bool(known and known.barrier) if call.barrier is None else call.barrier,
            successor=call.successor.address if call.successor else None,
            inherits=call.inherits,
            passage=call.passage or (known.passage if known else ""),
            pool_port=known.pool_port if known else 0,
            pool_size=known.pool_size if known else 0,
            service_port=call.service_port,
        )
        if call.draining and known:
            entry = msgspec.structs.replace(entry, draining=known.address or known.draining)
        await self._follow(entry)
        readers = self._entries.get(names.read_service(subdomain))
        if readers and readers.identity != call.identity:
            # A new record counts its revisions afresh, and may later adopt the old one's data set.
            await self._follow(msgspec.structs.replace(readers, identity=call.identity, revision=0))
        readers = self._entries.get(names.read_service(subdomain))
        # In a hold, readers would dial the gateways anew while writers wait.
        passage = entry.passage if address or not readers else readers.passage
        if readers and (readers.barrier, readers.passage) != (entry.barrier, passage):
            await self._follow(msgspec.structs.replace(readers, barrier=entry.barrier, passage=passage))

    async def set_key(self, call: SetRouterKey) -> None:
        if self._keys.get(call.subdomain) == call.key:
            return
        self._keys[call.subdomain] = call.key
        self._saves.add(names.ROUTER_KEYS)
        for name in call.subdomain, names.read_service(call.subdomain):
            if entry := self._entries.get(name):
                await self._tell(Follow(with_key(entry, self._keys)), _MOVE_S)

    async def set_pool(self, call: SetPool) -> None:
        if (known := self._entries.get(call.subdomain)) is None:
            raise Unavailable(f"{call.subdomain} has no route yet")
        if known.pool_size != call.size:
            port = call.size and (known.pool_port or self._free_port())
            await self._follow(msgspec.structs.replace(known, pool_port=port, pool_size=call.size))

    async def set_readers(self, call: SetReaders, tls_addresses: Mapping[str, str]) -> None:
        name, (first, *others) = names.read_service(call.subdomain), call.addresses
        port = known.port if (known := self._entries.get(name)) else self._free_port()
        await self._follow(
            _Entry(
                name,
                port,
                call.identity,
                call.revision,
                first,
                call.tls,
                tuple(others),
                offer=call.offer,
                tls_addresses=tuple(tls_addresses.items()),
                barrier=bool((own := self._entries.get(call.subdomain)) and own.barrier),
                passage=own.passage if own else "",
                service_port=call.service_port,
            )
        )

    async def set_services(self, call: SetServices) -> None:
        given = {call.subdomain: call.service, names.read_service(call.subdomain): call.read_service}
        for name, settings in given.items():
            self._settings[name] = settings or ServiceSettings()
            if settings and self._services.get(name) is None:
                raise Unavailable(f"the Service {name} does not exist yet")
            await self._expose(name)

    async def read_from_active(self, subdomain: str) -> None:
        if (own := self._entries.get(subdomain)) and own.address:
            call = SetReaders(
                subdomain,
                own.identity,
                own.revision,
                own.service_port,
                own.tls,
                (own.address,),
                offer=own.offer,
            )
            await self.set_readers(call, dict(own.tls_addresses))

    async def _follow(self, entry: _Entry) -> None:
        subdomain = entry.subdomain
        known = self._entries.get(subdomain)
        if known and known.outdates(entry):
            raise Refused(f"the route of {subdomain} is at revision {known.revision}, so the call is late")
        self._entries[subdomain] = entry
        self._saves.add(names.ROUTES)
        patience_s = _FOREWARN_S if entry.address and entry.successor else _MOVE_S
        await self._tell(Follow(with_key(entry, self._keys)), patience_s if known else _LISTEN_S)
        # A Service that is in the way must show in status, but may not hold up a teardown.
        if entry.address:
            await self._provide_service(subdomain)
        elif not known:
            self._repairs.add(subdomain)

    async def drop_route(self, subdomain: str) -> None:
        self._entries.pop(subdomain, None)
        self._settings.pop(subdomain, None)
        if self._keys.pop(subdomain, None):
            self._saves.add(names.ROUTER_KEYS)
        await self._save()
        if service := self._services.get(subdomain):
            await self._services.delete(service)
        await self._tell(FollowOnly(self.routes()), _MOVE_S)

    def _free_port(self) -> int:
        taken = {port for entry in self._entries.values() for port in (entry.port, entry.pool_port)}
        return next(port for port in _PORTS if port not in taken)

    async def _provide_service(self, subdomain: str) -> None:
        if (entry := self._entries.get(subdomain)) and self._services.get(subdomain) is None:
            # A route must not fail for the user's settings, which `set_services` applies and reports on.
            await self._services.create(_service(entry))

    async def _repair(self, name: str) -> None:
        await self._provide_service(name)
        await self._expose(name)

    async def _expose(self, name: str) -> None:
        present, wanted = self._services.get(name), self._settings.get(name)
        if present and wanted and (change := exposure_change(present, wanted)):
            await self._services.patch(name, change)

    async def _save_soon(self, name: str) -> None:
        await asyncio.sleep(_SAVE_DELAY.interval_s(len(self._entries)))
        if name == names.ROUTES:
            await self._save()
        elif await _saved_keys(self._kube) != self._keys:
            data = {KEYS_KEY: base64.b64encode(msgspec.json.encode(self._keys)).decode()}
            await self._kube.apply(SECRET, {"metadata": {"name": name}, "data": data})

    async def _save(self) -> None:
        async with self._saving:
            data = {ROUTES_KEY: msgspec.json.encode(list(self._entries.values())).decode()}
            await self._kube.apply(CONFIG_MAP, {"metadata": {"name": names.ROUTES}, "data": data})


async def requires_tls(kube: Kube, subdomain: str) -> bool:
    entry = (await _saved(kube)).get(subdomain)
    return entry is not None and bool(entry.tls)


async def saved_actives(kube: Kube) -> set[str]:
    """Return the addresses that this cluster's routers were last told to send writes to."""
    entries = (await _saved(kube)).values()
    return {
        each.address for each in entries if each.address and not each.subdomain.endswith(names.READ_SUFFIX)
    }


async def _saved(kube: Kube) -> dict[str, _Entry]:
    saved = await kube.get(CONFIG_MAP, names.ROUTES)
    try:
        entries = msgspec.json.decode(saved.data.get(ROUTES_KEY, "[]") if saved else "[]", type=list[_Entry])
    except msgspec.DecodeError as error:
        logging.getLogger("topology-agent").warning("ignoring ConfigMap %s: %s", names.ROUTES, error)
        return {}
    return {entry.subdomain: entry for entry in entries}


async def _saved_keys(kube: Kube) -> dict[str, str]:
    """The masters tell each new agent the keys, so those that cannot be read are not missed for long."""
    saved = await kube.get(SECRET, names.ROUTER_KEYS)
    try:
        return msgspec.json.decode(saved.data.get(KEYS_KEY, b"{}") if saved else b"{}", type=dict[str, str])
    except msgspec.DecodeError:
        return {}


def _service(entry: _Entry) -> Manifest:
    return {
        "metadata": {
            "name": entry.subdomain,
            "labels": SERVICE_LABELS
            | {names.SUBDOMAIN_LABEL: entry.subdomain.removesuffix(names.READ_SUFFIX)},
            "annotations": {_IDENTITY_ANNOTATION: entry.identity},
        },
        "spec": {
            "selector": ROUTER_LABELS,
            "ports": [{"name": "engine", "port": entry.service_port, "targetPort": entry.port}],
        },
    }
