"""Logical slots follow the active, and their consumers cannot stand in for the partner."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess

import psycopg
import pytest

from tests.drivers.container import HOST, PATIENCE_S
from tests.drivers.postgres_support import Pods, settings, settled, switch
from tests.router.proxy_support import until
from underway.core import Unavailable
from underway.drivers import CLOSED, Posture
from underway.drivers.postgres.settings import NOBODY
from underway.lab import program

pytestmark = pytest.mark.programs

PASSWORD = "correct horse"
CREATE = "SELECT pg_create_logical_replication_slot('{}', 'test_decoding')"
SLOTS = "SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical' AND failover ORDER BY 1"
CONFIRMED = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'changes'"
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{}'"
TRIGGERS = "SELECT evtname FROM pg_event_trigger"


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


def admin(pod, query):
    """The first column, as the operator in the applications' database."""
    login = {"user": "operator", "password": pod.credentials["operator-password"], "dbname": "app"}
    with psycopg.connect(host=HOST, port=pod.port, autocommit=True, **login) as client:
        cursor = client.execute(query)
        return [row[0] for row in cursor] if cursor.description else None


async def probing(pods, condition):
    """Probe the engines as the agent does, until the condition holds."""
    async with asyncio.timeout(PATIENCE_S):
        while True:
            for pod in pods:
                await pod.session.state()
            with contextlib.suppress(psycopg.OperationalError):
                if condition():
                    return
            await asyncio.sleep(0.03)


async def copied(active, *standbys, names=("changes",)):
    await probing(
        [active, *standbys], lambda: all(each.ask(SLOTS, "operator") == list(names) for each in standbys)
    )
    for standby in standbys:
        await standby.state_when(lambda state: state.linked)


def numbers_in(text):
    return [int(number) for number in re.findall(r"number\[integer\]:(\d+)", text)]


def consume(pod):
    return numbers_in(
        " ".join(admin(pod, "SELECT data FROM pg_logical_slot_get_changes('changes', NULL, NULL)"))
    )


def admit_reader(pod):
    """A role with REPLICATION, until the engine is next told a posture."""
    pod.ask(f"CREATE ROLE reader LOGIN REPLICATION PASSWORD '{PASSWORD}'", "operator")
    with (pod.data.parent / "state/postgres/hba.conf").open("a") as file:
        file.write("host app reader all scram-sha-256\n")
    pod.ask("SELECT pg_reload_conf()", "operator")


