"""This module keeps the agent's table of tunnels, and the objects that carry it.

A ConfigMap lets a new router pod open the tunnels while the agent is away. A Service stands in for each
engine in another cluster that an engine here may have to follow.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from underway.api import names
from underway.clusters.link.messages import Peer, SetPassages
from underway.core import Refused, Unavailable, WorkQueue, join_address
from underway.core.kube import CONFIG_MAP, Forbidden, Kube, Manifest, Service, Store
from underway.router.impl.calls import TUNNELS_KEY
from underway.router.impl.table import ROUTER_LABELS
from underway.router.tunnels import EXIT_HOST, EXIT_PORTS, Exit, Tunnels

DETOUR_LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "detour"}

_PREFIX = "underway-to-"


class TunnelTable:
    def __init__(self, kube: Kube, services: Store[Service], post: Callable[[Tunnels], None]) -> None:
        self._kube = kube
        self._services = services
        self._post = post
        self._wanted = self.in_force = Tunnels()
        self._told: dict[str, SetPassages] = {}
        self._repairs = WorkQueue("topology-agent", self._provide_detour, workers=1)
        self._saves = WorkQueue("topology-agent", self._save, workers=1)
        self._saving = asyncio.Lock()

    async def load(self) -> None:
        saved = await self._kube.get(CONFIG_MAP, names.TUNNELS)
        try:
            text = saved.data.get(TUNNELS_KEY, "{}") if saved else "{}"
            self._wanted = self.in_force = msgspec.json.decode(text, type=Tunnels)
        except msgspec.DecodeError as error:
            logging.getLogger("topology-agent").warning("ignoring ConfigMap %s: %s", names.TUNNELS, error)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._repairs.run(self._services.changes()))
            tasks.create_task(self._saves.run())

    def exit_address(self, engine: str) -> str:
        """Return where a router reaches the remote engine, which is at the gateway in its own pod."""
        if (found := self.in_force.exits.get(engine)) is None:
            raise Unavailable(f"there is no tunnel to {engine} yet")
        return join_address(EXIT_HOST, found.port)

    def detours(self, subdomain: str) -> dict[str, str]:
        """Read the detours from the Services themselves, so that a new agent's first report has them."""
        if not self._wanted.exits:
            return {}
        engines = (names.engine_name(subdomain, ordinal) for ordinal in range(1, names.MAX_ORDINAL + 1))
        return {
            engine: join_address(service.spec.cluster_ip, service.spec.ports[0].port)
            for engine in engines
            if (service := self._services.get(_PREFIX + engine))
        }

    def set_peers(self, peers: Mapping[str, Peer]) -> None:
        """Set the peers, but keep a known address where the masters have none, as for a silent cluster."""
        known = self._wanted.peers
        merged = {
            name: known[name]
            if peer.address is None and name in known and known[name].enrolment == peer.enrolment
            else peer
            for name, peer in peers.items()
        }
        self._want(replace(self._wanted, peers=merged))

    async def set_tunnels(self, told: SetPassages) -> None:
        before = self._wanted
        exits = {engine: each for engine, each in before.exits.items() if not _of(told.subdomain, engine)}
        entries = {engine: each for engine, each in before.entries.items() if not _of(told.subdomain, engine)}
        taken = {each.port for each in before.exits.values()}
        free = (port for port in EXIT_PORTS if port not in taken)
        for engine, cluster in told.remote.items():
            if (port := before.exits[engine].port if engine in before.exits else next(free, None)) is None:
                raise Refused(f"the gateway already leads to {len(EXIT_PORTS)} engines")
            exits[engine] = Exit(cluster, port)
        entries |= {engine: address for engine, address in told.local.items() if address}
        tls_entries = frozenset(
            each
            for each in entries
            if (told.tls if _of(told.subdomain, each) else each in before.tls_entries)
        )
        self._told[told.subdomain] = told
        self._want(replace(before, exits=exits, entries=entries, tls_entries=tls_entries))
        for engine in {*told.remote, *(each for each in before.exits if _of(told.subdomain, each))}:
            await self._provide_detour(_PREFIX + engine)

    async def drop(self, subdomain: str) -> None:
        await self.set_tunnels(SetPassages(subdomain, 0, {}, {}))
        del self._told[subdomain]

    async def clear(self) -> None:
        self._told.clear()
        self._want(Tunnels(self._wanted.version))
        await self._save(names.TUNNELS)
        for service in self._services.all():
            await self._services.delete(service)

    def _want(self, tunnels: Tunnels) -> None:
        if tunnels != self._wanted:
            # The version follows the clock too, or an emptied ConfigMap would leave the routers ahead of it.
            self._wanted = replace(tunnels, version=max(tunnels.version + 1, time.time_ns() // 1_000_000))
            self._saves.add(names.TUNNELS)

    async def _save(self, name: str) -> None:
        """Save the tunnels and only then tell the routers, so no later agent starts from an older version."""
        async with self._saving:
            if (tunnels := self._wanted) != self.in_force:
                data = {TUNNELS_KEY: msgspec.json.encode(tunnels).decode()}
                await self._kube.apply(CONFIG_MAP, {"metadata": {"name": name}, "data": data})
                self.in_force = tunnels
                self._post(tunnels)

    async def _provide_detour(self, name: str) -> None:
        """Create or delete a detour's Service as the masters have said. Until they do, leave it as it is."""
        engine = name.removeprefix(_PREFIX)
        if (told := self._told.get(names.subdomain_of(engine))) is None:
            return
        tunnel_exit = self._wanted.exits.get(engine) if told.local else None
        present = self._services.get(name)
        if present and (tunnel_exit is None or present.spec.ports[0].target_port != tunnel_exit.port):
            await self._services.delete(present)
        elif present and tunnel_exit and len(present.spec.ports) < len(ports := _ports(told, tunnel_exit)):
            await self._widen(name, ports)
        if tunnel_exit and self._services.get(name) is None:
            await self._services.create(_detour(name, told, tunnel_exit))

    async def _widen(self, name: str, ports: list[Manifest]) -> None:
        """Give a detour its further port. An engine may be following through it, so it must keep its IP."""
        try:
            await self._services.patch(name, {"spec": {"ports": ports}})
        except Forbidden as error:
            # An upgrade runs this agent with the last release's rights at first. Its successor is told again.
            logging.getLogger("topology-agent").warning("%s has no port for TLS yet: %s", name, error)


def _of(subdomain: str, engine: str) -> bool:
    return names.subdomain_of(engine) == subdomain


def _detour(name: str, told: SetPassages, tunnel_exit: Exit) -> Manifest:
    return {
        "metadata": {"name": name, "labels": DETOUR_LABELS | {names.SUBDOMAIN_LABEL: told.subdomain}},
        "spec": {"selector": ROUTER_LABELS, "ports": _ports(told, tunnel_exit)},
    }


def _ports(told: SetPassages, tunnel_exit: Exit) -> list[Manifest]:
    """Return a detour's ports. Like an engine's own Service, it takes TLS one port above the plain one."""
    ports = {"engine": told.port} | ({"tls": told.port + 1} if told.tls else {})
    return [{"name": name, "port": port, "targetPort": tunnel_exit.port} for name, port in ports.items()]
