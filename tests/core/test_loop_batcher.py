import asyncio

from underway.core import LoopBatcher


async def test_only_a_few_go_on_in_each_turn_of_the_loop_and_in_order():
    loop_batcher, passed, counts = LoopBatcher(per_turn=4), [], [0]

    async def go(number):
        await loop_batcher.turn()
        passed.append(number)

    async with asyncio.TaskGroup() as tasks:
        for number in range(100):
            tasks.create_task(go(number))
        while len(passed) < 100:
            await asyncio.sleep(0)
            counts.append(len(passed) - sum(counts))
    assert (max(counts), passed) == (4, list(range(100)))
