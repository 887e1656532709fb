import asyncio
import contextlib
import itertools

import pytest

from tests.core.tasks import background, forever
from tests.virtual_time import in_virtual_time, now
from underway.core import Supervisor, alongside


async def crash():
    raise RuntimeError("bug")


async def end():
    pass


async def await_what_was_cancelled():
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


async def crash_in_a_group():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(crash())


async def linger(ended, for_s):
    """Takes its time to stop, however often it is cancelled."""
    try:
        await forever()
    finally:
        deadline = now() + for_s
        while now() < deadline:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(deadline - now())
        ended.append(now())


@pytest.mark.parametrize("death", [crash, end, await_what_was_cancelled, crash_in_a_group])
@in_virtual_time
async def test_a_dead_child_starts_again_with_a_bounded_backoff_that_a_steady_run_resets(death):
    starts = []

    async def child():
        starts.append(now())
        if len(starts) == 10:
            await asyncio.sleep(100)
        await (death() if len(starts) < 12 else forever())

    async with Supervisor() as supervisor:
        supervisor.start("child", child)
        await asyncio.sleep(1000)
    gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
    assert gaps == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 10, 10, 100.1, 0.2])


@in_virtual_time
async def test_stop_waits_for_the_named_child_alone_and_frees_its_name():
    ended = []
    async with Supervisor() as supervisor:
        supervisor.start("slow", lambda: linger(ended, 30))
        supervisor.start("other", lambda: linger(ended, 0))
        with pytest.raises(ValueError, match="already running"):
            supervisor.start("slow", forever)
        await asyncio.sleep(1)
        await supervisor.stop("slow")
        assert ended == [31]
        supervisor.start("slow", forever)
    assert len(ended) == 2


@pytest.mark.parametrize("last_act", [crash, end])
@in_virtual_time
async def test_a_child_that_hides_its_cancellation_is_not_started_again(last_act):
    starts = []

    async def child():
        starts.append(now())
        with contextlib.suppress(asyncio.CancelledError if len(starts) == 1 else ()):
            await forever()
        await last_act()

    async with Supervisor() as supervisor:
        supervisor.start("child", child)
        await asyncio.sleep(1)
    assert starts == [0]


@in_virtual_time
async def test_stop_waits_for_a_slow_grandchild():
    ended = []

    async def child():
        async with Supervisor() as inner:
            inner.start("grandchild", lambda: linger(ended, 30))
            await forever()

    async with Supervisor() as outer:
        outer.start("child", child)
        await asyncio.sleep(1)
    assert ended == [31]


@in_virtual_time
async def test_a_cancellation_during_stop_takes_effect_after_it():
    ended = []

    async def owner():
        async with Supervisor() as supervisor:
            supervisor.start("child", lambda: linger(ended, 30))
            await asyncio.sleep(1)

    async with background(owner()) as task:
        await asyncio.sleep(2)
    assert (ended, task.cancelled()) == ([31], True)


async def test_tasks_alongside_a_block_have_ended_when_it_has():
    with pytest.raises(LookupError):
        async with alongside(forever(), crash()) as (endless, crashing):
            await asyncio.wait([crashing])
            assert not endless.done()
            raise LookupError
    assert endless.cancelled()
    assert isinstance(crashing.exception(), RuntimeError)
