"""Who may write and who may follow, on real engines."""

import asyncio
import contextlib
import os
import signal
import time

import pytest
from valkey import ResponseError

from tests.drivers.valkey_support import HOST
from tests.router.proxy_support import until
from underway.drivers import CLOSED, Posture, Stamp

pytestmark = pytest.mark.programs
newest = pytest.mark.parametrize("pods", ["9.1.0"], indirect=True)


def takes_a_write(pod):
    try:
        return pod.application.set("probe", "x")
    except ResponseError:
        return False


async def test_an_engine_starts_closed_even_with_data_on_disk(pods):
    pod = await pods.closed()
    first = await pod.session.state()
    assert (first.posture, first.blank, first.stamp) == (CLOSED, True, None)
    assert not takes_a_write(pod)
    await pod.session.apply_posture(Posture("open", followers=("s1-e2",)))
    pod.application.set("kept", "yes")

    await pod.kill()
    second = await pod.ready()
    assert (second.posture, second.blank) == (CLOSED, False)
    assert second.incarnation != first.incarnation
    assert not takes_a_write(pod)
    await pod.session.apply_posture(Posture("open"))
    assert pod.application.get("kept") == "yes"


async def test_every_posture_can_follow_every_other(pods):
    pod, source = await pods.closed(), await pods.closed()
    postures = [
        CLOSED,
        Posture("open"),
        Posture("open", followers=("a",), guarded=True, barred=True),
        Posture("open", followers=("a", "b"), guarded=True),
        Posture("following", source.address, ("b",)),
    ]
    for before in postures:
        for after in postures:
            await pod.session.apply_posture(before)
            state = await pod.session.apply_posture(after)
            assert state.posture == after
            assert takes_a_write(pod) == state.writable == (after == Posture("open"))


async def test_a_switchover_to_the_other_version_loses_nothing_and_needs_no_full_copy(pods):
    old = await pods.open()
    new = await pods.follower_of(old, version="9.1.0" if pods.version == "9.0.3" else "9.0.3")
    for _ in range(100):
        old.application.incr("count")

    fenced = await old.session.apply_posture(Posture("fenced", followers=(new.name,)))
    assert fenced.posture == Posture("fenced", followers=(new.name,))
    await new.state_when(lambda state: (state.history, state.position) == (fenced.history, fenced.position))
    await new.session.apply_posture(Posture("open", followers=(old.name,), guarded=True))
    await old.session.apply_posture(Posture("following", new.address))

    assert (await new.state_when(lambda state: state.writable)).copies_served == 0
    assert new.application.incr("count") == 101
    assert not takes_a_write(old)


@newest
async def test_a_fence_does_not_end_by_itself(pods):
    active = await pods.open()
    await active.session.apply_posture(fence := Posture("fenced"))
    assert (await (await active.connect()).state()).posture == fence
    pause = active.operator().info("clients")
    assert pause["paused_actions"] == "write"
    assert pause["paused_timeout_milliseconds"] > 10 * 365 * 86_400_000


async def test_only_the_admitted_follower_can_attach(pods):
    active = await pods.open()
    partner, stranger = await pods.follower_of(active), await pods.closed()
    await stranger.session.apply_posture(Posture("following", active.address))
    operator = active.operator()
    await until(lambda: any(entry["username"] == "follower-s1-e3" for entry in operator.acl_log()))
    assert not (await stranger.session.state()).linked

    await active.session.apply_posture(Posture("open", guarded=True))
    assert not takes_a_write(active)
    assert not (await active.session.state()).followed
    await partner.state_when(lambda state: not state.linked)


@newest
async def test_the_guard_refuses_writes_within_its_bound_at_the_worst_moment(pods):
    # Valkey counts lag in whole seconds of the day, and looks at it once a second from its start. So
    # the worst is an engine started late in a second, and a last acknowledgement early in one.
    active = pods.held()
    await until(lambda: 0.6 < time.time() % 1 < 0.7)
    await active.start()
    await active.ready()
    standby = await pods.follower_of(active)
    await until(lambda: time.time() % 1 < 0.1)
    active.application.set("confirmed", "x")
    assert active.application.wait(1, 0) == 1
    os.kill(standby.pid, signal.SIGSTOP)
    frozen_at = asked_at = time.monotonic()

    while takes_a_write(active):
        assert asked_at - frozen_at <= active.driver.self_fence_s(active.settings)
        await asyncio.sleep(0.01)
        asked_at = time.monotonic()
    assert not (await active.session.state()).writable


