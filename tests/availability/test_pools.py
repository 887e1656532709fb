"""A switchover waits for a moment in which no pool has a transaction."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.availability.builders import (
    APART,
    E1,
    E2,
    following,
    guarded,
    observation,
    record,
    snapshot,
    state,
)
from tests.virtual_time import in_virtual_time
from underway.availability import Routed, decide
from underway.availability.impl.pausing import PoolPauser
from underway.availability.snapshot import Pausing
from underway.clusters.link.messages import AgentReport, PausePool
from underway.core import LoopClock, Refused, Unavailable
from underway.drivers import Obstacle

SWITCHING = record(phase="Switching", switching_at=20, homes=APART)


def step(pausing, routed=E1, **active):
    engines = {E1: observation(state(E1, guarded(E2), **active)), E2: observation(state(E2, following(E1)))}
    found = decide(snapshot(SWITCHING, engines, routed=routed, pausing=pausing))
    return type(found.call).__name__ if hasattr(found, "call") else found.reason


@pytest.mark.parametrize(
    ("pausing", "more", "expected"),
    [
        pytest.param(None, {}, "SetRoute", id="no pool"),
        pytest.param(Pausing(), {}, "PausePool", id="the first try"),
        pytest.param(Pausing(quiet=True, tried_s=0, rested_s=0), {}, "SetRoute", id="quiet"),
        pytest.param(Pausing(tried_s=0.6, rested_s=1.9), {}, "LongTransaction", id="clients get a rest"),
        pytest.param(Pausing(tried_s=29.9, rested_s=2), {}, "PausePool", id="again"),
        pytest.param(Pausing(tried_s=30, rested_s=0), {}, "SetRoute", id="long enough"),
        pytest.param(Pausing(tried_s=3, rested_s=0, hurried=True), {}, "SetRoute", id="its pod is ending"),
        pytest.param(Pausing(), {"followed": False}, "PausePool", id="one try where it cannot write"),
        pytest.param(Pausing(tried_s=0.6, rested_s=0), {"followed": False}, "SetRoute", id="and no second"),
        pytest.param(
            Pausing(tried_s=0.6, rested_s=0), {"obstacle": Obstacle("DiskFull", "")}, "SetRoute", id="full"
        ),
        pytest.param(Pausing(), {"routed": Routed.HELD}, "Assume", id="held already"),
    ],
)
def test_the_next_step(pausing, more, expected):
    assert step(pausing, **more) == expected


class Agents:
    def __init__(self, **answers):
        self.answers, self.told = answers, []

    def connections(self):
        return dict.fromkeys(self.answers, 1)

    def about(self, cluster):
        return AgentReport(pools=self.answers[cluster] != "old")

    async def call(self, cluster, call):
        self.told.append(type(call).__name__)
        match self.answers.get(cluster):
            case "busy" | "old":
                raise Refused("no")
            case "gone":
                raise Unavailable("no")
            case "silent":
                await asyncio.Future()


@pytest.mark.parametrize(
    ("other", "quiet"), [("idle", True), ("busy", False), ("old", True), ("gone", True), ("silent", False)]
)
@in_virtual_time
async def test_a_cluster_that_may_have_a_transaction_holds_the_switchover_up(other, quiet):
    pauser = PoolPauser(Agents(hub="idle", east=other), LoopClock())
    await pauser.pause(PausePool("s1"), SWITCHING)
    pausing = pauser.pausing(SWITCHING, hurried=False)
    assert pausing.quiet == quiet
    assert pausing.tried_s < 1


@in_virtual_time
async def test_each_further_try_prepares_again_and_the_next_switchover_begins_afresh():
    pauser = PoolPauser(agents := Agents(hub="busy"), LoopClock())
    await pauser.pause(PausePool("s1"), SWITCHING)
    await asyncio.sleep(2)
    await pauser.pause(PausePool("s1"), SWITCHING)
    await asyncio.sleep(1)
    assert pauser.pausing(SWITCHING, False) == Pausing(tried_s=2, rested_s=1)
    assert pauser.pausing(SimpleNamespace(switching_at=30), False) == Pausing()
    assert agents.told == ["PausePool", "Admit", "Admit", "PausePool"]


async def test_an_engine_that_can_no_longer_be_prepared_has_the_switchover_given_up():
    pauser = PoolPauser(agents := Agents(hub="busy"), LoopClock())
    await pauser.pause(PausePool("s1"), SWITCHING)
    agents.answers = {"hub": "idle", APART[1].cluster: "gone"}
    with pytest.raises(Unavailable):
        await pauser.pause(PausePool("s1"), SWITCHING)
    engines = {E1: observation(state(E1, guarded(E2))), E2: observation(state(E2, following(E1)))}
    late = {"routed": E1, "pausing": pauser.pausing(SWITCHING, False), "phase_s": 5, "failure": "a slot"}
    assert decide(snapshot(SWITCHING, engines, **late)).message.endswith("no client was held: a slot")
