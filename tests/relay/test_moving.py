"""A session outlasts a switchover, with all that its engine knew of it."""

import asyncio
import hashlib

import pytest

from tests.relay.stage import PASSWORD
from tests.router.proxy_support import until
from underway.relay.impl.resp import bulk_at, pack

pytestmark = pytest.mark.programs
OK = b"+OK\r\n"
VERSIONS = pytest.mark.parametrize("stage", ["9.1.0", "7.2.11"], indirect=True)


async def until_blocked(stage, count):
    await until(lambda: stage.active.operator().info("clients")["blocked_clients"] == count)


@VERSIONS
async def test_user_database_name_protocol_and_an_open_transaction_move(stage):
    client = await stage.client(login="HELLO 3 AUTH writer writes SETNAME first")
    await client.ask("SELECT 5", "CLIENT SETNAME second", "CLIENT SETINFO LIB-NAME mine", "SELECT 99")
    assert await client.ask("MULTI", "INCR n") == b"+QUEUED\r\n"
    await stage.switch_over()
    assert await client.ask("INCR n", "EXEC") == b"*2\r\n:1\r\n:2\r\n"
    await stage.switch_over()
    facts = set((await client.ask("CLIENT INFO")).decode().split())
    assert {"user=writer", "db=5", "name=second", "resp=3", "lib-name=mine"} <= facts


async def test_a_watch_that_has_moved_fails_its_transaction_and_the_next_one_works(stage):
    client = await stage.client()
    assert await client.ask("WATCH n") == OK
    await stage.switch_over()
    assert await client.ask("MULTI", "INCR n", "EXEC") == b"*-1\r\n"
    assert await client.ask("WATCH n", "MULTI", "INCR n", "EXEC") == b"*1\r\n:1\r\n"


@VERSIONS
async def test_blocked_commands_wait_on_and_miss_nothing(stage):
    popping, reading, timed, writer = [await stage.client(each % 2) for each in range(4)]
    await writer.ask("XADD s 1-1 old entry")
    popping.send("BLPOP jobs 0", "LLEN jobs")
    reading.send("XREAD BLOCK 0 STREAMS s $")
    timed.send("BLPOP none 1.5")
    await until_blocked(stage, 3)
    await stage.hold()
    await stage.take_over(fenced := await stage.fence())
    # One router is let go before the other.
    await stage.route(stage.active.address, [1], inherits=fenced.history)
    await writer.ask("XADD s 2-1 new entry", "RPUSH jobs one two")
    await stage.route(stage.active.address, [0], inherits=fenced.history)
    assert [await popping.reply(), await popping.reply()] == [pack(b"jobs", b"one"), b":1\r\n"]
    entries = await reading.reply()
    assert b"2-1" in entries and b"1-1" not in entries
    assert await timed.reply() == b"*-1\r\n"


