"""What is particular to PostgreSQL, on real engines. The conformance suite has the rest."""

import asyncio
import os
import signal

import psycopg
import pytest

from tests.drivers.postgres_support import CREDENTIALS, Pods, settings
from tests.router.proxy_support import until
from underway.core import Refused, Unavailable
from underway.drivers import CLOSED, Posture, Stamp
from underway.drivers.postgres.settings import RESERVED, needs_restart

pytestmark = pytest.mark.programs


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


def alone_with(follower):
    return Posture("open", followers=(follower.name,))


def numbers(pod):
    return pod.ask("SELECT number FROM numbers ORDER BY 1")


def idle_checkpointer(pod):
    """Stopped at work, it would hold locks."""
    pod.ask("CHECKPOINT", "operator")
    return pod.ask("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'", "operator")[0]


async def test_a_standby_whose_replay_a_reader_holds_up_is_still_detached(pods):
    active, standby = await pods.pair()
    await until(lambda: standby.ask("SELECT to_regclass('numbers') IS NOT NULL") == [True])
    standby.client().execute("BEGIN; SELECT FROM numbers")
    active.ask("TRUNCATE numbers")
    waiting = "SELECT wait_event_type FROM pg_stat_activity WHERE backend_type = 'startup'"
    await until(lambda: standby.ask(waiting, "operator") == ["Lock"])
    assert (await standby.session.apply_posture(CLOSED)).posture == CLOSED
    await active.state_when(lambda state: not state.followed)


async def test_an_old_active_is_rewound_and_what_only_it_had_is_set_aside(pods):
    old, new = await pods.pair()
    old.ask("INSERT INTO numbers VALUES (1)")
    await new.become(CLOSED)
    await old.become(Posture("open"), awaited=[new.name])
    old.ask("INSERT INTO numbers VALUES (2)")
    await old.kill()
    await new.become(alone_with(old))
    new.ask("INSERT INTO numbers VALUES (3)")

    assert (await old.ready()).posture == CLOSED
    assert (await old.follow(new)).copies_served == 0
    await until(lambda: numbers(old) == [1, 3])

    opened = pods.held()
    (kept,) = old.kept()
    kept.rename(opened.data / "pgdata")
    await opened.start()
    await opened.ready()
    await opened.become(Posture("open"))
    assert numbers(opened) == [1, 2]


async def test_two_engines_that_were_promoted_from_one_point_are_told_apart(pods):
    first, second = await pods.pair()
    fenced = await first.become(Posture("fenced", followers=(second.name,)))
    await second.state_when(lambda state: state.position >= fenced.position)
    await second.become(CLOSED)
    twins = [await each.become(Posture("open")) for each in (first, second)]
    assert twins[0].history == twins[1].history
    first.ask("INSERT INTO numbers VALUES (1)")
    second.ask("INSERT INTO numbers SELECT 2 FROM generate_series(1, 500)")

    await first.become(CLOSED)
    await second.become(alone_with(first))
    assert (await first.follow(second)).copies_served == 1
    assert set(numbers(first)) == {2}
    assert [(each / "PG_VERSION").exists() for each in first.kept()] == [True]


@pytest.mark.soak
async def test_wal_is_kept_for_a_standby_that_is_away_up_to_a_cap(pods):
    active, standby = await pods.pair({"max_slot_wal_keep_size": "40MB", "wal_keep_size": "0"})

    async def away_for(files):
        await standby.become(CLOSED)
        await active.become(Posture("open"), awaited=[standby.name])
        for number in range(files):
            active.ask(f"INSERT INTO numbers VALUES ({number})")
            active.ask("SELECT pg_switch_wal()", "operator")
        active.ask("CHECKPOINT", "operator")
        (warning,) = (await active.session.vitals()).warnings
        kept = active.ask("SELECT sum(size) FROM pg_ls_waldir()", "operator")[0]
        await active.become(alone_with(standby))
        return warning, kept, (await standby.follow(active)).copies_served

    warning, _, copies = await away_for(7)
    assert ("over half" in warning, copies) == (True, 1), "only the first copy"
    warning, kept, copies = await away_for(25)
    assert ("will copy afresh" in warning, copies) == (True, 2)
    assert kept <= 48 * 2**20
    await until(lambda: len(numbers(standby)) == 32)
    assert (await active.session.vitals()).warnings == ()
    assert not standby.kept()


