"""The operator's connection to a real engine."""

import asyncio
import contextlib

import pytest

from underway.core import Refused, Unavailable
from underway.drivers import CLOSED, Posture, Stamp

pytestmark = pytest.mark.programs


async def test_a_new_session_ends_the_earlier_one_for_good(pods):
    pod = await pods.closed()
    with_new = await pod.driver.connect(pod.access())
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(with_new.close)
        for _ in range(3):
            with pytest.raises(Unavailable):
                await pod.session.apply_posture(Posture("open"))
        assert (await with_new.state()).posture == CLOSED


async def test_a_session_never_reaches_a_later_process(pods):
    pod = await pods.closed()
    earlier, pod.session = pod.session, None
    await pod.kill()
    await pod.ready()
    for _ in range(3):
        with pytest.raises(Unavailable):
            await earlier.apply_posture(Posture("open"))
    assert (await pod.session.state()).posture == CLOSED


@pytest.mark.parametrize("pods", ["9.1.0"], indirect=True)
async def test_a_session_is_broken_by_a_crash_and_not_by_idling(pods):
    pod = await pods.closed()
    broken = asyncio.create_task(pod.session.broken())
    # Past the client library's own timeout.
    await asyncio.wait([broken], timeout=5.5)
    assert not broken.done()
    await pod.kill()
    await asyncio.wait_for(broken, 30)


async def test_a_call_can_be_cancelled_at_any_point(pods):
    pod = await pods.closed()
    for turns in range(10):
        call = asyncio.create_task((await pod.connect()).state())
        for _ in range(turns):
            await asyncio.sleep(0)
        cancelled = call.cancel()
        await asyncio.wait([call])
        assert call.cancelled() == cancelled


async def test_a_wrong_engine_or_password_is_refused_and_ends_no_session(pods):
    pod = await pods.closed()
    with pytest.raises(Unavailable, match="is not s1-e9"):
        await pod.driver.connect(pod.access("s1-e9"))
    with pytest.raises(Refused, match="WRONGPASS"):
        await pod.driver.connect(pod.access(credentials=pod.driver.new_credentials()))
    with pytest.raises(Refused, match="letters and digits"):
        await pod.session.stamp(Stamp("it's", 1))
    assert (await pod.session.state()).posture == CLOSED


async def test_the_state_can_be_read_while_the_engine_loads(pods):
    pod = await pods.open({"key-load-delay": "200"})
    await pod.session.stamp(Stamp("abc", 1))
    with pod.application.pipeline(transaction=False) as writes:
        for number in range(16_000):
            writes.set(number, "x")
        writes.execute()
    await pod.kill()

    state = await (await pod.connect()).state()
    assert (state.loading, state.posture, state.writable) == (True, CLOSED, False)
    assert (await pod.state_when(lambda state: not state.loading)).stamp == Stamp("abc", 1)