@pytest.mark.parametrize("protocol", [2, 3])
async def test_a_subscriber_gets_each_message_once_from_a_publisher_on_another_router(stage, protocol):
    subscriber = await stage.client(0, f"HELLO {protocol} AUTH default {PASSWORD}")
    publisher, count = await stage.client(1), 0
    subscriber.send("SUBSCRIBE gone news", "PSUBSCRIBE *s", "UNSUBSCRIBE gone")
    for _ in range(4):
        await subscriber.reply()

    async def switch():
        for _ in range(6):
            await stage.switch_over()
            await until(lambda goal=count + 5: count >= goal)

    switching = asyncio.create_task(switch())
    while not switching.done():
        assert await publisher.ask(f"PUBLISH news {count}") == b":2\r\n"
        count += 1
    await switching
    heard = [int((await subscriber.reply()).split()[-1]) for _ in range(2 * count)]
    assert heard == [each // 2 for each in range(2 * count)]
    assert await publisher.ask("PUBLISH gone x") == b":0\r\n"
    assert b"pong" in (await subscriber.ask("PING")).lower()


async def test_scripts_are_there_whichever_router_has_seen_them(stage):
    loading, using = await stage.client(0), await stage.client(1)
    await loading.ask("SCRIPT LOAD return(1)")
    named = stage.active.operator().script_load("return(2)")
    assert await loading.ask(f"EVALSHA {named} 0") == b":2\r\n"
    await stage.switch_over()
    assert await using.ask(f"EVALSHA {hashlib.sha1(b'return(1)').hexdigest()} 0") == b":1\r\n"
    assert await using.ask(f"EVALSHA {named} 0") == b":2\r\n"


@VERSIONS
async def test_a_scan_misses_no_key(stage):
    client, seen, cursor = await stage.client(), set(), b"0"
    await client.ask(*(f"SET key{each} v" for each in range(2000)))
    for step in range(1000):
        if step == 10:
            await stage.switch_over()
        reply = await client.ask(f"SCAN {cursor.decode()} COUNT 100")
        seen |= {each for each in reply.split() if each.startswith(b"key")}
        if (cursor := bulk_at(reply, 4)[0]) == b"0":
            break
        assert int(cursor) < 2**53
    assert step > 10 and len(seen) == 2000


async def test_what_cannot_move_is_closed_with_no_command_in_doubt(stage):
    cases = ["HELLO 3", "CLIENT TRACKING ON"], ["MULTI", "SELECT 1", "EXEC"], ["MULTI", "NONSENSE"]
    clients = [await stage.client() for _ in cases]
    for client, commands in zip(clients, cases, strict=True):
        await client.ask(*commands)
    silent = await stage.client()
    assert await silent.send("CLIENT REPLY OFF", "INCR n").ask("CLIENT REPLY ON") == OK
    await stage.switch_over()
    assert [await each.reply() for each in (*clients, silent)] == [b""] * 4


async def test_an_aborted_switchover_keeps_even_those(stage):
    tracking, popping = await stage.client(), await stage.client()
    await tracking.ask("HELLO 3", "CLIENT TRACKING ON")
    popping.send("BLPOP jobs 0")
    await until_blocked(stage, 1)
    await stage.hold()
    await until_blocked(stage, 0)
    tracking.send("RPUSH jobs one")
    await stage.route(stage.active.address)
    assert (await tracking.reply(), await popping.reply()) == (b":1\r\n", pack(b"jobs", b"one"))


async def test_a_session_that_the_engine_closes_is_closed_and_one_that_leaves_is_served_to_the_end(stage):
    killed = await stage.client()
    stage.active.operator().client_kill_filter(_id=int((await killed.ask("CLIENT ID"))[1:]))
    assert await killed.reply() == b""

    typed = await stage.client(login="")
    typed.writer.write(f'auth "{PASSWORD}"\n\r\nset k "a b\\x21"\r\nget k\r\n'.encode())
    typed.writer.write_eof()
    assert await typed.reader.read() == OK * 2 + b"$4\r\na b!\r\n"

    worker = (await stage.client()).send("BLPOP jobs 0")
    await until_blocked(stage, 1)
    worker.writer.close()
    await until_blocked(stage, 0)


async def test_large_values_and_pipelines_pass_many_switchovers_once_each(stage):
    clients, done = [await stage.client(each % 2) for each in range(4)], False
    large = bytes(range(256)) * 12_000

    async def count(client, key, batch):
        sent = 0
        while not done:
            sent += batch
            assert await client.ask(*[f"INCR {key}"] * batch) == b":%d\r\n" % sent

    async def store(client):
        while not done:
            client.writer.write(pack(b"SET", b"large", large) + pack(b"GET", b"large"))
            assert await client.reply() == OK
            assert bulk_at(await client.reply(), 0)[0] == large

    async with asyncio.TaskGroup() as tasks:
        for client, batch in zip(clients, (1, 10, 2000), strict=False):
            tasks.create_task(count(client, f"n{batch}", batch))
        tasks.create_task(store(clients[-1]))
        for _ in range(10):
            await stage.switch_over()
            await asyncio.to_thread(stage.active.operator().ping)
        done = True


async def test_a_session_that_outlasts_the_hold_costs_no_subscriber_a_message(stage):
    slow, subscriber, publisher = await stage.client(0), await stage.client(0), await stage.client(1)
    await subscriber.ask("SUBSCRIBE news")
    slow.send("WAIT 5 0")
    await until_blocked(stage, 1)
    await stage.hold()
    publisher.send("PUBLISH news first")
    await stage.take_over(fenced := await stage.fence())
    assert stage.active.operator().pubsub_shardnumsub("underway:router:arriving")[0][1] == 1
    await stage.route(stage.active.address, inherits=fenced.history)
    assert (await publisher.reply(), await slow.reply()) == (b":1\r\n", b"")
    assert await subscriber.reply() == pack(b"message", b"news", b"first")


async def test_a_command_whose_client_has_given_up_is_not_run_by_the_next_active(stage):
    impatient, other = await stage.client(), await stage.client()
    await stage.hold()
    impatient.send("INCR n").writer.write_eof()
    assert await impatient.reply() == b""
    await stage.take_over(fenced := await stage.fence())
    await stage.route(stage.active.address, inherits=fenced.history)
    assert await other.ask("INCR n") == b":1\r\n"


async def test_a_client_may_send_a_long_pipeline_before_it_reads(stage):
    client, count = await stage.client(), 100_000
    client.writer.transport.pause_reading()
    client.writer.write(pack(b"ECHO", b"x" * 200) * count + pack(b"INCR", b"n"))
    await until(lambda: stage.active.operator().get("n"))
    client.writer.transport.resume_reading()
    replies = await client.reader.readexactly(count * len(pack(b"x" * 200)[4:]) + 4)
    assert replies.endswith(b":1\r\n")


def connections(pod):
    return {int(each["id"]) for each in pod.operator().client_list() if each["cmd"] == "NULL"}


async def test_a_session_moves_by_a_connection_that_was_opened_before_the_hold(stage):
    client = await stage.client()
    await stage.forewarn()
    await until(lambda: connections(stage.standby))
    spares = connections(stage.standby)
    assert await client.ask("INCR n") == b":1\r\n"
    await stage.hold()
    await stage.take_over(fenced := await stage.fence())
    await stage.route(stage.active.address, inherits=fenced.history)
    assert int((await client.ask("CLIENT ID"))[1:]) in spares


async def test_a_switchover_that_is_given_up_leaves_no_spare_connection(stage):
    client = await stage.client()
    await stage.forewarn()
    await until(lambda: connections(stage.standby))
    await stage.route(stage.active.address)
    await until(lambda: not connections(stage.standby))
    assert await client.ask("INCR n") == b":1\r\n"


async def test_a_spare_that_the_engine_has_closed_is_not_used(stage):
    client = await stage.client()
    await stage.forewarn()
    await until(lambda: connections(stage.standby))
    for each in connections(stage.standby):
        stage.standby.operator().client_kill_filter(_id=each)
    await stage.hold()
    await stage.take_over(fenced := await stage.fence())
    await stage.route(stage.active.address, inherits=fenced.history)
    assert await client.ask("INCR n") == b":1\r\n"


async def test_spares_leave_room_in_an_engine_that_is_nearly_full(stage):
    for _ in range(5):
        await stage.client()
    engine = stage.standby.operator()
    engine.config_set("maxclients", engine.info("clients")["connected_clients"] + 25)
    await stage.forewarn()
    await until(lambda: connections(stage.standby))
    assert len(connections(stage.standby)) == 1
