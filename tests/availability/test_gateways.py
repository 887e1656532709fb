"""Replication and sessions are moved off a gateway that is leaving."""

import pytest
from msgspec.structs import replace

from tests.availability.builders import (
    APART,
    E1,
    E2,
    following,
    guarded,
    heard,
    observation,
    record,
    snapshot,
    state,
)
from underway.availability import Routed, decide
from underway.availability.impl.departures import Departures
from underway.availability.snapshot import Departure
from underway.clusters.link import Heard, RoutersReport
from underway.clusters.link.messages import AgentReport, Redial, SetRoute
from underway.core import Refused

DUE, MOVED, DONE = (
    Departure("r1", (E1, E2), False),
    Departure("r1", (E1,), False),
    Departure("r1", (E1,), True),
)


def step(departure, routed=Routed.UNKNOWN, homes=APART, linked=True, barrier="off", **changes):
    engines = {
        E1: observation(state(E1, guarded(E2), knows_routers=True)),
        E2: observation(state(E2, following(E1), linked=linked, knows_routers=True)),
    }
    now = record(homes=homes, barrier=barrier)
    match found := decide(
        snapshot(now, engines, departure=departure, routed=routed, barrier=barrier, **changes)
    ):
        case None:
            return None
        case _ if isinstance(found.call, SetRoute):
            return "release" if found.call.address else "hold" if found.call.draining else "close"
    return found.call


@pytest.mark.parametrize(
    ("departure", "more", "expected"),
    [
        pytest.param(None, {"routed": E1}, None, id="no gateway leaves"),
        pytest.param(DUE, {}, "hold", id="a guard would refuse writes"),
        pytest.param(DUE, {"routed": Routed.HELD}, Redial(E2), id="held"),
        pytest.param(DUE, {"self_fence_s": 0}, Redial(E2), id="commits only wait"),
        pytest.param(MOVED, {"routed": Routed.HELD}, "release", id="moved"),
        pytest.param(DONE, {"routed": E1}, None, id="done"),
        pytest.param(DUE, {"linked": False}, "release", id="a copy that is under way is left alone"),
        pytest.param(DUE, {"homes": ()}, "release", id="replication within a cluster"),
        pytest.param(DUE, {"homes": (), "barrier": "on"}, "hold", id="but other clusters' relays"),
        pytest.param(DONE, {"routed": E1, "barrier": "on"}, None, id="only once"),
    ],
)
def test_the_next_step(departure, more, expected):
    assert step(departure, **more) == expected


class Agents:
    leaving = ()

    def members(self):
        return ["east"]

    def about(self, cluster):
        return AgentReport(routers=RoutersReport(leaving=self.leaving if cluster == APART[1].cluster else ()))

    async def call(self, cluster, call):
        raise Refused("it cannot")


async def test_an_engine_is_told_once_for_each_gateway_even_if_that_fails():
    def present(*leaving):
        agents.leaving = leaving
        return departures.present(now, engines, "r2")

    agents, now = Agents(), record(homes=APART[:2])
    departures = Departures(agents)
    engines = {
        name: Heard(report=replace(heard(name, None, 0).report, current_agent=name == E2), cluster="", at=0)
        for name in (E1, E2)
    }
    assert present() is None
    assert present("r2") == Departure("r2", (E2,), True)
    await departures.redial(Redial(E2), now)
    assert present("r2") == Departure("r2", (), True)
    assert present("r1", "r2") == Departure("r1", (E2,), False)
    await departures.redial(Redial(E2), now)
    assert present("r1") == Departure("r1", (), False)
