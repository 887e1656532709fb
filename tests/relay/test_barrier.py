"""No reply leaves a router before the partner has what it shows."""

import asyncio
import os
import signal

import pytest
import valkey
from msgspec.structs import replace

from tests.relay.stage import KEY, PASSWORD
from tests.router.proxy_support import until
from underway.core.metrics import resident_bytes
from underway.drivers import Posture
from underway.drivers.valkey.barrier import sealed

pytestmark = pytest.mark.programs
OK = b"+OK\r\n"
VERSIONS = pytest.mark.parametrize("stage", ["9.1.0", "7.2.11"], indirect=True)


async def held(stage, client, command):
    """Return the coming reply, once the engine has run the command and the barrier has asked in vain."""
    engine = stage.active.operator()

    def calls(name):
        return engine.info("commandstats").get(f"cmdstat_{name}", {}).get("calls", 0)

    name = command.split()[0].lower()
    before, reply = calls(name), asyncio.ensure_future(client.ask(command))
    await until(lambda: calls(name) > before)
    asked = calls("wait")
    await until(lambda: calls("wait") > asked + 4 or reply.done())
    assert not reply.done()
    return reply


@VERSIONS
async def test_neither_a_write_nor_another_routers_read_of_it_is_answered_without_the_partner(stage):
    writer, reader = await stage.client(0), await stage.client(1)
    assert await writer.ask("SET k old") == OK
    assert await reader.ask("GET k") == b"$3\r\nold\r\n"
    stage.replication.clear()
    # There is nothing to confirm, so this needs no partner.
    assert await reader.ask("GET k") == b"$3\r\nold\r\n"
    write = await held(stage, writer, "SET k new")
    read = await held(stage, reader, "GET k")
    assert await (await stage.client(0)).ask("PING") == b"+PONG\r\n"
    stage.replication.set()
    assert (await write, await read) == (OK, b"$3\r\nnew\r\n")


async def test_replies_leave_once_the_active_is_recorded_as_alone(stage):
    client = await stage.client()
    stage.replication.clear()
    write = await held(stage, client, "INCR n")
    await stage.active.session.apply_posture(Posture("open", sealed=True))
    assert (await write, await client.ask("INCR n")) == (b":1\r\n", b":2\r\n")


async def test_under_strict_durability_reads_go_on_and_a_write_waits_for_the_next_partner(stage):
    writer, reader = await stage.client(0), await stage.client(0)
    stage.replication.clear()
    write = await held(stage, writer, "INCR n")
    await stage.active.session.apply_posture(Posture("open", guarded=True, sealed=True))
    assert await reader.ask("GET n") == await (await stage.client(1)).ask("GET n") == b"$1\r\n1\r\n"
    await stage.active.state_when(lambda state: not state.writable)
    assert (await reader.ask("INCR n")).startswith(b"-NOREPLICAS")
    assert not write.done()
    stage.replication.set()
    paired = Posture("open", followers=(stage.standby.name,), guarded=True, sealed=True)
    await stage.active.session.apply_posture(paired)
    assert await write == b":1\r\n"


async def test_a_fence_lifts_the_guard_but_releases_nothing(stage):
    client = await stage.client()
    stage.replication.clear()
    write = await held(stage, client, "INCR n")
    await stage.fence()
    await stage.fail_over()
    assert await write == b""


async def test_in_a_failover_idle_sessions_move_and_one_in_doubt_is_closed(stage):
    idle, doubtful, cut_off = await stage.client(0), await stage.client(0), await stage.client(1)
    assert await idle.ask("SELECT 3", "SET k kept") == OK
    stage.replication.clear()
    write = await held(stage, doubtful, "SET lost 1")
    old = stage.active
    await stage.fail_over(routers=[0])
    assert await write == b""
    assert await idle.ask("APPEND k !", "GET k") == b"$5\r\nkept!\r\n"
    # The other router has heard nothing, and its engine still takes writes.
    stale = asyncio.ensure_future(cut_off.ask("SET second writer"))
    await until(lambda: old.operator().exists("second") or stale.done())
    await stage.route(stage.active.address, [1])
    assert await stale in (b"", b"-NOREPLICAS Not enough good replicas to write.\r\n")


