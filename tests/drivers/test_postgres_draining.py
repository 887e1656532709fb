"""How a fence ends the clients' sessions: with which error, and with nothing applied that is not answered."""

import asyncio
import itertools
import select
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.drivers.postgres_support import Pods, switch
from tests.router.proxy_support import until
from underway.drivers import Posture

pytestmark = pytest.mark.programs

SHUTDOWN, READ_ONLY = "57P01", "25006"
INSERT = "INSERT INTO numbers VALUES (%s)"


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


def autocommit(client, number):
    client.execute(INSERT, [number])


def transaction(begin):
    def write(client, number):
        client.execute(begin)
        client.execute("SELECT 1")
        time.sleep(0.01)
        client.execute(INSERT, [number])
        time.sleep(0.01)
        client.execute("COMMIT")

    return write


WRITERS = [
    *[(autocommit, {SHUTDOWN})] * 4,
    (transaction("BEGIN"), {SHUTDOWN}),
    (transaction("BEGIN ISOLATION LEVEL SERIALIZABLE"), {SHUTDOWN}),
    (transaction("BEGIN READ WRITE"), {SHUTDOWN}),
    (transaction("BEGIN ISOLATION LEVEL READ COMMITTED"), {SHUTDOWN, READ_ONLY}),
    (transaction("BEGIN ISOLATION LEVEL REPEATABLE READ"), {SHUTDOWN, READ_ONLY}),
]


def last_words(client, work):
    """The code of the error that ends a session. libpq hands on one that meets an idle client as a notice."""
    codes = []
    client.add_notice_handler(lambda notice: codes.append(notice.sqlstate))
    with pytest.raises(psycopg.Error) as raised:
        work()
    return raised.value.sqlstate or (codes and codes[-1])


async def test_busy_clients_get_the_shutdowns_error_and_just_what_was_answered_is_applied(pods):
    old, new = await pods.pair()
    numbers, answered = itertools.count(), []

    def keep_writing(client, write):
        def work():
            for number in numbers:
                write(client, number)
                answered.append(number)

        return last_words(client, work)

    with ThreadPoolExecutor(len(WRITERS)) as threads:
        for _ in range(2):
            endings = [threads.submit(keep_writing, old.client(), write) for write, _ in WRITERS]
            enough = len(answered) + 100
            await until(lambda enough=enough: len(answered) > enough)
            await switch(old, new)
            for ending, (_, codes) in zip(endings, WRITERS, strict=True):
                assert ending.result() in codes
            assert new.ask("SELECT number FROM numbers ORDER BY 1") == sorted(answered)
            old, new = new, old


async def test_a_transaction_under_way_finishes_while_the_other_sessions_are_closed(pods):
    old, new = await pods.pair()
    under_way, idle, abandoned = (old.client() for _ in range(3))
    abandoned.execute("BEGIN; INSERT INTO numbers VALUES (0)")
    await until(lambda: abandoned.execute("SELECT clock_timestamp() - now() > '1 s'").fetchone()[0])
    under_way.execute("BEGIN; SELECT FROM numbers")
    fence = asyncio.create_task(old.become(Posture("fenced", followers=(new.name,))))

    for client in idle, abandoned:
        await until(lambda client=client: select.select([client], [], [], 0)[0])
    under_way.execute("INSERT INTO numbers VALUES (1); COMMIT")
    await fence
    for client in under_way, idle, abandoned:
        assert last_words(client, lambda client=client: client.execute("COMMIT")) == SHUTDOWN
    await old.become(Posture("open"))
    old.ask("INSERT INTO numbers VALUES (2)")
    assert old.ask("SELECT number FROM numbers") == [1, 2]
    assert old.ask("SHOW transaction_isolation") == ["read committed"]


async def test_a_transaction_that_does_not_finish_is_rolled_back(pods):
    old, new = await pods.pair()
    client = old.client()
    work = "BEGIN; INSERT INTO numbers VALUES (1); SELECT pg_sleep(600); COMMIT"
    ending = asyncio.create_task(asyncio.to_thread(last_words, client, lambda: client.execute(work)))
    await until(lambda: old.ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    await switch(old, new)
    assert (await ending, new.ask("SELECT number FROM numbers")) == (SHUTDOWN, [])


async def fence_after(old, new, client):
    """Begin the fence, and return it once that client's transaction is being waited for."""
    fencing = asyncio.create_task(old.become(Posture("fenced", followers=(new.name,))))
    while client.execute("SHOW default_transaction_deferrable").fetchone() != ("on",):
        await asyncio.sleep(0.001)
    return fencing


@pytest.mark.parametrize("commit", ["COMMIT", "COMMIT; SELECT 1"])
async def test_a_commit_is_answered_though_its_session_takes_a_snapshot_next(pods, commit):
    old, new = await pods.pair()
    (client := old.client()).execute("LISTEN jobs")
    client.execute("BEGIN; INSERT INTO numbers VALUES (1); NOTIFY jobs")
    fencing = await fence_after(old, new, client)
    assert (await asyncio.to_thread(client.execute, commit)).statusmessage == "COMMIT"
    await fencing


async def test_a_temporary_table_is_dropped_without_its_session_being_killed(pods):
    old, new = await pods.pair()
    (client := old.client()).execute("CREATE TEMPORARY TABLE draft (line int)")
    await old.connect()
    client.execute("BEGIN; SELECT")
    fencing = await fence_after(old, new, client)
    await asyncio.to_thread(client.execute, "COMMIT")
    await fencing
    assert "abnormal database system shutdown" not in old.log.read_text()
