"""How far a copy of PostgreSQL has got, across crashes, fences and promotions."""

import signal

import pytest

from tests.drivers.postgres_support import Pods, settled
from underway.drivers import CLOSED, Posture

pytestmark = pytest.mark.programs


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


async def test_a_whole_copy_never_has_less_than_it_had_stored(pods):
    pod = await pods.closed()
    await pod.become(Posture("open"))
    pod.ask("CREATE TABLE numbers AS SELECT 1 AS number")
    (committed,) = pod.ask("SELECT pg_current_wal_flush_lsn() - '0/0'")
    await pod.session.state()
    # The WAL writer flushes whole pages, and so only a part of this record.
    pod.client("operator").execute("BEGIN; SELECT pg_logical_emit_message(true, 'a', repeat('x', 3000000))")
    stored = (await pod.state_when(lambda state: state.position > committed + 1_000_000)).stored
    assert stored >= committed

    await pod.kill()
    assert (await settled(pod)).progress >= stored
    assert (opened := await pod.become(Posture("open"))).progress >= opened.stored >= stored
    assert (await pod.become(Posture("fenced"))).progress >= opened.stored


async def test_a_copy_that_lacks_one_commit_is_the_earlier_after_its_crash_recovery(pods):
    active, standby = await pods.pair()
    client = active.client()
    client.execute("BEGIN; INSERT INTO numbers VALUES (1)")
    ((name, offset),) = client.execute("SELECT * FROM pg_walfile_name_offset(pg_current_wal_insert_lsn())")
    client.execute("COMMIT")
    stored = (await active.session.state()).stored
    await standby.become(CLOSED)
    active.signal_all(signal.SIGSTOP)
    with (active.data / "pgdata/pg_wal" / name).open("r+b") as wal:
        wal.seek(offset)
        wal.write(bytes(24))
    await active.crash()
    await standby.kill()

    whole, short = await settled(standby), await settled(active)
    assert short.position > whole.position, "the checkpoints of its recovery"
    assert short.progress < stored <= whole.progress
    await active.kill()
    assert (await settled(active)).progress == short.progress
