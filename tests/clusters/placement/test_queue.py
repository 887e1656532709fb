"""Rounds, held room and backoff, in virtual time. Its sleeps take none."""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.clusters.placement.offer_source import (
    GI,
    Clusters,
    advice,
    asking,
    demand,
    home,
    node,
    running,
    settings,
)
from tests.virtual_time import in_virtual_time, now
from underway.cli.queue import render
from underway.clusters.placement import Advice, QueueEntry
from underway.core import LoopClock, Unavailable

SMALL = settings(engines=1, resources=asking(cpu="1"))


class VirtualDates(LoopClock):
    def date(self):
        return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=self.now())


class BusyClock(LoopClock):
    """Each look at it costs time, as if the work between two looks were slow."""

    def __init__(self, step_s):
        self._spent = itertools.count(step=step_s)

    def now(self):
        return super().now() + next(self._spent)


@in_virtual_time
async def test_a_demand_is_matched_at_once_and_no_offer_is_asked_for_otherwise():
    clusters = Clusters(hub=[node("a")])
    async with running(clusters) as queue:
        await home(queue, demand(settings()))
        assert (now(), queue.entries()[0].state) == (0, "Launching")
        assert queue.want("s1", demand(settings(), "hub", held_back=True)) == Advice()
        assert [(each.state, each.count) for each in queue.entries()] == [("AwaitingEngine", 1)]
        await asyncio.sleep(100)
        queue.want("s1", demand(settings(), "hub/a", "hub/a"))
        await asyncio.sleep(100)
        assert (len(clusters.asked), queue.entries()) == (1, [])


@in_virtual_time
async def test_an_unmatched_engine_is_tried_ever_less_often_and_starts_once_a_node_is_added():
    clusters = Clusters(hub=[node("a"), node("b")])
    wanted = demand(settings(["@hostname", "UNIQUE"], engines=3), "hub/a", "hub/b")
    async with running(clusters) as queue:
        first = await advice(queue, wanted)
        changes = queue.changes()
        await anext(changes)
        change = asyncio.ensure_future(anext(changes))
        for _ in range(40):
            await asyncio.sleep(1)
            assert queue.want("s1", wanted) == first
        assert not change.done()
        clusters.nodes["hub"].append(node("c"))
        assert await change == "s1"
        assert queue.want("s1", wanted).home
    assert [b - a for (a, _), (b, _) in itertools.pairwise(clusters.asked)] == [0.5, 1, 2, 4, 8, 10, 10, 10]


@in_virtual_time
async def test_slow_and_failing_clusters_cost_one_deadline_and_are_shown():
    clusters = Clusters(hub=[node("a", cpu=1)], slow=[], slower=[], down=[], buggy=[])
    clusters.delays_s = {"slow": 60, "slower": 90}
    clusters.errors = {"down": Unavailable("no link"), "buggy": KeyError()}
    async with running(clusters) as queue:
        queue.want("s1", demand(SMALL))
        said = await advice(queue, demand(SMALL, name="s2"), "s2")
        assert (now(), queue.want("s1", demand(SMALL)).home.cluster) == (3, "hub")
        assert "cluster slow has made no offer" in said.refusal
        reasons = {each.cluster: each.reason for each in queue.entries()[1].declines}
    assert reasons["down"] == "has made no offer: no link"
    assert reasons["slow"] == "has made no offer: no answer within 3 s"


@in_virtual_time
async def test_room_is_held_across_subdomains_until_it_is_withdrawn():
    clusters = Clusters(hub=[node("a", cpu=0.3)])
    tenth = settings(engines=1, resources=asking(cpu="100m"))
    async with running(clusters) as queue:
        for name in "abc":
            await home(queue, demand(tenth, name=name), name)
            queue.want(name, demand(tenth, "hub", name=name))
        assert (await advice(queue, demand(tenth))).refusal == "no node takes s1-e1: 1 has too little cpu"
        queue.want("a", None)
        await home(queue, demand(tenth))


@in_virtual_time
async def test_room_stays_held_against_an_offer_from_before_the_engine_landed():
    clusters = Clusters(hub=[node("a", cpu=1)])
    other = demand(SMALL, name="s2")
    async with running(clusters) as queue:
        await home(queue, demand(SMALL))
        clusters.delays_s["hub"] = 2
        queue.want("s2", other)
        await asyncio.sleep(1)
        clusters.nodes["hub"] = [node("a", cpu=0)]
        queue.want("s1", demand(SMALL, "hub/a"))
        assert (await advice(queue, other, "s2")).refusal
        # Now the offers count it, and the queue must not do so again.
        clusters.nodes["hub"] = [node("a", cpu=1)]
        await home(queue, other, "s2")


@in_virtual_time
async def test_scarce_room_goes_to_whoever_has_waited_longest():
    clusters = Clusters(hub=[node("a", cpu=0)])
    async with running(clusters) as queue:
        for name in "cab":
            await advice(queue, demand(SMALL, name=name), name)
        clusters.nodes["hub"] = [node("a", cpu=2)]
        await advice(queue, demand(SMALL, name="0"), "0")
        assert [each.subdomain for each in queue.entries() if each.state == "Launching"] == ["a", "c"]


@in_virtual_time
async def test_an_engine_in_flight_counts_on_the_picked_node_which_is_apart_from_the_others():
    clusters = Clusters(hub=[node("a", memory=9 * GI, pods=None, zone="x"), node("b", pods=None, zone="y")])
    wanted = settings(["@zone", "MAX_PER", "2"], engines=5)
    async with running(clusters) as queue:
        barred = [(await home(queue, demand(wanted, *["hub"] * count))).nodes[0].values for count in range(4)]
        assert barred == [(), (), (), ("x",)]
        assert (await advice(queue, demand(wanted, *["hub"] * 4))).refusal


