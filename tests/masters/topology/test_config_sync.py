"""What waits for a cluster to be told of its readers, and what does not."""

import asyncio

import pytest

from tests.masters.topology.situations import DOWN, E1, E2, E3, permit
from tests.masters.topology.test_readers import LAGGING, addressed
from underway.clusters.link.messages import SetReaders
from underway.core import Refused
from underway.masters.topology.impl.config_sync import ConfigSync


class East:
    """The one connected cluster, and the time."""

    def __init__(self):
        self.time, self.error = 0.0, None
        self.answering, self.done = asyncio.Event(), asyncio.Event()
        self.answering.set()
        self.config_sync = ConfigSync("s1", self, lambda: None, self, self.done.set)

    def now(self):
        return self.time

    def connections(self):
        return {"east": 1}

    def about(self, cluster):
        return None

    def members(self):
        return []

    async def call(self, cluster, call):
        await self.answering.wait()
        if self.error and isinstance(call, SetReaders):
            raise self.error


@pytest.fixture
async def east():
    east = East()
    assert await east.config_sync.give(addressed()) is None
    east.time = 60.0
    yield east
    east.config_sync.stop()


async def test_a_stop_is_held_until_the_routers_are_told(east):
    east.answering.clear()
    await east.config_sync.give(addressed(record=permit(E2, "Granted")))
    assert [east.config_sync.hold(each) is not None for each in (E1, E2, E3)] == [False, True, False]
    east.done.clear()
    east.answering.set()
    await east.done.wait()
    assert east.config_sync.hold(E2) is None


async def test_a_cluster_that_fails_holds_a_stop_only_for_seconds(east):
    east.error = Refused("no")
    await east.config_sync.give(addressed(record=permit(E2, "Granted")))
    assert east.config_sync.hold(E2)
    east.time += 3
    assert east.config_sync.hold(E2) is None


async def test_a_slow_change_of_readers_does_not_show_in_status(east):
    east.answering.clear()
    assert await east.config_sync.give(addressed(observations={E2: LAGGING})) is None


async def test_a_refusal_of_readers_does_not_hide_an_outage(east):
    east.error = Refused("the call is late")
    assert await east.config_sync.give(addressed(observations={E1: DOWN, E2: DOWN})) is None
