import asyncio
import dataclasses

import pytest

from tests.support.waiting import eventually
from underway.api import Object
from underway.core import Refused, Supervisor, Unavailable
from underway.core.kube import CONFIG_MAP, holding

pytestmark = pytest.mark.lab


def config_map(name, value="1", **metadata):
    return {"metadata": {"name": name, **metadata}, "data": {"value": value}}


def watch_age(module):
    return module.metrics.get_sample_value("underway_watch_age_seconds", {"kind": "configmaps"})


async def test_a_reader_sees_its_own_writes_before_the_watch_does(cluster, proxied, proxy, owner):
    proxy.watches_allowed.clear()
    store = await proxied.store(owner, CONFIG_MAP)
    await store.create(config_map("a"))
    await store.patch("a", {"data": {"value": "2"}})
    assert store.get("a").data == {"value": "2"}
    held = await store.patch("a", holding(store.get("a"), True))
    await store.delete(held)
    assert store.get("a").deleting
    await store.patch("a", holding(store.get("a"), False))
    assert store.get("a") is None

    # The watch now replays all of that, and must not bring the object back for a moment.
    await cluster.kube.create(CONFIG_MAP, config_map("last"))
    proxy.watches_allowed.set()
    async for name in store.changes():
        assert store.get("a") is None
        if name == "last":
            break


async def test_the_index_follows_labels_as_they_come_change_and_go(cluster, owner):
    store = await cluster.store(owner, CONFIG_MAP)

    def named(value):
        return [each.name for each in store.labelled("of", value)]

    await store.create(config_map("a", labels={"of": "x"}))
    assert named("x") == ["a"]
    await store.create(config_map("b", labels={"of": "x"}))
    await store.patch("a", {"metadata": {"labels": {"of": "y"}}})
    assert (named("x"), named("y")) == (["b"], ["a"])
    await store.patch("a", {"metadata": {"labels": {"of": None}}})
    await store.delete(store.get("b"))
    assert named("x") == named("y") == []


async def test_a_watch_that_goes_silent_is_replaced(cluster, proxied, proxy, owner):
    store = await proxied.store(owner, CONFIG_MAP)
    await eventually(proxy.stall_open_watches, "a watch")
    await cluster.kube.create(CONFIG_MAP, config_map("a"))
    await eventually(lambda: watch_age(proxied) > 1, "the metric to show the silence")
    assert store.get("a") is None
    await eventually(lambda: store.get("a"), "the change")


async def test_deletions_are_seen_after_the_history_has_expired(cluster, proxied, proxy, owner):
    doomed = await cluster.kube.create(CONFIG_MAP, config_map("a"))
    proxy.watches_allowed.clear()
    store = await proxied.store(owner, CONFIG_MAP)
    await cluster.kube.delete(CONFIG_MAP, doomed)
    assert store.get("a")
    proxy.expire_next_watch = True
    proxy.watches_allowed.set()
    await eventually(lambda: store.get("a") is None, "the deletion")


async def test_it_recovers_from_throttling_a_rotated_token_and_an_outage(cluster, proxied, proxy, owner):
    store = await proxied.store(owner, CONFIG_MAP)
    proxy.failures = [429, 429]
    await eventually(lambda: not proxy.failures, "the throttled attempts")
    proxy.token = "second"
    await eventually(lambda: proxy.refusals >= 4, "the refused attempts")
    proxy.failures = [503, 503]
    proxy.token_file.write_text("second")
    await eventually(lambda: not proxy.failures, "the failed attempts")
    await cluster.kube.create(CONFIG_MAP, config_map("a"))
    await eventually(lambda: store.get("a"), "the change")


async def test_a_throttled_call_is_repeated_but_not_for_ever(proxied, proxy):
    proxy.failures = [429]
    assert await proxied.kube.create(CONFIG_MAP, config_map("a"))
    proxy.failures = [429] * 4
    with pytest.raises(Unavailable):
        await proxied.kube.get(CONFIG_MAP, "a")
    assert proxy.failures == [429]


class Fussy(Object, frozen=True, kw_only=True):
    data: dict[str, bytes] = {}


async def test_one_unreadable_object_spoils_no_other_and_is_not_taken_for_gone(cluster, owner):
    await cluster.kube.create(CONFIG_MAP, config_map("bad", "not base64!"))
    await cluster.kube.create(CONFIG_MAP, config_map("good", "YQ=="))
    store = await cluster.store(owner, dataclasses.replace(CONFIG_MAP, type=Fussy))
    assert store.get("bad") is None
    await cluster.kube.patch(CONFIG_MAP, "good", {"data": {"value": "not base64!"}})
    await cluster.kube.create(CONFIG_MAP, config_map("last", "YQ=="))
    await eventually(lambda: store.get("last"), "the last change")
    assert store.get("good").data == {"value": b"a"}


async def test_someone_elses_object_is_not_taken_over(cluster, owner):
    await cluster.kube.create(CONFIG_MAP, config_map("theirs"))
    store = await cluster.store(owner, CONFIG_MAP, {"ours": "yes"})
    with pytest.raises(Refused, match="not Underway's"):
        await store.create(config_map("theirs", labels={"ours": "yes"}))


async def test_many_refreshes_at_once_see_changes_and_deletions_before_the_watch(
    cluster, proxied, proxy, owner
):
    names = [f"n{number}" for number in range(40)]
    made = [await cluster.kube.create(CONFIG_MAP, config_map(name)) for name in names]
    proxy.watches_allowed.clear()
    store = await proxied.store(owner, CONFIG_MAP)
    await cluster.kube.patch(CONFIG_MAP, names[-2], {"data": {"value": "2"}})
    await cluster.kube.delete(CONFIG_MAP, made[-1])
    *same, changed, gone = await asyncio.gather(*map(store.refresh, names))
    assert (same, changed.data, gone) == (made[:-2], {"value": "2"}, None)


async def test_a_resumed_cache_has_what_its_stalled_watch_missed(cluster, proxied, proxy, owner):
    doomed = await cluster.kube.create(CONFIG_MAP, config_map("doomed"))
    async with Supervisor() as earlier:
        kept = await proxied.store(earlier, CONFIG_MAP)
        await eventually(proxy.stall_open_watches, "a watch")
        await cluster.kube.create(CONFIG_MAP, config_map("a"))
        await cluster.kube.delete(CONFIG_MAP, doomed)
    resumed = await proxied.resumed([kept])
    assert kept.get("a") and not kept.get("doomed")
    assert resumed.late_store(owner, CONFIG_MAP, {"other": "labels"}) is not kept
    assert resumed.late_store(owner, CONFIG_MAP, {}) is kept
    await cluster.kube.create(CONFIG_MAP, config_map("b"))
    await eventually(lambda: kept.get("b"), "a later change")


async def test_a_cache_that_cannot_catch_up_is_listed_afresh(cluster, proxied, proxy, owner):
    async with Supervisor() as earlier:
        kept = await proxied.store(earlier, CONFIG_MAP)
    await cluster.kube.create(CONFIG_MAP, config_map("a"))
    proxy.watches_allowed.clear()
    store = await (await proxied.resumed([kept])).store(owner, CONFIG_MAP)
    proxy.watches_allowed.set()
    assert store is not kept and store.get("a")
