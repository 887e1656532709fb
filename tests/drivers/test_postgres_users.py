"""Declared databases and users, and their passwords, in real servers."""

import subprocess

import psycopg
import pytest
from msgspec.structs import replace

from tests.drivers.container import HOST, accounts_of
from tests.drivers.postgres_support import CREDENTIALS, Pods, settings, switch
from underway.api import Database, User
from underway.drivers import Account, Credential, Posture, Stamp
from underway.lab import program

pytestmark = pytest.mark.programs

HOSTILE = """x"; DROP ROLE app; --' $$ {} %s, all #\\"""
PASSWORD = """it's "typed" \\ $$ by hand"""


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


async def alone(pods):
    pod = await pods.closed()
    await pod.become(Posture("open"))
    await pod.session.stamp(Stamp("ours", 1))
    return pod


async def declare(pod, *users, databases=(), revision="first", **accounts):
    declared = replace(settings(), users=users, databases=tuple(databases))
    passwords = {user.name: PASSWORD for user in users} | accounts
    await pod.apply(accounts_of(pod.driver, CREDENTIALS, revision, **passwords), declared)


def log_in(pod, user, database="app", password=None):
    known = {"app": CREDENTIALS["password"], "operator": CREDENTIALS["operator-password"]}
    login = {"user": user, "password": password or known.get(user, PASSWORD), "dbname": database}
    return psycopg.connect(host=HOST, port=pod.port, autocommit=True, **login)


def run(pod, user, statement, database="app", password=None):
    with log_in(pod, user, database, password) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def may(pod, user, statement="SELECT", database="app", password=None):
    try:
        run(pod, user, statement, database, password)
    except (psycopg.errors.InsufficientPrivilege, psycopg.OperationalError):
        return False
    return True


async def test_each_access_allows_just_its_work_also_on_what_is_made_later(pods):
    pod = await alone(pods)
    run(pod, "app", "CREATE TABLE early (id serial)")
    users = [
        User(name=access, access=access) for access in ("read", "write", "owner", "monitor", "replication")
    ]
    await declare(
        pod,
        *users,
        User(name="tenant", access="owner", databases=("reports",)),
        databases=[Database(name="reports")],
    )
    run(pod, "owner", "CREATE SCHEMA later CREATE TABLE rows (id serial)")
    run(pod, "tenant", "CREATE TABLE sums (id serial)", "reports")
    allowed = {
        ("SELECT * FROM early, later.rows", "app"): "read write owner replication app",
        ("INSERT INTO early DEFAULT VALUES; INSERT INTO later.rows DEFAULT VALUES", "app"): "write owner app",
        ("ALTER TABLE later.rows SET (fillfactor = 90)", "app"): "owner app",
        ("SELECT * FROM sums", "reports"): "read write owner replication app tenant",
        ("ALTER TABLE sums SET (fillfactor = 90)", "reports"): "owner app tenant",
        ("ALTER DATABASE app CONNECTION LIMIT -1", "reports"): "",
        ("SELECT", "app"): "read write owner monitor replication app",
        ("SELECT pg_ls_waldir()", "app"): "monitor",
        ("SELECT * FROM pg_authid", "app"): "",
        ("SELECT pg_promote()", "app"): "",
        ("DELETE FROM underway.stamp", "postgres"): "",
    }
    everyone = [*(user.name for user in users), "app", "tenant"]
    for (statement, database), wanted in allowed.items():
        assert [user for user in everyone if may(pod, user, statement, database)] == wanted.split(), statement


async def test_names_stay_text_and_a_removed_user_is_locked_with_its_data_kept(pods):
    pod = await alone(pods)
    owner = User(name=HOSTILE, access="owner", databases=(HOSTILE,))
    reader = User(name="+app", access="read", databases=(HOSTILE,))
    databases = [Database(name=HOSTILE, extensions=("uuid-ossp",))]
    await declare(pod, owner, reader, databases=databases)
    run(pod, HOSTILE, "CREATE TABLE kept AS SELECT uuid_nil()", HOSTILE)
    assert [may(pod, "+app", database=each) for each in (HOSTILE, "app")] == [True, False]
    with log_in(pod, HOSTILE, HOSTILE) as session:
        await declare(pod, reader, databases=databases, revision="second")
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT")
    assert not may(pod, HOSTILE, database=HOSTILE)
    assert run(pod, "+app", "SELECT count(*) FROM kept", HOSTILE) == [(1,)]
    await declare(pod, replace(reader, access="monitor"), databases=databases, revision="third")
    assert not may(pod, "+app", "SELECT * FROM kept", HOSTILE)


async def test_two_logins_alternate_with_the_same_rights_and_ownership(pods):
    pod = await alone(pods)
    run(pod, "app", "ALTER ROLE app SET search_path = public, other")
    old, new = Credential("app", CREDENTIALS["password"]), Credential("app_alt", "second")
    await declare(pod, app=Account(current=old, next=new))
    with log_in(pod, "app_alt", password="second") as session:
        session.execute("DISCARD ALL")
        session.execute("CREATE TABLE made ()")
        assert session.execute("SHOW search_path").fetchall() == [("public, other",)]
        await declare(pod, revision="second", app=Account(current=new))
        assert not may(pod, "app")
        assert session.execute("SELECT tableowner FROM pg_tables WHERE tablename = 'made'").fetchall() == [
            ("app",)
        ]
        await declare(pod, revision="third", app=Account(current=Credential("app", "third")))
        session.execute("DROP TABLE made")
    assert (may(pod, "app_alt", password="second"), may(pod, "app", password="third")) == (False, True)


