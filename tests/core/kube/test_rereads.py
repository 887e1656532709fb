"""Many fresh reads at once share a list, but never one that began before they were asked for."""

import asyncio

import pytest

from underway.core import Unavailable, alongside
from underway.core.kube import urgent
from underway.core.kube.impl.rereads import Rereads


class Calls:
    def __init__(self):
        self.singles, self.lists = [], []

    async def one(self, name):
        self.singles.append(name)
        await asyncio.Future()

    async def all(self):
        self.lists.append(asyncio.get_running_loop().create_future())
        await self.lists[-1]


async def settle():
    for _ in range(300):
        await asyncio.sleep(0)


@pytest.fixture
async def crowded():
    """One list is under way for one reader, and 83 more have come since it began."""
    calls = Calls()
    rereads = Rereads(calls.one, calls.all)
    readers = [asyncio.create_task(rereads.reread(str(number))) for number in range(100)]
    await settle()
    assert (len(calls.singles), len(calls.lists)) == (16, 1)
    yield calls, readers[16], readers[17:]
    for each in readers:
        each.cancel()
    await asyncio.gather(*readers, return_exceptions=True)


async def test_those_who_come_during_a_list_share_the_next(crowded):
    calls, first, later = crowded
    calls.lists[0].set_result(None)
    await settle()
    assert first.done() and not any(each.done() for each in later)
    calls.lists[1].set_result(None)
    await asyncio.gather(*later)
    assert len(calls.lists) == 2


async def test_they_share_its_failure_too(crowded):
    calls, _, later = crowded
    calls.lists[0].set_result(None)
    await settle()
    calls.lists[1].set_exception(Unavailable("no answer"))
    outcomes = await asyncio.gather(*later, return_exceptions=True)
    assert {(type(each), str(each)) for each in outcomes} == {(Unavailable, "no answer")}


async def test_a_list_whose_reader_is_cancelled_serves_nobody(crowded):
    calls, _, (second, *later) = crowded
    calls.lists[0].set_result(None)
    await settle()
    second.cancel()
    await settle()
    assert len(calls.lists) == 3 and not any(each.done() for each in later)


async def test_a_failover_waits_for_no_list():
    calls = Calls()
    rereads = Rereads(calls.one, calls.all)
    async with alongside(*(rereads.reread(str(number)) for number in range(100))):
        await settle()
        with urgent():
            async with alongside(rereads.reread("in trouble")):
                await settle()
    assert calls.singles[16:] == ["in trouble"]
