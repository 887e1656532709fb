import asyncio

import pytest

from underway.core import Terminating, Termination


async def test_work_in_flight_is_cancelled_and_later_work_does_not_start():
    termination, begun, done = Termination(), asyncio.Event(), []

    async def create():
        async with termination.forbidding():
            done.append("started")
            begun.set()
            await asyncio.Future()

    in_flight = asyncio.create_task(create())
    await begun.wait()
    termination.begin()
    for work in (in_flight, create()):
        with pytest.raises(Terminating):
            await work
    assert done == ["started"]


async def test_other_timeouts_and_cancellations_pass_through():
    termination = Termination()
    with pytest.raises(TimeoutError):
        async with termination.forbidding():
            raise TimeoutError
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0), termination.forbidding():
            await asyncio.Future()
    termination.begin()
    await asyncio.sleep(0)
    assert asyncio.current_task().cancelling() == 0