async def test_a_router_that_sleeps_through_a_switchover_delivers_what_was_applied(stage):
    client, engine = await stage.client(1), stage.active.operator()
    assert await client.ask("SET n 0") == OK
    stage.replication.clear()
    write = await held(stage, client, "INCR n")
    relay = stage.routers[1].relay_pid
    os.kill(relay, signal.SIGSTOP)
    try:
        stage.replication.set()
        await stage.hold(routers=[0])
        await stage.take_over(fenced := await stage.fence())
    finally:
        os.kill(relay, signal.SIGCONT)
    await stage.route(stage.active.address, inherits=fenced.history)
    assert engine.info()["role"] == "slave"
    assert (await write, await client.ask("INCR n")) == (b":1\r\n", b":2\r\n")


async def test_a_relay_that_crashes_starts_again_and_refuses_nobody(stage):
    client = await stage.client()
    assert await client.ask("INCR n") == b":1\r\n"
    os.kill(stage.routers[0].relay_pid, signal.SIGKILL)
    assert await client.reply() == b""
    assert await (await stage.client()).ask("INCR n") == b":2\r\n"


@VERSIONS
async def test_a_sealed_engine_admits_writers_only_through_a_router(stage):
    pod = stage.active
    for user, password in ("default", PASSWORD), ("writer", "writes"):
        with pytest.raises(valkey.AuthenticationError):
            pod.client(user, password).ping()
        assert await (await stage.client(login=f"HELLO 3 AUTH {user} {password}")).ask("SET k v") == OK
    assert pod.client("reader", "reads").get("k") == "v"
    assert pod.client("default", stage.accounts.loader_passwords[0]).set("k", "loaded")
    stranger = await stage.client(login="")
    assert (await stranger.ask("AUTH wrong")).startswith(b"-WRONGPASS")
    assert (await stranger.ask(f"AUTH {sealed(KEY, PASSWORD.encode()).decode()}")).startswith(b"-WRONGPASS")

    guarded = Posture("open", followers=(stage.standby.name,), guarded=True)
    assert not (await pod.session.apply_posture(guarded)).posture.sealed
    direct = pod.client("writer", "writes")
    number = direct.client_id()
    resealed = await pod.session.apply_posture(Posture("open", None, guarded.followers, True, sealed=True))
    assert resealed.posture.sealed and resealed.accounts == stage.accounts.revision and not resealed.obstacle
    assert str(number) not in {each["id"] for each in pod.operator().client_list()}


async def test_a_client_that_does_not_read_costs_the_router_little_and_loses_nothing(stage):
    client, other = await stage.client(), await stage.client()
    assert await client.ask("SETRANGE big 1048575 x") == b":1048576\r\n"

    def resident():
        return resident_bytes(stage.routers[0].relay_pid)

    before = resident()
    client.writer.transport.pause_reading()
    client.send(*["GET big"] * 200, "INCR done")
    while await other.ask("GET done") != b"$1\r\n1\r\n":
        await asyncio.sleep(0.01)
    for _ in range(300):
        await other.ask("INCR busy")
    assert resident() - before < 30 << 20
    client.writer.transport.resume_reading()
    assert {len(await client.reply()) for _ in range(200)} == {len("$1048576\r\n\r\n") + (1 << 20)}


async def test_without_the_barrier_the_clients_go_through_haproxy(stage):
    relayed = await stage.client()
    guarded = Posture("open", followers=(stage.standby.name,), guarded=True)
    await stage.active.session.apply_posture(guarded)
    await stage.route(stage.active.address, barrier=False)
    assert await relayed.reply() == b""
    stage.replication.clear()
    plain = await stage.client()
    assert await plain.ask("SET k v") == OK
    await stage.route(stage.active.address)
    assert await plain.reply() == b""


async def test_a_reader_that_gains_the_right_to_write_is_closed_where_it_is_past_the_routers(stage):
    pod = stage.active
    number, writer = pod.client("reader", "reads").client_id(), await stage.client(login="AUTH writer writes")
    risen = tuple(replace(each, access="write") for each in pod.settings.users)
    await pod.apply(stage.accounts, replace(pod.settings, users=risen))
    assert str(number) not in {each["id"] for each in pod.operator().client_list()}
    assert await writer.ask("SET k v") == OK
