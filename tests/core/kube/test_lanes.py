"""Unhurried calls wait for each other, and hold up no prompt one."""

import asyncio

from underway.core.kube.lanes import UNHURRIED_CALLS, Lanes, unhurried, urgent


async def test_a_prompt_call_passes_a_queue_of_unhurried_ones():
    lanes, begun, answered = Lanes(), [], asyncio.Event()

    async def call(name):
        async with lanes.turn():
            begun.append(name)
            await answered.wait()

    with unhurried():
        calls = [asyncio.create_task(call(number)) for number in range(100)]
    calls.append(asyncio.create_task(call("prompt")))
    await asyncio.sleep(0)
    assert begun == [*range(UNHURRIED_CALLS), "prompt"]
    answered.set()
    await asyncio.gather(*calls)
    assert len(begun) == 101


async def test_unhurried_calls_make_way_for_a_moment_after_an_urgent_one():
    lanes, begun = Lanes(), []

    async def call(name):
        async with lanes.turn():
            begun.append(name)

    with urgent():
        await call("urgent")
    with unhurried():
        held = asyncio.create_task(call("unhurried"))
    await asyncio.create_task(call("prompt"))
    await held
    assert begun == ["urgent", "prompt", "unhurried"]