@contextlib.contextmanager
def receiving(pod, file, name="consumer", user="operator"):
    """pg_recvlogical, which confirms what it has once a second."""
    source = f"--dbname=host={HOST} port={pod.port} user={user} dbname=app application_name={name}"
    password = pod.credentials["operator-password"] if user == "operator" else PASSWORD
    file.touch()
    with subprocess.Popen(
        [program("pg_recvlogical"), source, "-Schanges", "--start", "--no-loop", "-F1", "-s1", "-f", file],
        env={"PGPASSWORD": password},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def stalled(active, standby):
    active.outrank("wal_sender_timeout", "1h")
    (receiver,) = standby.ask("SELECT pid FROM pg_stat_wal_receiver", "operator")
    os.kill(receiver, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(receiver, signal.SIGCONT)


@pytest.mark.parametrize("version", ["17.10", pytest.param("18.6", marks=pytest.mark.soak)])
async def test_an_idle_slot_follows_switchovers_and_a_failover_and_is_dropped_everywhere(pods, version):
    first, second = await pods.pair(version=version)
    assert second.ask("SHOW hot_standby_feedback") == ["off"]
    admin(first, CREATE.format("changes"))
    first.ask("INSERT INTO numbers VALUES (1)")
    with pytest.raises(Unavailable, match=r"no copy of the slot changes yet.*pg_drop_replication_slot"):
        await second.session.prepare()
    await copied(first, second)
    assert second.ask("SHOW hot_standby_feedback") == ["on"]

    await switch(first, second)
    second.ask("INSERT INTO numbers VALUES (2)")
    assert consume(second) == [1, 2]
    await probing([first], lambda: first.ask(CONFIRMED) == second.ask(CONFIRMED))
    second.ask("INSERT INTO numbers VALUES (3)")

    await first.become(CLOSED)
    second.ask("SET synchronous_commit = local; INSERT INTO numbers VALUES (99)")
    await second.crash()
    await first.become(Posture("open", followers=(second.name,)))
    first.ask("INSERT INTO numbers VALUES (4)")
    await settled(second)
    await second.follow(first)
    assert "pg_rewind: Done!" in second.log.read_text()
    await copied(first, second)
    await switch(first, second)
    assert consume(second) == [3, 4]

    admin(second, "SELECT pg_drop_replication_slot('changes')")
    await copied(second, first, names=())
    await probing([first], lambda: first.ask("SHOW hot_standby_feedback") == ["off"])


async def test_a_new_third_engine_gets_the_wal_and_the_snapshot_that_an_old_slot_needs(pods):
    active, partner = await pods.pair({"wal_keep_size": "0"})
    admin(active, CREATE.format("changes"))
    # Decoding is to begin amid a transaction, where only the saved snapshot makes it consistent.
    with (writer := active.client()).transaction():
        writer.execute("SELECT pg_current_xact_id()")
        (amid,) = admin(active, "SELECT pg_log_standby_snapshot()")
        writer.execute("INSERT INTO numbers VALUES (1)")
    assert consume(active) + consume(active) + consume(active) == [1]
    behind = f"SELECT '{amid}' - restart_lsn FROM pg_replication_slots WHERE slot_name = 'changes'"
    assert 0 < active.ask(behind)[0] < 100
    for number in 2, 3:
        active.ask(f"INSERT INTO numbers VALUES ({number})")
        admin(active, "SELECT pg_switch_wal()")
    active.ask("INSERT INTO numbers VALUES (4)")
    await copied(active, partner)
    admin(active, "CHECKPOINT")

    third = await pods.closed({"wal_keep_size": "0"})
    await partner.become(Posture("following", active.address, (third.name,)))
    await third.follow(partner)
    await copied(active, partner, third)
    partner.signal_all(signal.SIGSTOP)
    await third.become(CLOSED)
    await third.become(Posture("open"))
    assert consume(third) == [2, 3, 4]


async def test_a_consumer_neither_passes_a_stalled_partner_nor_confirms_in_its_name(pods, tmp_path):
    active, standby = await pods.pair()
    admin(active, CREATE.format("changes"))
    streaming = "SELECT active FROM pg_replication_slots WHERE slot_name = 'changes'"
    with receiving(active, tmp_path / "first") as consumer:
        await until(lambda: active.ask(streaming) == [True])
        await probing([active], lambda: active.ask(SLOTS) == ["changes"])
        assert consumer.wait(PATIENCE_S), "it is ended once, for its slot to be changed"

    admit_reader(active)
    await probing([active], lambda: active.ask(TRIGGERS))
    with receiving(active, tmp_path / "refused", standby.name.upper(), "reader") as impostor:
        assert "reserved for a standby" in impostor.communicate(timeout=PATIENCE_S)[1]
    dump = subprocess.run(
        [program("pg_dump"), f"host={HOST} port={active.port} user=operator dbname=app"],
        env={"PGPASSWORD": active.credentials["operator-password"]},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "numbers" in dump.stdout
    assert "underway" not in dump.stdout
    await until(lambda: standby.ask(TRIGGERS))
    admin(active, "DROP ROLE reader")
    # Nobody logs in to this database on the active, which would mend what the trigger has left behind.
    await probing([active], lambda: not standby.ask(TRIGGERS))
    await probing([active], lambda: not any(active.ask("SELECT dathasloginevt FROM pg_database", "operator")))

    # With no trigger, an impostor gets in.
    with stalled(active, standby), receiving(active, tmp_path / "seen", standby.name) as impostor:
        await until(lambda: active.ask(streaming) == [True])
        commit = asyncio.create_task(asyncio.to_thread(active.ask, "INSERT INTO numbers VALUES (1)"))
        await until(lambda: admin(active, WAITING.format("SyncRep")) == [1])
        (now,) = admin(active, "SELECT now()")
        replied = f"SELECT count(*) FROM pg_stat_replication WHERE sync_priority > 0 AND reply_time > '{now}'"
        await until(lambda: admin(active, f"{replied}::timestamptz + '1 s'") == [1])
        assert admin(active, WAITING.format("WaitForStandbyConfirmation")) == [1]
        await active.session.state()
        assert impostor.wait(PATIENCE_S)
        assert "took a standby's application_name" in (await active.session.vitals()).warnings[-1]
        assert (commit.done(), numbers_in((tmp_path / "seen").read_text())) == (False, [])
    await commit

    await active.become(Posture("open", guarded=True))
    with receiving(active, tmp_path / "nobody", NOBODY):
        senders = "SELECT sync_priority FROM pg_stat_replication WHERE state = 'streaming' AND usename = user"
        await until(lambda: admin(active, senders))
        assert admin(active, senders) == [0]


@pytest.mark.soak
async def test_a_slot_without_room_on_the_standby_and_one_that_holds_wal_are_warned_of(pods):
    config = {"max_slot_wal_keep_size": "24MB", "wal_keep_size": "0", "max_replication_slots": "3"}
    active, standby = await pods.pair(config)
    standby.ask("SELECT pg_create_physical_replication_slot(n) FROM unnest('{a,b,c}'::name[]) n", "operator")
    admin(active, CREATE.format("changes"))

    async def warned(pod, text):
        async with asyncio.timeout(PATIENCE_S):
            while not any(text in each for each in (await pod.session.vitals()).warnings):
                await probing([active, standby], lambda: True)
                await asyncio.sleep(0.05)

    def write(files):
        for _ in range(files):
            active.ask("INSERT INTO numbers VALUES (1)")
            admin(active, "SELECT pg_switch_wal()")
        active.ask("INSERT INTO numbers VALUES (1)")
        admin(active, "CHECKPOINT")

    await warned(standby, "no copy of the slot changes, which a failover would lose: config.max_replication")
    with pytest.raises(Unavailable, match="max_replication_slots must be higher"):
        await standby.session.prepare()
    standby.ask("SELECT pg_drop_replication_slot('a')", "operator")
    await copied(active, standby)
    write(4)
    await warned(active, "the slot changes holds much WAL")
    write(5)
    await warned(active, "the slot changes is lost")
    await copied(active, standby, names=())
    await standby.session.prepare()
    assert (await standby.session.vitals()).warnings == ()


@pytest.mark.soak
async def test_an_engine_with_a_logical_slot_starts_although_config_lowers_wal_level(pods):
    first = await pods.closed()
    await first.become(Posture("open"))
    admin(first, CREATE.format("changes"))
    await first.stop()
    second = pods.held(settings({"wal_level": "replica"}))
    (first.data / "pgdata").rename(second.data / "pgdata")
    await second.start()
    await second.ready()
    assert "wal_level stays at logical" in (await second.session.vitals()).warnings[0]


@pytest.mark.soak
async def test_engines_without_logical_decoding_switch_over_as_before(pods):
    old, new = await pods.pair({"wal_level": "replica"})
    await switch(old, new)
    assert new.ask("SHOW wal_level") == ["replica"]
    assert (await new.session.vitals()).warnings == ()


async def test_a_standby_that_dials_anew_lets_go_of_the_connection_for_its_slots_too(pods):
    def senders():
        return set(first.ask("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walsender'", "operator"))

    def follows_the_slot():
        first.ask("INSERT INTO numbers SELECT count(*) FROM numbers")
        consume(first)
        return probing([first, second], lambda: first.ask(CONFIRMED) == second.ask(CONFIRMED))

    first, second = await pods.pair()
    admin(first, CREATE.format("changes"))
    await copied(first, second)
    await follows_the_slot()
    before = senders()
    await second.session.redial()
    await follows_the_slot()
    await probing([first, second], lambda: len(before - senders()) == 2)
