"""On PostgreSQL too, the drill must see what it claims to see."""

import signal
from dataclasses import replace

import pytest

from tests.cli.drilling.servers import Relay, until, write_more
from tests.support.plain_postgres import PlainPostgres
from tests.support.ports import free_port
from underway.cli.drilling import Drill, Patience
from underway.core import Refused, Unavailable
from underway.drivers.capabilities import Endpoint

pytestmark = pytest.mark.programs

WRITERS = "FROM pg_stat_activity WHERE application_name = 'underway-drill'"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PlainPostgres(tmp_path_factory.mktemp("postgres") / "data") as started:
        yield started


@pytest.fixture
def target(server):
    yield Endpoint(server.host, server.port, server.username, server.password, server.database)
    assert not tables(server)


def ask(server, query):
    with server.admin() as admin:
        cursor = admin.execute(query)
        return [row[0] for row in cursor] if cursor.description else None


def tables(server):
    return ask(server, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'underway%' ORDER BY 1")


def stored_writes(server):
    return sum(ask(server, f"SELECT count(*) FROM {table}")[0] for table in tables(server))


@pytest.fixture
def absent_standby(server):
    """Call it, and commits wait for a standby that never comes."""

    def wait_for(names):
        ask(server, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        ask(server, "SELECT pg_reload_conf()")

    yield wait_for
    wait_for("")


def test_a_quiet_run_finds_nothing_and_leaves_only_the_users_data(server, target):
    ask(server, "CREATE TABLE theirs AS SELECT 1")
    with Drill("postgres", target) as drill:
        write_more(drill, 300)
        drill.stop_writing()
        stored = stored_writes(server)
        result = drill.finish()
    assert (result.acknowledged, result.lost) == (stored, 0)
    assert (result.refused, result.errors, result.reconnects) == (0, 0, 0)
    assert ask(server, "TABLE theirs") == [1]


def test_it_sees_each_lost_write_and_only_its_own(server, target):
    with Drill("postgres", target) as drill:
        table = tables(server)[0]
        until(lambda: ask(server, f"SELECT count(*) > 100 FROM {table}")[0])
        with Drill("postgres", target) as other:
            ask(server, f"DELETE FROM {table} WHERE number IN (0, 31) OR number BETWEEN 64 AND 95")
            write_more(other)
            assert other.finish().lost == 0
        assert drill.finish().lost == 2 + 32


def test_it_sees_lost_tables_and_goes_on_writing(server, target):
    with Drill("postgres", target) as drill:
        before = drill.progress().acknowledged
        ask(server, f"DROP TABLE {', '.join(tables(server))}")
        until(lambda: len(tables(server)) == 4)
        result = drill.finish()
    assert result.acknowledged >= result.lost >= before > 0
    assert result.errors == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["fast shutdown", "crash"])
def test_a_shutdown_closes_connections_and_is_no_error_reply(server, target, how):
    with Drill("postgres", target) as drill:
        server.stop(how)
        until(lambda: drill.progress().refused)
        server.start()
        until(lambda: drill.progress().reconnects == 4)
        result = drill.finish()
    assert (result.lost, result.errors) == (0, 0)


@pytest.mark.parametrize(("cuts", "refused"), [(1, 0), (3, 2)])
def test_one_unanswered_connection_is_a_cut_and_more_are_refusals(server, target, cuts, refused):
    with Relay(target) as relay, Drill("postgres", relay.target) as drill:
        relay.to_cut = cuts
        ask(server, f"SELECT pg_terminate_backend(max(pid)) {WRITERS}")
        until(lambda: drill.progress().reconnects)
        result = drill.finish()
    assert (result.refused, result.reconnects, result.errors, result.lost) == (refused, 1, 0, 0)


@pytest.mark.parametrize("confirm", [False, True])
def test_a_cancelled_wait_is_acknowledged_but_not_confirmed(server, target, absent_standby, confirm):
    def all_wait():
        return ask(server, f"SELECT count(*) {WRITERS} AND wait_event = 'SyncRep'") == [4]

    with Drill("postgres", target, confirm=confirm) as drill:
        absent_standby("nobody")
        until(all_wait)
        before = drill.progress().acknowledged
        ask(server, f"SELECT pg_cancel_backend(pid) {WRITERS}")
        until(lambda: stored_writes(server) == before + 4 and all_wait())
        assert drill.progress().acknowledged == before + (0 if confirm else 4)
        absent_standby("")
        assert drill.finish().lost == 0


def test_commits_that_wait_are_a_pause_and_make_the_clients_reconnect(target, absent_standby):
    with Drill("postgres", target, patience=Patience(reply_s=0.5)) as drill:
        absent_standby("nobody")
        until(lambda: drill.progress().reconnects >= 8)
        absent_standby("")
        result = drill.finish()
    assert result.longest_pause_ms >= 500
    assert result.lost == 0


def test_clients_stay_on_an_engine_that_only_reads(server, target):
    with Drill("postgres", target) as drill:
        ask(server, "ALTER SYSTEM SET default_transaction_read_only = on")
        ask(server, "SELECT pg_reload_conf()")
        until(lambda: drill.progress().errors > 8)
        ask(server, "ALTER SYSTEM RESET default_transaction_read_only")
        ask(server, "SELECT pg_reload_conf()")
        result = drill.finish()
    assert (result.reconnects, result.lost) == (0, 0)


@pytest.mark.parametrize(
    ("mistake", "error", "says"),
    [
        ({"password": "wrong"}, Refused, "password authentication failed"),
        ({"database": "it's elsewhere"}, Refused, 'database "it\'s elsewhere" does not exist'),
        ({"database": "postgres"}, Refused, "permission denied"),
        ({"port": None}, Unavailable, "cannot reach .*: Connection refused"),
    ],
)
def test_it_says_why_it_cannot_start(target, mistake, error, says):
    wrong = replace(target, **{key: value or free_port() for key, value in mistake.items()})
    patience = Patience(start_s=10 if error is Refused else 0.5)
    with pytest.raises(error, match=says), Drill("postgres", wrong, patience=patience):
        pass
