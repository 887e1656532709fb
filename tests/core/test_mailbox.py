import asyncio
from functools import partial

import pytest

from tests.core.tasks import background, cancel, forever
from tests.virtual_time import in_virtual_time, now
from underway.core import Mailbox, Refused, Unavailable
from underway.core.actor import Overloaded


async def idle():
    return None


async def job(log, name, takes_s=1):
    log.append(f"{name} begins")
    await asyncio.sleep(takes_s)
    log.append(f"{name} ends")
    return name


@in_virtual_time
async def test_requests_run_in_order_and_never_beside_a_turn():
    mailbox, log = Mailbox("actor"), []

    async def turn():
        await job(log, "turn")

    async with background(mailbox.serve(turn)):
        await asyncio.sleep(0.5)
        asked = [mailbox.ask(partial(job, log, name, takes_s)) for name, takes_s in [("a", 9), ("b", 1)]]
        assert await asyncio.gather(*asked) == ["a", "b"]
        await asyncio.sleep(60)
    assert log == [f"{name} {verb}" for name in ("turn", "a", "b", "turn") for verb in ("begins", "ends")]


@in_virtual_time
async def test_a_turn_comes_when_due_and_once_for_many_wakes():
    mailbox, turns = Mailbox("actor"), []

    async def turn():
        turns.append(now())
        return 100

    async with background(mailbox.serve(turn)):
        await asyncio.sleep(130)
        for _ in range(5):
            mailbox.wake()
        await asyncio.sleep(110)
    assert turns == [0, 100, 130, 230]


@in_virtual_time
async def test_a_full_mailbox_turns_away_only_the_excess():
    mailbox = Mailbox("actor", capacity=2)
    asked = asyncio.gather(*(mailbox.ask(partial(job, [], name)) for name in "abc"), return_exceptions=True)
    async with background(mailbox.serve(idle)):
        *answers, excess = await asked
        assert answers == ["a", "b"]
        assert isinstance(excess, Overloaded)
        assert await mailbox.ask(partial(job, [], "d")) == "d"


@in_virtual_time
async def test_an_error_goes_to_its_caller_and_the_actor_goes_on():
    async def refuse():
        raise Refused("no")

    mailbox = Mailbox("actor")
    async with background(mailbox.serve(idle)):
        with pytest.raises(Refused):
            await mailbox.ask(refuse)
        assert await mailbox.ask(partial(job, [], "next")) == "next"


@in_virtual_time
async def test_an_abandoned_request_finishes_if_begun_and_is_dropped_if_not():
    mailbox, log = Mailbox("actor"), []
    async with background(mailbox.serve(idle)):
        callers = [asyncio.create_task(mailbox.ask(partial(job, log, name))) for name in "ab"]
        await asyncio.sleep(0.5)
        for caller in callers:
            await cancel(caller)
        await asyncio.sleep(60)
    assert log == ["a begins", "a ends"]


@in_virtual_time
async def test_a_stop_answers_every_caller_and_a_new_start_serves_again():
    mailbox = Mailbox("actor")
    async with background(mailbox.serve(idle)):
        callers = [asyncio.create_task(mailbox.ask(forever)) for _ in range(2)]
        await asyncio.sleep(1)
    for caller in [*callers, mailbox.ask(idle)]:
        with pytest.raises(Unavailable, match="actor has stopped"):
            await caller
    async with background(mailbox.serve(idle)):
        await asyncio.sleep(1)
        assert await mailbox.ask(partial(job, [], "again")) == "again"