async def test_a_username_in_a_secret_takes_over_no_other_role(pods):
    pod = await alone(pods)
    run(pod, "operator", "CREATE ROLE dba LOGIN PASSWORD 'own'")
    await pod.session.configure(replace(settings(), users=(User(name="analyst", access="read"),)))
    taking = Account(current=Credential("dba", "taken"))
    await pod.session.keep_accounts(accounts_of(pod.driver, CREDENTIALS, analyst=taking))
    assert (
        "name of another role"
        in (await pod.state_when(lambda state: state.accounts_problem)).accounts_problem
    )
    assert may(pod, "dba", password="own")


async def test_underways_own_passwords_rotate_and_a_pod_with_the_old_ones_goes_on(pods):
    active, standby = await pods.pair()
    first, new = accounts_of(active.driver, CREDENTIALS), active.driver.new_credentials()
    pairs = {key: (each.current, Credential("", new[key])) for key, each in first.own.items()}
    for revision, account in enumerate(
        (
            lambda old, new: Account(current=old, next=new),
            lambda old, new: Account(current=new, previous=old),
            lambda old, new: Account(current=new),
        )
    ):
        own = {key: account(*pair) for key, pair in pairs.items()}
        accounts = replace(first, revision=str(revision), own=own)
        for pod in active, standby:
            await pod.apply(accounts)
    assert not may(active, "operator")
    await switch(active, standby)
    active.credentials = new | {"password": CREDENTIALS["password"]}
    await active.crash()
    await active.ready()
    await active.follow(standby)
    assert active.kept() == []
    assert active.log.read_text().count("authentication failed") == 1
    assert "authentication failed" not in standby.log.read_text()


async def test_a_dump_of_everything_restores_with_no_error_and_its_roles_log_in(pods):
    old, new = await alone(pods), await alone(pods)
    for pod in old, new:
        await declare(pod)
    for statement in (
        "CREATE ROLE shop LOGIN PASSWORD 'weak'",
        "CREATE ROLE clerk LOGIN PASSWORD 'weak'",
        "CREATE ROLE staff ROLE clerk",
        "CREATE DATABASE orders OWNER shop",
        "CREATE DATABASE stock OWNER shop",
    ):
        run(old, "operator", statement)
    run(old, "operator", "CREATE EXTENSION pg_stat_statements; CREATE EXTENSION hstore", "orders")
    run(old, "shop", "CREATE TABLE t AS SELECT 'a=>1'::hstore; GRANT SELECT ON t TO staff", "orders", "weak")

    def tool(name, pod, *arguments, **more):
        environment = {"PGHOST": HOST, "PGPORT": str(pod.port), "PGUSER": "operator"}
        environment["PGPASSWORD"] = CREDENTIALS["operator-password"]
        command = [program(name), *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True, **more)

    dump = tool("pg_dumpall", old).stdout
    assert "underway" not in dump
    errors = [
        each for each in tool("psql", new, "postgres", input=dump).stderr.splitlines() if "ERROR" in each
    ]
    # Any server has its first role already, and ours have three more things.
    assert {each.split('"')[1] for each in errors} == {"app", "operator", "replicator"}
    assert run(new, "clerk", "SELECT hstore->'a' FROM t", "orders", "weak") == [("1",)]
    stored = dict(run(new, "operator", "SELECT rolname, split_part(rolpassword, ':', 1) FROM pg_authid"))
    assert (stored["clerk"], stored["app"]) == ("SCRAM-SHA-256$4096", "SCRAM-SHA-256$1")


async def test_names_that_are_not_utf8_stop_neither_the_probes_nor_a_new_user(pods):
    pod = await alone(pods)
    run(
        pod,
        "operator",
        "CREATE DATABASE legacy ENCODING LATIN1 LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0",
    )
    run(pod, "operator", 'CREATE DATABASE "café"', "legacy")
    run(pod, "operator", 'CREATE ROLE "café"', "legacy")
    await pod.ready()
    await declare(pod, User(name="analyst", access="read"))
    assert may(pod, "analyst")


async def test_no_user_holds_up_the_agent_or_outlasts_its_removal_on_any_engine(pods):
    active, standby = await pods.pair()
    writer, reports = User(name="writer", access="write"), [Database(name="reports")]
    for pod in active, standby:
        await declare(pod, writer, User(name="keeper", access="read"), databases=reports)
    run(
        active,
        "app",
        "ALTER DATABASE reports SET local_preload_libraries = 'nope'; ALTER DATABASE app SET role = app",
    )
    holding, reading = log_in(active, "writer"), log_in(standby, "writer")
    with holding, reading:
        holding.execute("BEGIN; SET ROLE NONE; ALTER ROLE writer PASSWORD 'mine'")
        extended = [Database(name="app", extensions=("pg_buffercache",)), *reports]
        accounts = accounts_of(active.driver, CREDENTIALS, "second", keeper=PASSWORD)
        for pod in active, standby:
            await pod.session.keep_accounts(accounts)
            await pod.session.configure(
                replace(settings(), users=(User(name="keeper", access="read"),), databases=tuple(extended))
            )
            await pod.state_when(lambda state: state.accounts == "second")
        for session in holding, reading:
            with pytest.raises(psycopg.OperationalError):
                session.execute("SELECT")
    assert not [each for each in (await active.session.vitals()).warnings if "cannot be" in each]
    assert [may(active, "keeper", f"SELECT FROM {each}") for each in ("numbers", "pg_buffercache")] == [
        True,
        False,
    ]
