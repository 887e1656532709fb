"""The counter in the data, by which two restarted copies are compared."""

import asyncio
import os

import pytest

from underway.drivers import CLOSED, Posture, Stamp

pytestmark = pytest.mark.programs
newest = pytest.mark.parametrize("pods", ["9.1.0"], indirect=True)
both_makers = pytest.mark.parametrize("pods", ["9.1.0", "7.2.11"], indirect=True)


async def stamped(pods, config=None):
    pod = await pods.open(config)
    await pod.session.stamp(Stamp("abc", 1))
    await pod.state_when(lambda state: state.progress)
    return pod


async def write_and_count(pod):
    before = (await pod.session.state()).progress
    pod.application.incr("count")
    return (await pod.state_when(lambda state: state.progress > before)).progress


async def after_two_pings(active):
    """Pings are all that moves an idle pair's position."""
    for _ in range(2):
        position = (await active.session.state()).position
        state = await active.state_when(lambda state, position=position: state.position > position)
    return state


@both_makers
async def test_a_shortened_copy_comes_back_with_less_than_the_whole_one(pods):
    active = await stamped(pods)
    standby = await pods.follower_of(active)
    await write_and_count(active)
    (log,) = active.data.glob("appendonlydir/*.incr.aof")
    length = log.stat().st_size
    latest = await write_and_count(active)
    await active.state_when(lambda state: state.stored >= latest)
    await standby.state_when(lambda state: state.progress >= latest)

    await standby.stop()
    await active.stop()
    os.truncate(log, length)
    for pod in (active, standby):
        await pod.start()
    short, whole = await active.ready(), await standby.ready()
    assert (short.stamp, short.posture) == (whole.stamp, whole.posture) == (Stamp("abc", 1), CLOSED)
    assert 0 < short.progress < latest <= whole.progress


@both_makers
async def test_an_idle_engine_writes_nothing_and_all_of_it_gets_stored(pods):
    active = await stamped(pods)
    await pods.follower_of(active)
    await write_and_count(active)
    settled = await active.state_when(lambda state: state.stored == state.progress)
    assert (await after_two_pings(active)).progress == settled.progress


@pytest.mark.parametrize(
    ("pods", "config"),
    [("9.1.0", {}), ("7.2.11", {}), ("9.1.0", {"auto-aof-rewrite-min-size": "1mb"})],
    indirect=["pods"],
)
async def test_what_was_reported_as_stored_outlasts_a_power_cut(pods, config):
    active, stored = await pods.open(config, volume_bytes=128 * 2**20), set()
    await active.session.stamp(Stamp("abc", 1))
    async with asyncio.timeout(60):
        while len(stored) < 3:
            active.application.set("key", "x" * 2000)
            stored.add((await active.session.state()).stored)
            await asyncio.sleep(0.002)
    successor = await pods.after_a_power_cut(active)
    assert (await successor.ready()).progress >= max(stored)


@newest
async def test_nothing_counts_as_stored_without_fsync_or_on_a_standby(pods):
    active, careless = await stamped(pods), await stamped(pods, {"appendfsync": "no"})
    for _ in range(2):
        await write_and_count(careless)
        latest = await write_and_count(active)
        await active.state_when(lambda state, latest=latest: state.stored >= latest)
    assert (await careless.session.state()).stored == 0
    closed = await active.session.apply_posture(CLOSED)
    assert (closed.progress, closed.stored) == (latest, 0)


@newest
async def test_an_engine_without_a_stamp_stays_blank(pods):
    active = await pods.open()
    await pods.follower_of(active)
    state = await after_two_pings(active)
    assert (state.blank, state.progress) == (True, 0)


@newest
async def test_a_raise_that_meets_a_pause_holds_up_no_probe_and_moves_no_fenced_engine(pods):
    old = await stamped(pods)
    new = await pods.follower_of(old)
    await write_and_count(old)
    operator = old.operator()
    old.application.incr("count")
    operator.client_pause(60_000, all=False)
    await old.state_when(
        lambda _: any(
            "b" in each["flags"] and each["cmd"] == "function|load" for each in operator.client_list()
        )
    )

    fenced = await old.session.apply_posture(Posture("fenced", followers=(new.name,)))
    await new.state_when(lambda state: state.position == fenced.position)
    await new.session.apply_posture(Posture("open", followers=(old.name,), guarded=True))
    await old.session.apply_posture(Posture("following", new.address))
    assert (await new.state_when(lambda state: state.progress > fenced.progress)).copies_served == 0


@newest
async def test_a_refused_raise_is_no_failure_and_is_made_up_for(pods):
    pod = await stamped(pods)
    operator, before = pod.operator(), await write_and_count(pod)
    pod.application.incr("count")
    operator.config_set("maxmemory", 1)
    refused = await pod.state_when(lambda _: "errorstat_OOM" in operator.info("errorstats"))
    assert refused.progress == before
    operator.config_set("maxmemory", 0)
    await pod.state_when(lambda state: state.progress > before)
