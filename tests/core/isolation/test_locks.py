"""A role and its resource operator, over loopback."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.core.tasks import background
from tests.core.web.servers import token
from tests.support.waiting import eventually
from underway.core import Refused, Unavailable
from underway.core.isolation import ROLES_PATH, Channel, RoleLocks, take_lock
from underway.core.web import serving


class Counter:
    """A role that counts, and says how far it has got."""

    def __init__(self, terms):
        self.count, self.running = 0, False
        self.channel = Channel("the parent", str, lambda: None, lambda: self.count, int, self._add)
        terms.append(self)

    async def _add(self, amount):
        if amount < 0:
            raise Refused("it only counts up")
        self.count += amount
        return "added"

    async def run(self):
        self.running = True
        try:
            await asyncio.Future()
        finally:
            self.running = False


@pytest.fixture
async def parent(tmp_path):
    parent = SimpleNamespace(locks=RoleLocks(), token=token(tmp_path / "token"), knocks=0)
    parent.channel = Channel("the counter", int, lambda: None, lambda: "hello")
    parent.locks.offer("counter", parent.channel)

    async def door(request):
        parent.knocks += 1
        return await parent.locks.attend(request)

    async with serving([web.get(ROLES_PATH, door)], "127.0.0.1", 0) as parent.port:
        yield parent


@contextlib.asynccontextmanager
async def process(parent):
    terms = []

    async def make(_):
        return Counter(terms)

    async with background(take_lock(f"127.0.0.1:{parent.port}", "counter", parent.token, make)):
        yield terms


async def test_each_end_knows_the_other_s_state_and_a_call_s_effect_when_it_returns(parent):
    with pytest.raises(Unavailable, match="the counter is not running"):
        await parent.channel.call(1)
    async with process(parent) as terms:
        await eventually(lambda: terms and terms[0].running and parent.channel.present, "the line")
        assert parent.channel.theirs == 0
        assert terms[0].channel.theirs == "hello"
        assert (await parent.channel.ask(2, str), parent.channel.theirs) == ("added", 2)
        with pytest.raises(Refused, match="only counts up"):
            await parent.channel.call(-1)
    await eventually(lambda: not parent.channel.present, "its absence")
    assert parent.channel.theirs == 0


async def test_a_second_process_waits_for_the_lock_and_a_withdrawal_stops_the_role(parent):
    async with contextlib.AsyncExitStack() as first_process:
        first = await first_process.enter_async_context(process(parent))
        await eventually(lambda: first and first[0].running, "the first")
        async with process(parent) as second:
            await eventually(lambda: parent.knocks >= 4, "the second to knock")
            assert not second[0].running
            await first_process.aclose()
            await eventually(lambda: second and second[-1].running, "the second to take over")
            await parent.locks.withdraw("counter")
            await eventually(lambda: not second[-1].running, "it to stop")