@in_virtual_time
async def test_an_engine_in_a_silent_cluster_counts_as_last_seen():
    clusters = Clusters(a=[node("n", zone="x")], b=[node("m", zone="x")])
    wanted = settings(["@zone", "UNIQUE"])
    async with running(clusters) as queue:
        await advice(queue, demand(wanted, "a/n"))
        queue.want("s1", demand(wanted, "a/n", held_back=True))
        clusters.closed["a"] = "silent"
        assert "1 fails [@zone, UNIQUE]" in (await advice(queue, demand(wanted, "a"))).refusal


@in_virtual_time
async def test_advice_is_taken_back_when_its_cluster_closes_or_the_settings_change():
    clusters = Clusters(a=[node("n", cpu=1)], hub=[node("m", cpu=1)])
    async with running(clusters) as queue:
        assert (await home(queue, demand(SMALL))).cluster == "a"
        clusters.closed["a"] = "leaving"
        assert (await home(queue, demand(SMALL))).cluster == "hub"
        assert (await advice(queue, demand(settings(resources=asking(cpu="900m"))))).home
        assert (await advice(queue, demand(settings(resources=asking(cpu="2"))))).refusal


async def delay_after_failure(queue, wanted):
    await home(queue, wanted)
    queue.failed("s1", "s1-e1", "no node took its pod")
    start = now()
    await home(queue, wanted)
    return now() - start


@in_virtual_time
async def test_backoff_grows_to_a_cap_and_is_forgotten_after_a_quiet_time():
    async with running(Clusters(hub=[node("a", cpu=1)])) as queue:
        delays = [await delay_after_failure(queue, demand(SMALL)) for _ in range(44)]
        assert delays == pytest.approx([min(300, 1.15**k) for k in range(44)])
        await asyncio.sleep(301)
        assert await delay_after_failure(queue, demand(SMALL)) == pytest.approx(1)


@pytest.mark.parametrize("cure", ["retry", "settings"])
@in_virtual_time
async def test_backoff_shows_its_end_and_is_reset(cure):
    wanted = demand(SMALL)
    async with running(Clusters(hub=[node("a")]), VirtualDates()) as queue:
        assert not queue.retry("s1")
        for _ in range(20):
            await delay_after_failure(queue, wanted)
        queue.failed("s1", "s1-e1", "no quota")
        assert queue.want("s1", wanted).refusal.endswith("no quota")
        (entry,) = queue.entries()
        assert (entry.state, entry.since, entry.next_attempt) == (
            "BackingOff",
            "2030-01-01T00:00:00Z",
            "2030-01-01T00:01:58Z",
        )
        if cure == "retry":
            assert [queue.retry("s1"), queue.retry("s1")] == [True, False]
        else:
            wanted = demand(settings(image="valkey:10"))
        start = now()
        await home(queue, wanted)
        assert now() == start
        assert await delay_after_failure(queue, wanted) == pytest.approx(1)


@in_virtual_time
async def test_after_a_failure_an_equal_cluster_is_tried():
    async with running(Clusters(a=[node("n", cpu=9)], b=[node("m")])) as queue:
        assert (await home(queue, demand(SMALL))).cluster == "a"
        queue.want("s1", demand(SMALL, "a"))
        queue.failed("s1", "s1-e1", "no such storage class")
        assert (await home(queue, demand(SMALL))).cluster == "b"


@in_virtual_time
async def test_a_malformed_constraint_stops_only_its_subdomain():
    async with running(Clusters(hub=[node("a")])) as queue:
        assert queue.want("s2", demand(settings(["rack", "LIKE", "("]))).refusal.startswith(
            "spec.constraints[0]"
        )
        await home(queue, demand(SMALL))


@in_virtual_time
async def test_a_long_round_yields_and_ends_and_those_left_out_come_first_in_the_next():
    clusters = Clusters(hub=[node(f"n{n}") for n in range(100)])
    demands = {f"s{n}": demand(settings(["@hostname", "LIKE", f"x{n}"]), name=f"s{n}") for n in range(60)}
    async with running(clusters, BusyClock(0.01)) as queue:
        for name, wanted in demands.items():
            queue.want(name, wanted)
        served = [0]
        while served[-1] < len(demands) and len(served) < 5000:
            await asyncio.sleep(0)
            served.append(sum(bool(queue.want(*each).refusal) for each in demands.items()))
    assert served[-1] == len(demands)
    assert max(b - a for a, b in itertools.pairwise(served)) == 1
    assert len(clusters.asked) > 1


@in_virtual_time
async def test_the_command_shows_entries_and_obeys_no_control_character():
    clusters = Clusters(hub=[node(f"n{n}") for n in range(7)], far=[])
    clusters.errors["far"] = Unavailable("\x1b[2J")
    async with running(clusters, VirtualDates()) as queue:
        assert render(queue.entries()) == "Nothing waits to be launched."
        await advice(queue, demand(settings(["disk", "IS", "ssd"])))
        sent = msgspec.json.encode(queue.entries())
    assert render(msgspec.json.decode(sent, type=list[QueueEntry])).splitlines() == [
        "s1: Unmatched, 2 to launch, since 2030-01-01T00:00:00Z, next attempt 2030-01-01T00:00:00Z",
        "  no node takes s1-e1: 7 fail [disk, IS, ssd]; cluster far has made no offer",
        "  NODES  DECLINED  REASON",
        "      7         7  fails [disk, IS, ssd]",
        "      0         0  has too little cpu",
        "      0         0  has too little memory",
        "      0         0  has no room for another pod",
        r"  far: has made no offer: \x1b[2J",
        "  hub (n0, n1, n2, n3, n4 and 2 more): fails [disk, IS, ssd]",
    ]
