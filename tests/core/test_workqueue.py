import asyncio
import random

import pytest

from tests.core.tasks import background, forever
from tests.virtual_time import in_virtual_time, now
from underway.core import Feed, Refused, Unavailable, WorkQueue


@pytest.mark.parametrize("seed", range(10))
@in_virtual_time
async def test_a_key_is_never_handled_twice_at_once_and_always_after_its_last_change(seed):
    chance, busy, overlaps = random.Random(seed), [], []
    versions, handled = dict.fromkeys("abcdef", 0), {}

    async def handle(key):
        version = versions[key]
        busy.append(key)
        overlaps.append((busy.count(key), len(busy)))
        await asyncio.sleep(chance.uniform(0, 2))
        busy.remove(key)
        if chance.random() < 0.3:
            raise Unavailable("not now")
        handled[key] = version

    feed = Feed(lambda: versions)
    async with background(WorkQueue("queue", handle, workers=3).run(feed.subscribe())):
        for key in chance.choices("abcdef", k=200):
            versions[key] += 1
            feed.publish(key)
            await asyncio.sleep(chance.uniform(0, 0.5))
        await asyncio.sleep(600)
    assert handled == versions
    assert max(overlaps) == (1, 3)


@pytest.mark.parametrize("error", [Unavailable, Refused, RuntimeError])
@in_virtual_time
async def test_a_failing_key_backs_off_and_delays_no_other(error):
    tried = {"bad": [], "good": []}

    async def handle(key):
        tried[key].append(now())
        if key == "bad":
            raise error("no")

    queue = WorkQueue("queue", handle, workers=1)
    async with background(queue.run()):
        for key in ("bad", "good", "good"):
            queue.add(key)
        await asyncio.sleep(30)
        queue.add("good")
        await asyncio.sleep(5)
    assert tried["good"] == [0, 30]
    assert tried["bad"] == pytest.approx([0, 0.1, 0.3, 0.7, 1.5, 3.1, 6.3, 12.7, 22.7, 32.7])


@in_virtual_time
async def test_a_second_run_takes_up_what_the_first_left_unfinished():
    handled, mended = [], False

    async def handle(key):
        if mended:
            handled.append(key)
        elif key == "failed":
            raise Unavailable("not now")
        elif key == "interrupted":
            await forever()

    queue = WorkQueue("queue", handle)
    async with background(queue.run()):
        for key in ("failed", "interrupted", "done"):
            queue.add(key)
        await asyncio.sleep(1)
    mended = True
    async with background(queue.run()):
        await asyncio.sleep(60)
    assert sorted(handled) == ["failed", "interrupted"]
