import asyncio
import contextlib
import random

import pytest

from tests.core.tasks import background, cancel, forever
from tests.virtual_time import in_virtual_time, now
from underway.core import Handle, LoopClock, Refused, Unavailable
from underway.core.leadership import Election, Holder, LeaseTiming, NotLeader

TIMING = LeaseTiming()


class Lease:
    def __init__(self):
        self.holder = None
        self.leading = []
        self.terms = []

    def swap(self, identity, over):
        if over != self.holder:
            raise Refused("the Lease has changed")
        self.holder = Holder(identity, str(int(over.version) + 1 if over else 1))
        return self.holder


class Replica:
    """Its `fault` is that of its own way to the Lease."""

    def __init__(self, lease, name, delay=lambda: 0.01):
        self.fault = None
        self.handle = Handle()
        self.election = Election(self, name, LoopClock(), TIMING)
        self._lease, self._name, self._delay = lease, name, delay

    async def run(self):
        await self.election.run(self._term)

    async def read(self):
        return await self._call(lambda: self._lease.holder)

    async def write(self, identity, over):
        return await self._call(lambda: self._lease.swap(identity, over), writes=True)

    async def _call(self, act, writes=False):
        if self.fault == "silence":
            await forever()
        if self.fault == "error":
            raise Unavailable("no route")
        # What has been sent arrives, even if its sender has given up.
        arrival = asyncio.create_task(self._arrive(act))
        arrival.add_done_callback(lambda task: task.cancelled() or task.exception())
        result = await asyncio.shield(arrival)
        await asyncio.sleep(self._delay())
        if writes and self.fault == "lost answers":
            raise Unavailable("no answer")
        return result

    async def _arrive(self, act):
        await asyncio.sleep(self._delay())
        return act()

    async def _term(self):
        self._lease.leading.append(self._name)
        self._lease.terms.append(tuple(self._lease.leading))
        try:
            with self.handle.bind([]):
                await forever()
        finally:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0.5)
            self._lease.leading.remove(self._name)


@in_virtual_time
async def test_a_leader_that_misses_a_renewal_is_not_punctual_long_before_its_lease_ends():
    lease = Lease()
    leader, follower = Replica(lease, "a"), Replica(lease, "b")
    async with background(leader.run()):
        await asyncio.sleep(0.3)
        async with background(follower.run()):
            for _ in range(100):
                await asyncio.sleep(0.1)
                assert leader.election.punctual_leader() == follower.election.punctual_leader() == "a"
            leader.fault = "silence"
            await asyncio.sleep(TIMING.overdue_s + TIMING.renew_s)
            assert (follower.election.leader(), follower.election.punctual_leader()) == ("a", None)


@pytest.mark.parametrize("seed", range(25))
@in_virtual_time
async def test_two_terms_never_overlap_and_one_follows_the_last_fault(seed):
    chance, lease, slow = random.Random(seed), Lease(), 0.1

    def delay():
        return chance.uniform(0, 8 if chance.random() < slow else 0.05)

    replicas = [Replica(lease, name, delay) for name in "abc"]
    tasks = {each: asyncio.create_task(each.run()) for each in replicas}
    for replica in chance.choices(replicas, k=60):
        replica.fault = chance.choice([None, None, None, "silence", "error", "lost answers"])
        if chance.random() < 0.1:
            await cancel(tasks[replica])
            tasks[replica] = asyncio.create_task(replica.run())
        await asyncio.sleep(chance.uniform(0, 8))
    slow = 0
    for replica in replicas:
        replica.fault = None
    await asyncio.sleep(30)

    assert {len(term) for term in lease.terms} == {1}
    assert len(set(lease.terms)) > 1
    assert [each.election.leader() for each in replicas] == lease.leading * 3
    for task in tasks.values():
        await cancel(task)


@in_virtual_time
async def test_a_leader_that_stops_hands_over_before_its_lease_would_expire():
    lease = Lease()
    async with background(Replica(lease, "a").run()) as first:
        await asyncio.sleep(1)
        async with background(Replica(lease, "b").run()):
            await asyncio.sleep(600)
            stopped_at = now()
            await cancel(first)
            await asyncio.sleep(1)
            assert lease.terms == [("a",), ("b",)]
            assert now() - stopped_at < TIMING.duration_s / 2


@pytest.mark.parametrize("fault", ["error", "lost answers"])
@in_virtual_time
async def test_a_short_fault_does_not_end_a_term(fault):
    lease = Lease()
    replica = Replica(lease, "a")
    async with background(replica.run()):
        await asyncio.sleep(10)
        replica.fault = fault
        await asyncio.sleep(2)
        replica.fault = None
        await asyncio.sleep(60)
        assert (lease.terms, lease.leading) == ([("a",)], ["a"])


@in_virtual_time
async def test_a_handle_outlives_a_term_and_its_state_does_not():
    replica = Replica(Lease(), "a")
    async with background(replica.run()):
        await asyncio.sleep(1)
        replica.handle.get().append("of the first term")
        replica.fault = "silence"
        await asyncio.sleep(TIMING.duration_s + 1)
        assert replica.election.leader() is None
        with pytest.raises(NotLeader):
            replica.handle.get()
        replica.fault = None
        await asyncio.sleep(30)
        assert replica.handle.get() == []