@pytest.mark.soak
async def test_a_standby_that_restarts_amid_many_savepoints_returns(pods):
    active, standby = await pods.pair()
    await active.become(alone_with(standby))
    client = active.client()
    with client.transaction():
        for number in range(80):
            client.execute(f"SAVEPOINT a; INSERT INTO numbers VALUES ({number})")
        active.ask("CHECKPOINT", "operator")
        position = (await active.session.state()).position
        await until(lambda: standby.ask("SELECT pg_last_wal_replay_lsn() - '0/0'")[0] >= position)
        await standby.stop()
    await standby.start()
    assert (await standby.ready()).posture.barred, "it could not have let the agent in as a standby"
    await standby.become(CLOSED)
    await standby.follow(active)
    await until(lambda: len(numbers(standby)) == 80)


@pytest.mark.soak
async def test_a_standby_with_lower_limits_than_its_source_goes_on_replaying(pods):
    old, new = await asyncio.gather(pods.closed(), pods.closed({"max_connections": "150"}))
    await old.become(alone_with(new))
    await old.session.stamp(Stamp("ours", 1))
    await new.follow(old)
    fenced = await old.become(Posture("fenced", followers=(new.name,)))
    await new.state_when(lambda state: state.position >= fenced.position)
    await new.become(alone_with(old))
    await new.session.stamp(Stamp("ours", 2))
    await old.follow(new)
    assert (
        await old.state_when(lambda state: state.stamp == Stamp("ours", 2))
    ).incarnation == fenced.incarnation


@pytest.mark.soak
async def test_a_base_backup_that_is_killed_begins_again(pods):
    active, standby = await asyncio.gather(pods.closed(), pods.closed())
    await active.become(alone_with(standby))
    await active.session.stamp(Stamp("ours", 1))
    # The backup begins with a checkpoint.
    os.kill(checkpointer := idle_checkpointer(active), signal.SIGSTOP)
    await standby.become(Posture("following", active.address))
    await standby.state_when(lambda state: state.copying)
    pid = int((standby.data.parent / "state/postgres/copy").read_text().split()[-1])
    await until(lambda: os.getpgid(pid) == pid)
    os.killpg(pid, signal.SIGKILL)
    os.kill(checkpointer, signal.SIGCONT)
    assert (await standby.follow(active)).copies_served == 2


async def test_the_guard_is_reported_only_once_commits_wait(pods):
    pod = await pods.closed()
    await pod.become(Posture("open"))
    checkpointer = idle_checkpointer(pod)
    guarded = Posture("open", followers=("s1-e2",), guarded=True)
    os.kill(checkpointer, signal.SIGSTOP)
    assert not (await pod.session.apply_posture(guarded)).posture.guarded
    pod.ask("CREATE TABLE still_acknowledged ()")
    os.kill(checkpointer, signal.SIGCONT)
    await pod.become(guarded)


async def test_a_commit_that_waited_for_the_guard_needs_no_timer_to_return(pods):
    active, standby = await pods.pair()
    for pod in active, standby:
        for timer in "wal_receiver_status_interval", "wal_receiver_timeout", "wal_sender_timeout":
            pod.outrank(timer, "1h")
            await until(lambda pod=pod, timer=timer: pod.ask(f"SHOW {timer}", "operator") == ["1h"])
    await active.become(Posture("open", followers=(standby.name,), guarded=True, barred=True))
    commit = asyncio.create_task(asyncio.to_thread(active.client().execute, "INSERT INTO numbers VALUES (1)"))
    await until(lambda: numbers(standby) == [1])
    assert not commit.done()
    await active.become(Posture("open", followers=(standby.name,), guarded=True))
    # The server logs its running transactions every 15 s, which would do it too.
    await asyncio.wait_for(commit, 5)


async def test_a_deposed_agent_cannot_come_back_in_after_a_fence(pods):
    pod = await pods.closed()
    await pod.become(Posture("open"))
    deposed, pod.session = pod.session, None
    # Holds the shutdown up, so that the fence returns with the server still away.
    checkpointer = idle_checkpointer(pod)
    os.kill(checkpointer, signal.SIGSTOP)
    stopping = await deposed.apply_posture(Posture("fenced"))
    assert stopping.loading

    await pod.connect()
    os.kill(checkpointer, signal.SIGCONT)
    fenced = await pod.state_when(lambda state: not state.loading)
    assert (fenced.incarnation, fenced.posture) == (stopping.incarnation, Posture("fenced"))
    with pytest.raises(Unavailable, match="another operator"):
        await deposed.apply_posture(Posture("open"))
    assert (await pod.session.state()).posture == Posture("fenced")


