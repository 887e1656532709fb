"""What clients and settings do must not hold up a fence or a promotion. Each case here would, for ever."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from tests.drivers.container import HOST
from tests.drivers.postgres_support import CREDENTIALS, Pods, prepare, settings, switch
from tests.router.proxy_support import until
from underway.core import Refused
from underway.drivers import CLOSED, Posture
from underway.lab import program

pytestmark = pytest.mark.programs


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


PATIENT = {"max_standby_streaming_delay": "-1", "max_standby_archive_delay": "-1"}
STARTUP = "SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'startup'"


async def block_replay(
    active, standby, change="UPDATE numbers SET number = 2", event="RecoveryConflictSnapshot"
):
    """Returns the reader."""
    active.ask("TRUNCATE numbers; INSERT INTO numbers VALUES (1)")
    (written,) = active.ask("SELECT pg_current_wal_flush_lsn()")
    await until(lambda: standby.ask(f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == [True])
    reader = standby.client()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM numbers")
    active.ask(change)
    active.ask("VACUUM numbers")
    active.ask("INSERT INTO numbers VALUES (3)")
    await until(lambda: standby.ask(STARTUP, "operator") == [event])
    return reader


async def test_a_reader_is_warned_of_and_holds_up_neither_a_switchover_nor_a_failover(pods):
    first, second = await pods.pair(PATIENT)
    reader = await block_replay(first, second)
    await second.session.state()
    assert "a reader holds up" in (await second.session.vitals()).warnings[0]
    reader.execute("SELECT 'nobody waits for it yet'")
    await second.session.prepare()
    await until(lambda: second.ask("SELECT number FROM numbers ORDER BY 1") == [2, 3])
    await switch(first, second)

    await block_replay(second, first, "TRUNCATE numbers", "relation")
    await second.stop()
    await first.become(CLOSED)
    assert (await first.become(Posture("open"))).writable
    assert first.ask("SELECT number FROM numbers") == [3]


async def test_a_reader_cannot_pile_up_a_backlog_without_end(pods):
    active, standby = await pods.pair(PATIENT)
    await block_replay(active, standby)
    active.ask("SELECT pg_logical_emit_message(true, 'a', repeat('x', 70000000))", "operator")
    await standby.state_when(lambda _: standby.ask("SELECT number FROM numbers ORDER BY 1") == [2, 3])


async def test_a_hanging_archive_command_is_not_waited_for_and_leaves_no_gap(pods, tmp_path):
    archive = tmp_path / "archive"
    archive.mkdir()
    working = {"archive_mode": "on", "archive_command": f"test ! -e {archive}/%f && cp %p {archive}/%f"}
    old, new = await pods.pair(working)
    await old.session.configure(settings(working | {"archive_command": "trap '' TERM QUIT; sleep 600"}))
    await until(lambda: "sleep" in old.ask("SHOW archive_command", "operator")[0])
    old.ask("INSERT INTO numbers VALUES (1)")
    (hanging,) = old.ask("SELECT pg_walfile_name(pg_switch_wal() - 1)", "operator")
    old.ask("INSERT INTO numbers VALUES (2)")
    (last,) = old.ask("SELECT pg_walfile_name(pg_current_wal_lsn())", "operator")

    await switch(old, new)
    assert new.ask("SELECT number FROM numbers") == [1, 2]
    await until(lambda: (archive / hanging).exists() and (archive / last).exists())
    await until(lambda: not list((old.data / "pgdata/pg_wal/archive_status").glob("*.ready")))


async def test_a_switchover_that_would_leave_a_gap_in_the_archive_is_refused_until_that_is_mended(pods):
    # The standby's base backup begins after the first file that waits.
    active, standby = await pods.pair({"archive_mode": "on", "archive_command": "sleep 600"})
    with pytest.raises(Refused, match=r"mend config\.archive_command"):
        await standby.session.prepare()
    waiting = active.data / "pgdata/pg_wal/archive_status"
    for file in waiting.iterdir():
        os.utime(file, (time.time() - 61,) * 2)
    assert "archive_command fails or hangs" in (await active.session.vitals()).warnings[0]

    await active.session.configure(settings({"archive_mode": "on", "archive_command": "true"}))
    await active.state_when(lambda _: not list(waiting.glob("*.ready")))
    await standby.session.prepare()


async def test_no_client_holds_up_a_fence(pods, tmp_path):
    old, new = await pods.pair({"max_prepared_transactions": "2"})
    old.ask("SELECT pg_create_logical_replication_slot('changes', 'pgoutput', failover => true)", "operator")
    old.ask("BEGIN; INSERT INTO numbers VALUES (1); PREPARE TRANSACTION 'undecided'")
    source = (
        f"--dbname=host={HOST} port={old.port} user=replicator dbname=postgres options=-cwal_sender_timeout=0"
    )
    decoding = ["--slot=changes", "--start", "--file=-", "-oproto_version=1", "-opublication_names=none"]
    commands = [
        [program("postgres").parent / "pg_recvlogical", source, *decoding],
        [program("postgres").parent / "pg_basebackup", source, "-cfast", "-r32", "-D", tmp_path / "backup"],
    ]
    with contextlib.ExitStack() as stack:
        environment = {"PGPASSWORD": CREDENTIALS["replication-password"]}
        groups = [subprocess.Popen(each, env=environment, start_new_session=True) for each in commands]
        for group in groups:
            stack.callback(group.wait)
            stack.callback(os.killpg, group.pid, signal.SIGKILL)
        senders = "SELECT count(*) FROM pg_stat_replication WHERE state IN ('streaming', 'backup')"
        await until(lambda: old.ask(senders, "operator") == [4])
        for group in groups:
            os.killpg(group.pid, signal.SIGSTOP)
        old.ask("INSERT INTO numbers VALUES (2)")
        await switch(old, new)
    new.ask("COMMIT PREPARED 'undecided'")

    # As a backend does that is in code which looks for no signal.
    os.kill(new.client().info.backend_pid, signal.SIGSTOP)
    before = await new.session.state()
    fenced = await switch(new, old)
    assert fenced.incarnation == before.incarnation
    assert old.ask("SELECT number FROM numbers ORDER BY 1") == [1, 2]


async def test_the_slots_and_the_wal_file_are_changed_outside_the_pause(pods):
    old, new = await pods.pair()
    slots, file = "SELECT slot_name FROM pg_replication_slots", "SELECT pg_walfile_name(pg_current_wal_lsn())"
    old.ask("INSERT INTO numbers SELECT generate_series(1, 10000)")
    before = old.ask(file)
    for pod in new, old:
        await prepare(pod)
        await pod.session.state()
    assert (new.ask(slots), old.ask(file) > before) == (["underway_s1_e1"], True)

    await switch(old, new)
    await old.state_when(lambda _: not old.ask(slots))
    assert new.ask(slots) == ["underway_s1_e1"]
