"""What keeps an application from using PostgreSQL: its login, its settings, a full volume, stale data."""

import contextlib
import os
from pathlib import Path

import psycopg
import pytest

from tests.drivers.container import accounts_of
from tests.drivers.postgres_support import CREDENTIALS, Pods, settled, switch
from tests.router.proxy_support import until
from tests.support.released import released_file
from underway.core import Unavailable
from underway.drivers import CLOSED, Posture, Stamp

pytestmark = pytest.mark.programs
VERIFIER = "SELECT rolpassword FROM pg_authid WHERE rolname = 'app'"


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


def reason(state):
    return state.obstacle and state.obstacle.reason


async def test_the_secret_is_the_truth_about_the_login(pods):
    active, standby = await pods.pair({"log_min_duration_statement": "0"})
    edited = CREDENTIALS | {"password": "edited-in-the-secret"}
    for pod in active, standby:
        pod.credentials = edited
        await pod.apply(accounts_of(pod.driver, edited))
        assert pod.admits()
    assert not active.admits(CREDENTIALS["password"])

    active.ask("ALTER DATABASE app CONNECTION LIMIT 0; ALTER ROLE app PASSWORD 'its own'")
    active.ask("ALTER ROLE app NOLOGIN VALID UNTIL '2001-01-01'", "operator")
    await active.state_when(lambda _: active.admits())
    for secret in "edited-in-the-secret", "SCRAM-SHA-256$":
        assert secret not in active.log.read_text()

    # The agent would otherwise spend that much work every few seconds.
    active.ask("SET scram_iterations = 50000; ALTER ROLE app PASSWORD 'edited-in-the-secret'")
    await active.state_when(lambda _: "$4096:" in active.ask(VERIFIER, "operator")[0])
    with active.client() as client:
        client.execute("SET scram_iterations = 50000")
        stretched = client.pgconn.encrypt_password(b"edited-in-the-secret", b"app", b"scram-sha-256").decode()
        client.execute(f"ALTER ROLE app PASSWORD '{stretched.replace('$50000:', '$+50000:')}'")
    await active.state_when(lambda _: "$4096:" in active.ask(VERIFIER, "operator")[0])


@pytest.mark.parametrize("released", [False, True], ids=["this-version", "the-last-release"])
async def test_a_standby_that_starts_with_an_edited_secret_adds_nothing_to_its_wal(pods, released):
    active, standby = await pods.pair()
    edited = CREDENTIALS | {"password": "edited-in-the-secret"}
    # As on a volume of the last release.
    (standby.data / "pgdata/underway.own-passwords").unlink()
    for pod in active, standby:
        pod.credentials = edited
        await pod.apply(accounts_of(pod.driver, edited))

    await standby.stop()
    start = released_file("src/underway/drivers/postgres/start.sh") if released else None
    restarted = pods.held(name=standby.name, credentials=edited, start=start)
    (standby.data / "pgdata").rename(restarted.data / "pgdata")
    await restarted.start()
    await restarted.ready()
    assert (await restarted.follow(active)).copies_served == 0
    assert not restarted.kept()
    await switch(active, restarted)
    assert (restarted.admits(), active.admits()) == (True, True)
    await switch(restarted, active)


async def test_a_setting_that_stops_writes_is_an_obstacle_and_so_is_a_crowd(pods):
    pod = await pods.closed({"max_connections": "10"})
    await pod.become(Posture("open"))
    await pod.session.stamp(Stamp("ours", 1))
    await pod.apply(accounts_of(pod.driver, CREDENTIALS))
    client = pod.client()
    client.execute("ALTER DATABASE app SET default_transaction_read_only = on")
    state = await pod.state_when(reason)
    assert (reason(state), "database setting" in state.obstacle.message) == ("ReadOnly", True)
    client.execute("ALTER DATABASE app RESET ALL")
    await pod.state_when(lambda state: not state.obstacle)

    client.execute("ALTER DATABASE app CONNECTION LIMIT 1")
    assert reason(await pod.state_when(reason)) == "TooManyClients"
    client.close()
    await pod.state_when(lambda state: not state.obstacle)

    pod.ask("DROP DATABASE app WITH (FORCE)", "operator")
    assert reason(await pod.state_when(reason)) == "LoginFails"


async def test_alter_system_is_refused_and_what_it_has_left_is_reported(pods):
    pod = await pods.closed()
    await until(lambda: pod.ask("SHOW allow_alter_system", "operator") == ["off"])
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        pod.ask("ALTER SYSTEM SET work_mem = '1GB'", "operator")
    await pod.state_when(lambda state: not state.replaying)
    assert (await pod.session.vitals()).warnings == ()
    pod.outrank("work_mem", "1GB")
    assert "ALTER SYSTEM has set work_mem," in (await pod.session.vitals()).warnings[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="a small file system needs root")
async def test_a_full_volume_is_told_and_leaves_no_damage(pods):
    pod = await pods.closed(volume_mib=96)
    await pod.become(Posture("open"))
    pod.ask("CREATE TABLE numbers AS SELECT 1 AS number")
    assert (await pod.session.state()).obstacle is None
    filler = Path(f"/proc/{pod.process_one.pid}/cwd/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(96 * 2**20))
    stored = (await pod.state_when(lambda state: reason(state) == "DiskFull")).stored

    with pytest.raises(psycopg.OperationalError):
        pod.ask("SELECT pg_logical_emit_message(true, 'a', repeat('x', 50000000))", "operator")
    await until(lambda: pod.log.read_text().count("No space left") > 2)
    filler.unlink()
    with contextlib.suppress(Unavailable):
        await pod.session.state()
    state = await settled(pod)
    assert (state.obstacle, state.progress >= stored) == (None, True)
    await pod.become(Posture("open"))
    pod.ask("INSERT INTO numbers VALUES (2)")
    assert pod.ask("SELECT number FROM numbers") == [1, 2]


async def test_standbys_that_are_cut_off_turn_readers_away_until_they_are_back(pods):
    active, partner = await pods.pair(stale_after_s=2)
    third = await pods.closed(stale_after_s=2)
    await partner.become(Posture("following", active.address, (third.name,)))
    await third.follow(partner)
    await third.state_when(lambda _: third.admits())
    readers = [partner.client(), third.client()]

    await active.become(CLOSED)
    for pod, reader in zip((partner, third), readers, strict=True):
        await pod.state_when(lambda _, pod=pod: not pod.admits())
        await pod.session.state()
        with pytest.raises(psycopg.OperationalError):
            reader.execute("SELECT pg_sleep(30)")
    assert "turns readers away" in (await third.session.vitals()).warnings[0]

    await active.become(Posture("open", followers=(partner.name,)))
    for pod in partner, third:
        await pod.state_when(lambda _, pod=pod: pod.admits())


async def test_no_copy_that_is_set_aside_replaces_an_earlier_one(pods):
    pod = pods.held()
    (pod.data / "set-aside").mkdir()
    for epoch in 1, 2:
        await pod.start()
        assert (await pod.ready()).blank
        await pod.become(Posture("open"))
        await pod.session.stamp(Stamp("ours", epoch))
        await pod.stop()
        await pod.erase()
    await pod.erase()
    of_an_earlier_version, first, _ = pod.kept()
    assert of_an_earlier_version.name == "set-aside"

    first.rename(pod.data / "pgdata")
    await pod.start()
    assert (await pod.ready()).stamp == Stamp("ours", 1)