async def test_a_slow_fence_does_not_look_like_a_loss_when_one_exec_fails(pods):
    pod = await pods.closed()
    shell, failures = pod.shell, []

    async def busy_shell(text):
        if not failures:
            failures.append(text)
            raise Unavailable("timed out")
        return await shell(text)

    pod.shell = busy_shell
    await pod.ready()
    await pod.become(Posture("open"))
    checkpointer = idle_checkpointer(pod)
    os.kill(checkpointer, signal.SIGSTOP)
    await pod.session.apply_posture(Posture("fenced"))
    assert (await pod.session.state()).loading
    assert failures

    os.kill(checkpointer, signal.SIGCONT)
    assert (await pod.state_when(lambda state: not state.loading)).posture == Posture("fenced")


async def test_a_slot_that_cannot_be_made_does_not_make_the_engine_look_down(pods):
    pod = await pods.closed({"max_replication_slots": "0"})
    assert (await pod.become(Posture("open", followers=("s1-e2",)))).writable
    assert (await pod.session.state()).writable


async def test_settings_and_roles(pods):
    hostile = "it's \\ a\ninclude '/etc/passwd' $(OPERATOR_PASSWORD)"
    pod = await pods.closed({"work_mem": "5MB", "archive_command": hostile, "archive_mode": "on"})
    incarnation = (await pod.become(Posture("open"))).incarnation
    assert pod.ask("SHOW archive_command", "operator") == [hostile]

    async def configured(work_mem):
        await until(lambda: pod.ask("SHOW work_mem") == [work_mem])

    await configured("5MB")
    await pod.session.configure(settings({"work_mem": "6MB"}))
    await configured("6MB")
    for config, says in (
        ({"work_mem": "lots"}, "work_mem: .* refuses"),
        ({"wok_mem": "1"}, "wok_mem: .* no such"),
    ):
        with pytest.raises(Refused, match=says):
            await pod.session.configure(settings(config))
    await pod.become(Posture("fenced"))
    assert (await pod.become(Posture("open"))).incarnation == incarnation
    await configured("6MB")

    at_start = pod.ask("SELECT name FROM pg_settings WHERE context = 'postmaster'", "operator")
    assert [name for name in at_start if not needs_restart(name) and name not in RESERVED] == []

    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        pod.ask("SELECT pg_promote()")
    assert pod.ask("SELECT rolname FROM pg_roles WHERE rolsuper") == ["operator"]
    verifiers = pod.ask("SELECT rolpassword FROM pg_authid WHERE rolcanlogin", "operator")
    assert [each.split("$")[0] for each in verifiers] == ["SCRAM-SHA-256"] * 3
    seen = pod.log.read_text() + "".join(pod.arguments())
    assert not [secret for key, secret in CREDENTIALS.items() if key != "username" and secret in seen]


async def test_a_kept_volume_opens_with_new_passwords_and_lower_limits_but_not_another_major(pods):
    first = await pods.closed({"max_connections": "120"})
    await first.become(Posture("open"))
    await first.session.stamp(Stamp("ours", 1))
    first.ask("CREATE TABLE numbers AS SELECT 7 AS number")
    await first.stop()

    later = pods.held(settings(image="postgres:18.1"))
    (first.data / "pgdata").rename(later.data / "pgdata")
    await later.start()
    await until(lambda: "The volume holds PostgreSQL 17" in later.log.read_text())
    await later.stop()

    second = pods.held(credentials=first.driver.new_credentials())
    (later.data / "pgdata").rename(second.data / "pgdata")
    await second.start()
    assert (await second.ready()).stamp == Stamp("ours", 1)
    await second.become(Posture("open"))
    assert numbers(second) == [7]
    assert "max_connections stays at 120" in (await second.session.vitals()).warnings[0]


async def test_a_standby_that_crashes_as_it_begins_to_stream_a_new_timeline_starts_again(pods):
    old, new = await pods.pair()
    fenced = await old.become(Posture("fenced", followers=(new.name,)))
    await new.state_when(lambda state: state.position >= fenced.position)
    await new.become(Posture("open", followers=(old.name,), guarded=True))
    theirs, own = (each.data / "pgdata/pg_wal" for each in (new, old))
    await until(lambda: len({*theirs.glob("*.history")}) > len({*own.glob("*.history")}))
    history = max(theirs.glob("*.history"))
    first = min(theirs.glob(history.stem + "?" * 16))
    (own / history.name).write_bytes(history.read_bytes())
    (own / first.name).write_bytes(first.read_bytes()[:8192].ljust(first.stat().st_size, b"\0"))
    await old.crash()
    assert (await old.ready()).position >= fenced.position
    await old.become(Posture("following", new.address))
    await new.state_when(lambda state: state.writable)

    # A segment that is past the fork may hold confirmed commits.
    position = (await new.session.state()).position
    await old.state_when(lambda state: state.position >= position)
    await old.crash()
    await old.ready()
    assert (own / first.name).exists()
