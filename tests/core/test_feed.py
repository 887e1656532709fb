import asyncio

from tests.core.tasks import background, collect
from tests.virtual_time import in_virtual_time
from underway.core import Feed


@in_virtual_time
async def test_each_subscriber_gets_what_is_present_and_then_each_change():
    present, early, late = ["a"], [], []
    feed = Feed(lambda: present)
    async with background(collect(feed.subscribe(), early)):
        await asyncio.sleep(1)
        present.append("b")
        feed.publish("b")
        async with background(collect(feed.subscribe(), late)):
            await asyncio.sleep(1)
            feed.publish("a")
            await asyncio.sleep(1)
        feed.publish("c")
        await asyncio.sleep(1)
    assert (early, late) == (list("abac"), list("aba"))


@in_virtual_time
async def test_a_key_waits_once_for_a_slow_subscriber_even_the_one_in_its_hands():
    feed, rest = Feed(lambda: "a"), []
    keys = feed.subscribe()
    assert await anext(keys) == "a"
    for key in "ba" * 1000:
        feed.publish(key)
    async with background(collect(keys, rest)):
        await asyncio.sleep(1)
    assert rest == ["b", "a"]
