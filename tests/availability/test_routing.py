"""Taking a route to every cluster."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.availability.builders import (
    ADDRESSES,
    APART,
    E1,
    E2,
    guarded,
    observation,
    process,
    record,
    snapshot,
    state,
)
from underway.availability import Routed
from underway.availability.impl.routing import Routing
from underway.clusters.link.messages import SetRoute


class Agents:
    def __init__(self):
        self.told, self.successors = [], []

    def connections(self):
        return {home.cluster: 1 for home in APART[:2]}

    async def call(self, cluster, route):
        for _ in range(5 if cluster == APART[0].cluster else 1):
            await asyncio.sleep(0)
        self.told.append((cluster, route.address))
        self.successors.append(route.successor and route.successor.address)


async def test_the_old_actives_cluster_is_waited_for_when_clients_are_let_go():
    agents, engines = Agents(), {each: observation(state(each, guarded())) for each in (E1, E2)}
    routing = Routing(agents)
    for active, address in (E1, None), (E2, E2):
        now = snapshot(record(homes=APART, active=process(active)), engines)
        await routing.send(SetRoute("s1", "ours", 20, 6379, address), now)
    assert (APART[0].cluster, E2) in agents.told
    routing.stop()


async def test_a_route_is_due_again_when_the_active_gains_or_loses_its_certificate():
    routing, engines = Routing(Agents()), {E1: observation(state(E1, guarded()))}
    for tls in False, True:
        now = snapshot(record(homes=APART), engines, tls={E1: tls})
        await routing.send(SetRoute("s1", "ours", 20, 6379, E1, tls=""), now)
        assert routing.routed("", {E1: tls, E2: not tls}, False) == routing.routed("", {}, False) == E1
        assert routing.routed("", {E1: not tls}, False) == routing.routed("", {}, True) == Routed.UNKNOWN
    routing.stop()


@pytest.mark.parametrize(("barrier", "due"), [("sealed", True), ("off", False)])
async def test_relays_hear_of_the_successor_once_before_a_switchovers_hold(barrier, due):
    agents, engines = Agents(), {each: observation(state(each, guarded())) for each in (E1, E2)}
    routing, serving = Routing(agents), record(homes=APART, barrier=barrier)
    address = ADDRESSES[E1]
    await routing.send(SetRoute("s1", "ours", 20, 6379, address), snapshot(serving, engines))
    assert not await routing.forewarn(snapshot(serving, engines))
    switching = snapshot(replace(serving, phase="Switching"), engines, routed=address)
    assert [await routing.forewarn(switching) for _ in range(2)] == [due, False]
    assert {routed for _, routed in agents.told} == {address}
    assert agents.successors == [None, None, *[ADDRESSES[E2]] * 2 * due]
    routing.stop()
