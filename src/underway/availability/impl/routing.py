"""This module sends one sub-domain's route to every cluster. A slow or failing cluster holds up no other."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from underway.availability.barrier import handed_over
from underway.availability.snapshot import Departure, Routed, Snapshot
from underway.clusters.link import Agents
from underway.clusters.link.messages import SetRoute, Successor
from underway.core import Backoff, Refused, Unavailable

_PATIENCE_S, _FOREWARN_S = 0.3, 0.5
"""These are a little more time than an agent gives its routers."""


@dataclass
class _Delivery:
    connection: int
    tried: asyncio.Future[None] = field(default_factory=asyncio.Future)
    task: asyncio.Task[None] | None = None
    problem: str | None = None


class Routing:
    def __init__(self, agents: Agents) -> None:
        self._agents = agents
        self._route: SetRoute | None = None
        self._active = ""
        self.passage = ""
        """Clients were last let through with this passage."""
        self._deliveries: dict[str, _Delivery] = {}

    def routed(
        self, tls: str, certified: Mapping[str, bool], barrier: bool, departure: Departure | None = None
    ) -> str | Routed:
        """Return the route that every connected cluster was given.

        A new connection makes it unknown, since that agent may not have heard the last route. So does an
        active that has gained or lost its certificate, as `certified` tells, since it keeps its address.
        """
        connections = self._agents.connections()
        told = {cluster: each.connection for cluster, each in self._deliveries.items()}
        all_told = connections and connections.items() <= told.items()
        if self._route is None or self._route.tls != tls or not all_told:
            return Routed.UNKNOWN
        if self._route.address is None:
            return Routed.HELD
        if self._route.barrier != barrier or (departure and not departure.routed):
            return Routed.UNKNOWN
        encrypted = self._route.encrypted
        return self._route.address if certified.get(self._active, encrypted) == encrypted else Routed.UNKNOWN

    def problem(self) -> str | None:
        here = self._agents.connections()
        failing = ((cluster, each.problem) for cluster, each in self._deliveries.items() if cluster in here)
        return next((f"the routers of {cluster}: {problem}" for cluster, problem in failing if problem), None)

    async def send(self, route: SetRoute, snapshot: Snapshot, patience_s: float = _PATIENCE_S) -> None:
        """Send the route to every cluster.

        Only the active's own cluster is waited for in full, and only its failure is raised.
        """
        record, connections = snapshot.record, self._agents.connections()
        active = record.active.engine
        route = replace(
            route,
            encrypted=route.address is not None and snapshot.tls.get(active, False),
            barrier=record.barrier != "off",
            inherits=handed_over(record),
            passage=snapshot.departure.passage if snapshot.departure else "",
        )
        home = snapshot.record.cluster_of(active)
        essential = (
            home if home in connections and (active in snapshot.engines or len(connections) == 1) else None
        )
        late = {cluster for cluster, each in self._deliveries.items() if not each.tried.done()}
        self.stop()
        for cluster, connection in connections.items():
            delivery = self._deliveries[cluster] = _Delivery(connection)
            if cluster != essential:
                there = route if cluster == home else replace(route, remote=active)
                there = _with_successor(there, snapshot, cluster)
                delivery.task = asyncio.create_task(self._deliver(cluster, there, delivery))
        prompt = [
            each.tried for cluster, each in self._deliveries.items() if each.task and cluster not in late
        ]
        if essential:
            tried = self._deliveries[essential].tried
            try:
                await self._agents.call(essential, _with_successor(route, snapshot, essential))
            finally:
                # Otherwise the next route would take that cluster for a late one, and not wait for it.
                tried.set_result(None)
        if prompt:
            await asyncio.wait(prompt, timeout=patience_s)
        self._route, self._active = route, active
        if route.address:
            self.passage = route.passage

    async def forewarn(self, snapshot: Snapshot) -> bool:
        """Name the successor to the routers before a switchover's hold. Return whether that was due."""
        route = self._route
        if not (
            snapshot.record.phase == "Switching" and route and route.barrier and snapshot.routed_to_active
        ):
            return False
        await self.send(route, snapshot, _FOREWARN_S)
        # Should the switchover be given up now, the plain route is sent again.
        self._route = None
        return True

    def stop(self) -> None:
        self._route = None
        while self._deliveries:
            if task := self._deliveries.popitem()[1].task:
                task.cancel()

    async def _deliver(self, cluster: str, route: SetRoute, delivery: _Delivery) -> None:
        backoff = Backoff(first_s=0.05, cap_s=2)
        while self._agents.connections().get(cluster) == delivery.connection:
            try:
                await self._agents.call(cluster, route)
                delivery.problem = None
                return
            except (Unavailable, Refused) as error:
                delivery.problem = str(error)
            finally:
                if not delivery.tried.done():
                    delivery.tried.set_result(None)
            await asyncio.sleep(backoff.next_s())


def _with_successor(route: SetRoute, snapshot: Snapshot, cluster: str) -> SetRoute:
    """Name the engine that a hold is likely to end with, where the routers then wait for each other."""
    record = snapshot.record
    moving = record.phase in ("Switching", "FailingOver")
    staying = record.barrier == "sealing" or snapshot.departure is not None
    process = record.partner if moving else record.active if staying else None
    to_active = route.address == snapshot.addresses.get(record.active.engine)
    due = route.barrier and (route.address is None or (record.phase == "Switching" and to_active))
    if not (due and process and (address := snapshot.addresses.get(process.engine))):
        return route
    remote = None if record.cluster_of(process.engine) == cluster else process.engine
    return replace(route, successor=Successor(address, remote, snapshot.tls.get(process.engine, False)))
