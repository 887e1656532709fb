"""Sessions leave a gateway unnoticed, and a router that leaves closes each only when it is idle."""

import pytest

from tests.drivers.container import HOST
from tests.relay.test_moving import OK, until_blocked
from tests.router.proxy_support import until
from underway.relay.impl.resp import pack
from underway.router.impl.leaving import count_sessions

pytestmark = pytest.mark.programs


async def test_a_new_passage_has_every_session_dial_anew_and_miss_nothing(stage):
    listening, popping, writer = await stage.client(0), await stage.client(0), await stage.client(1)
    await listening.ask("SUBSCRIBE news")
    popping.send("BLPOP jobs 0")
    await until_blocked(stage, 1)
    before, address = await writer.ask("CLIENT ID"), stage.active.address
    await stage.route(None, draining=address, successor=address, passage="r1")
    await stage.standby.session.redial()
    await stage.standby.state_when(lambda state: state.linked)
    await stage.route(address, [1], passage="r1")
    writer.send("PUBLISH news first", "RPUSH jobs one", "CLIENT ID")
    await stage.route(address, [0], passage="r1")
    assert [await writer.reply(), await writer.reply()] == [b":1\r\n"] * 2
    assert await writer.reply() != before
    assert await listening.reply() == pack(b"message", b"news", b"first")
    assert await popping.reply() == pack(b"jobs", b"one")
    stats = stage.active.operator().info("stats")
    assert (stats["sync_full"], stats["sync_partial_ok"]) == (1, 1)


async def test_only_idle_sessions_are_closed_and_the_others_once_they_are_answered(stage):
    silent, idle, popping, watching = await stage.client(login=""), *[await stage.client() for _ in range(3)]
    await watching.ask("WATCH n")
    popping.send("BLPOP jobs 0")
    await until_blocked(stage, 1)
    await stage.routers[0].close_idle()
    assert [await idle.reply(), await silent.reply()] == [b"", b""]
    assert count_sessions(stage.ports) == 2
    await (await stage.client(1)).ask("RPUSH jobs one")
    assert [await popping.reply(), await popping.reply()] == [pack(b"jobs", b"one"), b""]
    assert [await watching.ask(each) for each in ("MULTI", "INCR n", "EXEC")][::2] == [OK, b"*1\r\n:1\r\n"]
    await until(lambda: not count_sessions(stage.ports[:1]))


async def test_without_the_relay_the_engine_closes_the_idle_ones(stage):
    _idle, popping, queueing = [await stage.client() for _ in range(3)]
    await queueing.ask("MULTI")
    popping.send("BLPOP jobs 0")
    await until_blocked(stage, 1)
    assert await stage.active.session.close_idle(["192.0.2.1"]) == 0
    assert await stage.active.session.close_idle([HOST]) >= 2
    left = {each["cmd"] for each in stage.active.operator().client_list() if each["user"] == "default"}
    assert left == {"blpop", "multi"}
    assert (await stage.active.session.state()).writable
