import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import postgres_adapter
from tests.support.plain_postgres import PlainPostgres
from tests.support.waiting import until
from tests.support.witness import Write, violations


def write(count, began, ended, confirmed=True):
    return Write("router", 0, count, began, ended, confirmed)


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([write(1, 0, 1), write(2, 2, 3)], 0),
        ([write(2, 0, 2), write(1, 1, 3)], 0),
        ([write(1, 0, 1), write(1, 0, 1)], 1),
        ([write(5, 0, 1), write(3, 2, 3)], 1),
        ([write(5, 0, 1, confirmed=False), write(3, 2, 3)], 0),
    ],
    ids=["in order", "overlapping", "two writers", "undone", "a plain write may be undone"],
)
def test_it_sees_what_one_history_cannot_hold(writes, expected):
    assert len(violations(writes)) == expected


@pytest.mark.programs
def test_on_postgres_a_waiting_commit_ends_holds_up_no_other_and_is_not_confirmed(tmp_path):
    notes = {}

    def attempt(number, timeout_s=20):
        with contextlib.closing(ledger.connect(server, timeout_s)) as connection:
            connection.write(number, lambda count, _, confirmed: notes.update({number: (count, confirmed)}))

    def waiting():
        return admin.execute("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'").fetchall()

    with PlainPostgres(tmp_path / "data") as server, ThreadPoolExecutor() as pool:
        client = postgres_adapter.Client(server.host, server.username, server.password, server.port)
        ledger = postgres_adapter.Ledger(client, "test")
        attempt(10)
        with server.admin() as admin:
            admin.execute("ALTER SYSTEM SET synchronous_standby_names = 'nobody'")
        server.stop()
        server.start()
        with server.admin() as admin:
            with pytest.raises(TimeoutError):
                attempt(11, timeout_s=0.5)
            second = pool.submit(attempt, 12)
            until(lambda: len(waiting()) == 2, "both commits to reach the wait")
            for pid in waiting():
                admin.execute("SELECT pg_cancel_backend(%s)", pid)
            second.result()
        assert {number: confirmed for number, (_, confirmed) in notes.items()} == {10: True, 12: False}
        assert notes[10][0] < notes[12][0], "the count rises across a crash"
        assert {10, 12} <= ledger.stored()