@pytest.mark.parametrize("config", [{}, {"aof-use-rdb-preamble": "no", "repl-diskless-sync": "no"}])
async def test_the_stamp_survives_a_flush_a_full_copy_and_a_restart(pods, config):
    stamp = Stamp("abc123", 7)
    active = await pods.open(config)
    await active.session.stamp(Stamp("abc123", 6))
    assert (await active.session.stamp(stamp)).stamp == stamp
    active.application.flushall()
    assert active.application.dbsize() == 0
    state = await active.session.state()
    assert (state.stamp, state.blank) == (stamp, False)

    standby = await pods.follower_of(active, config)
    assert (await standby.session.state()).stamp == stamp
    for pod in (standby, active):
        await pod.stop()
        await pod.start()
        assert (await pod.ready()).stamp == stamp


async def test_an_engine_that_is_out_of_memory_can_still_be_stamped_and_keeps_its_limit(pods):
    pod = await pods.open({"maxmemory": "1"})
    assert (await pod.session.stamp(Stamp("abc", 2))).stamp == Stamp("abc", 2)
    with pytest.raises(ResponseError, match="maxmemory"):
        pod.application.set("more", "x")


async def test_a_spare_that_was_turned_away_never_settles_for_a_copy_without_a_position(pods):
    """A partner without its own link refuses PSYNC. The spare then tries SYNC, which carries no history."""
    active, partner, spare = await pods.open(), await pods.closed(), await pods.closed()
    await partner.session.apply_posture(Posture("following", active.address, (spare.name,)))

    async def relay(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                if data.split()[-1:] == [b"SYNC"] and not fell_back.is_set():
                    fell_back.set()
                    await partner_linked.wait()
                writer.write(data)

    async def serve(reader, writer):
        answers, requests = await asyncio.open_connection(HOST, partner.port)
        relays.add(writer)
        await asyncio.gather(relay(reader, requests), relay(answers, writer))
        relays.remove(writer)

    fell_back, partner_linked, relays = asyncio.Event(), asyncio.Event(), set()
    async with await asyncio.start_server(serve, HOST, 0) as between:
        await spare.session.apply_posture(
            Posture("following", f"{HOST}:{between.sockets[0].getsockname()[1]}")
        )
        await until(fell_back.is_set)
        await active.session.apply_posture(Posture("open", followers=(partner.name,)))
        history = (await partner.state_when(lambda state: state.linked)).history
        partner_linked.set()
        assert (await spare.state_when(lambda state: state.linked)).history == history
        await spare.session.apply_posture(CLOSED)
        await until(lambda: not relays)


@newest
async def test_a_spare_stops_serving_reads_once_its_source_has_lost_the_active(pods):
    """Only the active pings, so the spare's own link times out, and is not given back."""
    config = {"repl-timeout": "2"}
    active = await pods.open(config)
    partner, spare = await pods.follower_of(active, config), await pods.closed(config)
    await partner.session.apply_posture(Posture("following", active.address, (spare.name,)))
    await spare.session.apply_posture(Posture("following", partner.address))
    await spare.state_when(lambda state: state.linked)
    os.kill(active.pid, signal.SIGSTOP)
    await spare.state_when(lambda state: not state.linked)
    await until(lambda: "reply to PSYNC from primary: -MASTERDOWN" in spare.log.read_text())
    with pytest.raises(ResponseError, match="MASTER is down"):
        spare.application.get("key")


@pytest.mark.parametrize("pods", ["9.1.0", "7.2.11"], indirect=True)
@pytest.mark.parametrize("outcome", ["switched", "given up"])
async def test_a_write_that_meets_the_fence_gets_no_error_and_is_applied_once_at_most(pods, outcome):
    old = await pods.open()
    new, operator = await pods.follower_of(old), old.operator()
    await old.session.apply_posture(Posture("fenced", followers=(new.name,)))
    if outcome == "switched":
        await new.session.apply_posture(Posture("open", followers=(old.name,), guarded=True))
        await old.state_when(lambda _: not operator.info("replication")["connected_slaves"])
    answers, requests = await asyncio.open_connection(HOST, old.port)
    with contextlib.closing(requests):
        requests.write(f"AUTH {old.credentials['password']}\r\nINCR count\r\n".encode())
        assert await answers.readline() == b"+OK\r\n"
        if outcome == "switched":
            await old.session.apply_posture(Posture("following", new.address))
            assert await answers.readline() == b""
            await old.state_when(lambda state: state.linked)
            assert old.application.get("count") is None
        else:
            await old.session.apply_posture(Posture("open", followers=(new.name,), guarded=True))
            assert await answers.readline() == b":1\r\n"
