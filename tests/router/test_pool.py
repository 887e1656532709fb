"""The pool, with a real PgBouncer behind a real HAProxy, and engines that the driver has set up."""

import asyncio
import base64
import contextlib
import os
import re
import shlex
import signal
import subprocess

import psycopg
import pytest
from msgspec.structs import replace

from tests.drivers.container import HOST, accounts_of
from tests.drivers.postgres_support import CREDENTIALS, Pods, settings, switch
from tests.drivers.test_postgres_users import HOSTILE, PASSWORD, alone
from tests.router.certificates import mount
from tests.router.proxy_support import PATIENCE_S, running, until
from tests.router.test_client_tls import AUTHORITY, workdir  # noqa: F401
from tests.router.test_engine_tls import USERS, engine_files, identity  # noqa: F401
from tests.support.plain_postgres import unprivileged
from tests.support.ports import free_ports
from underway.api import Database, User, names
from underway.drivers import Account, Credential, Posture, Stamp
from underway.drivers.capabilities import Trust
from underway.lab import program
from underway.router.impl.haproxy import HAProxy, Limits
from underway.router.impl.leaving import count_sessions
from underway.router.route import Route

# ruff: noqa: F811
pytestmark = pytest.mark.programs

KEY = "the-routers-key"


@pytest.fixture
async def pods(tmp_path):
    pods = Pods(tmp_path)
    yield pods
    await pods.remove()


@pytest.fixture
def start(workdir, identity):
    (pgbouncer := workdir / "pgbouncer").write_text(
        f'#!/bin/sh\nexec {shlex.join(unprivileged("pgbouncer"))} "$@"\n'
    )
    pgbouncer.chmod(0o755)

    def started(route, pgbouncer=pgbouncer, **more):
        more |= {"identity": identity, "limits": Limits(reread_s=0.05), "pgbouncer": pgbouncer}
        return running(HAProxy(program("haproxy"), workdir, [route], "0.0.0.0", **more))

    return started


def keyed(pod, revision="first", keys=(KEY,), reencrypted=False, **users):
    current, *others = (Credential("", each) for each in keys)
    router = Account(current=current, previous=next(iter(others), None))
    accounts = accounts_of(pod.driver, CREDENTIALS, revision, **users)
    return replace(accounts, router=router, reencrypted=reencrypted)


def pooled(pod, **changes):
    port, pool_port = free_ports(2)
    route = Route("s1", port, "data", 1, pod.address, offer="postgres", key=KEY)
    return replace(route, pool_port=pool_port, pool_size=4, **changes)


async def log_in(route, user="app", password=CREDENTIALS["password"], dbname="app", **more):
    where = {"host": HOST, "port": route.pool_port, "connect_timeout": PATIENCE_S} | more
    return await psycopg.AsyncConnection.connect(
        user=user, password=password, dbname=dbname, autocommit=True, **where
    )


async def value(connection, query="SELECT current_setting('cluster_name')", *parameters):
    async with asyncio.timeout(PATIENCE_S):
        return (await (await connection.execute(query, parameters or None)).fetchone())[0]


async def who(route, *login, **more):
    """The role that a new client is, or why it is turned away."""
    try:
        async with await log_in(route, *login, **more) as connection:
            return await value(connection, "SELECT session_user")
    except psycopg.OperationalError as error:
        return f"refused: {error}"


async def test_every_user_gets_in_with_its_own_password_and_to_its_own_databases(pods, start):
    pod = await alone(pods)
    users = User(name=HOSTILE, access="read"), User(name="tenant", access="owner", databases=("reports",))
    declared = replace(settings(), users=users, databases=(Database(name="reports"),))
    await pod.apply(keyed(pod, **{HOSTILE: PASSWORD, "tenant": PASSWORD}), declared)
    pod.ask("CREATE ROLE by_hand LOGIN PASSWORD 'typed'", "operator")
    pod.ask("CREATE ROLE expired LOGIN PASSWORD 'typed' VALID UNTIL '2020-01-01'", "operator")
    async with start(route := pooled(pod)):
        assert await who(route) == "app"
        assert await who(route, HOSTILE, PASSWORD) == HOSTILE
        assert await who(route, "tenant", PASSWORD, "reports") == "tenant"
        assert await who(route, "by_hand", "typed") == "by_hand"
        assert "pg_hba.conf rejects" in await who(route, "tenant", PASSWORD, "app")
        assert "does not exist" in await who(route, dbname="absent")
        assert "authentication failed" in await who(route, "app", "wrong")
        assert "no such user" in await who(route, "expired", "typed")
        assert "no such user" in await who(route, "operator", CREDENTIALS["operator-password"])
        assert "refused" in await who(route, "pgbouncer", "", "pgbouncer")
        assert "refused" in await who(route, dbname="pgbouncer")
        assert "unsupported startup parameter" in await who(route, options="-c search_path=elsewhere")
        assert await who(route) == "app"
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        psycopg.connect(
            host=HOST, port=pod.port, user="by_hand", password="typed", dbname="postgres"
        ).execute("SELECT * FROM underway_pool.secret_of('app')")


async def test_a_switchover_waits_between_transactions_and_closes_nothing(pods, start):
    old, new = await pods.pair()
    await old.apply(keyed(old))
    await new.apply(keyed(new))
    async with start(route := pooled(old)) as proxy, await log_in(route) as idle, await log_in(route) as busy:
        idle.prepare_threshold = 0
        assert await value(idle) == old.name
        await busy.execute("BEGIN; INSERT INTO numbers VALUES (1)")
        assert not await proxy.pools.pause("s1")
        # The pause ends by itself.
        assert await value(idle) == old.name
        await busy.execute("COMMIT")
        assert await proxy.pools.pause("s1")
        await proxy.set_route(replace(route, revision=2, address=None, draining=old.address))
        waiting, arriving = asyncio.create_task(value(idle)), asyncio.create_task(who(route))
        await switch(old, new)
        await proxy.set_route(replace(route, revision=3, address=new.address))
        assert (await waiting, await arriving) == (new.name, "app")
        assert await value(busy, "SELECT count(*) FROM numbers") == 1


async def test_a_new_key_and_a_new_password_close_no_session(pods, start):
    pod = await alone(pods)
    await pod.apply(keyed(pod))
    async with start(route := pooled(pod)) as proxy, await log_in(route) as early:
        first = Credential("app", CREDENTIALS["password"])
        app = Account(current=Credential("app_alt", PASSWORD), previous=first)
        await pod.apply(keyed(pod, "second", ("new", KEY), app=app))
        assert await who(route, "app_alt", PASSWORD) == "app_alt"
        await proxy.set_route(replace(route, key="new"))
        await pod.apply(keyed(pod, "third", ("new",), app=app))
        lookups = pod.ask("SELECT rolname FROM pg_roles WHERE rolname LIKE 'underway\\_pool\\_%'", "operator")
        assert len(lookups) == 1
        assert [await who(route), await who(route, "app_alt", PASSWORD)] == ["app", "app_alt"]
        assert await value(early) == pod.name
        await pod.apply(keyed(pod, "fourth", ("new",), app=replace(app, previous=None)))
        assert "authentication failed" in await who(route)


@pytest.mark.parametrize("own", [False, True], ids=["our certificate", "the user's"])
async def test_tls_is_verified_at_the_pool_and_kept_up_to_the_engine(pods, start, workdir, tmp_path, own):
    engine_files(tmp_path / "tls")
    logging = settings({"log_min_duration_statement": "0"})
    pod = pods.held(replace(logging, internal_tls=True), tls_path=str(tmp_path / "tls"))
    pod.trust = Trust(names.engines_host("s1"), (tmp_path / "tls/ca.crt").read_text())
    await pod.start()
    await pod.ready()
    await pod.become(Posture("open"))
    await pod.session.stamp(Stamp("ours", 1))
    await pod.apply(keyed(pod, reencrypted=own))
    shown = mount(workdir / "users", USERS.issue("users", "*.data.svc")) if own else workdir / "identity"
    verified = {"host": "s1-pool.data.svc", "hostaddr": HOST, "sslrootcert": shown / "ca.crt"}
    route = pooled(pod, tls_addresses=((pod.address, pod.address),))
    async with start(route, client_tls=shown if own else None) as proxy:
        plain = await log_in(route, sslmode="disable")
        assert await value(plain, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
        await proxy.set_route(replace(route, tls="postgres"))
        with pytest.raises(psycopg.OperationalError):
            async with asyncio.timeout(PATIENCE_S):
                while True:
                    await value(plain)
        assert await who(route, sslmode="verify-full", **verified) == "app"
        assert "SSL required" in await who(route, sslmode="disable")
        assert "authentication failed" in await who(route, "app", "wrong", sslmode="require")
    assert (tmp_path / "1/state/postgres/pool-passwords").exists() == own
    scripts = map(base64.b64decode, re.findall(r"COPY \(SELECT '([^']+)'", pod.log.read_text()))
    secrets = [value.encode() for key, value in CREDENTIALS.items() if key.endswith("password")]
    assert not [each for each in scripts if any(secret in each for secret in secrets)]


async def test_a_pool_that_dies_refuses_nobody_and_one_that_is_dropped_frees_its_port(pods, start):
    pod = await alone(pods)
    await pod.apply(keyed(pod))
    async with start(route := pooled(pod)) as proxy:
        assert await who(route) == "app"
        os.kill(killed := proxy.pools.pids["s1"], signal.SIGKILL)
        await until(lambda: proxy.pools.pids["s1"] != killed)
        assert await who(route) == "app"
        assert not proxy.pools.troubles
        await proxy.set_route(replace(route, pool_port=0, pool_size=0))
        assert "Connection refused" in await who(route)
        assert await who(route, port=route.port) == "app"


async def test_an_image_without_pgbouncer_says_so_and_serves_the_plain_service(pods, start, workdir):
    pod = await alone(pods)
    async with start(route := pooled(pod), pgbouncer=workdir / "absent") as proxy:
        await until(lambda: proxy.pools.troubles)
        assert "not found" in proxy.pools.troubles["s1"]
        assert await who(route, port=route.port) == "app"


async def test_a_router_that_leaves_closes_only_sessions_between_transactions(pods, start):
    pod = await alone(pods)
    await pod.apply(keyed(pod))
    async with start(route := pooled(pod)) as proxy, contextlib.AsyncExitStack() as stack:
        ports = route.pool_port, route.pool_port, route.port, route.port
        sessions = [await stack.enter_async_context(await log_in(route, port=port)) for port in ports]
        idle, busy = sessions[::2], sessions[1::2]
        for each in busy:
            await each.execute("BEGIN; SELECT")
        await proxy.close_idle()
        assert await pod.session.close_idle(["192.0.2.1"]) == 0
        assert await pod.session.close_idle([HOST]) == 2
        with pytest.raises(psycopg.OperationalError):
            await value(idle[0])
        with pytest.raises(psycopg.errors.AdminShutdown):
            await value(idle[1])
        assert count_sessions([route.pool_port]) == 1
        for each in busy:
            assert await value(each) == pod.name
            await each.execute("COMMIT")
        async with asyncio.timeout(PATIENCE_S):
            while count_sessions(proxy.ports()):
                await proxy.close_idle()
                await pod.session.close_idle([HOST])


async def test_a_dump_has_nothing_that_another_server_could_not_restore(pods):
    pod = await alone(pods)
    await pod.apply(keyed(pod))
    login = "-h", HOST, "-p", str(pod.port), "-U", "operator"
    environment = {"PGPASSWORD": CREDENTIALS["operator-password"]}
    dump = subprocess.check_output([program("pg_dumpall"), *login], env=environment, text=True)
    assert "CREATE ROLE underway_pool" in dump
    assert "secret_of" not in dump
    assert "SCHEMA underway_pool" not in dump


async def test_a_pause_cuts_no_login_to_the_engine(pods, start):
    pod = await alone(pods)
    await pod.apply(keyed(pod))
    async with start(route := pooled(pod)) as proxy, await log_in(route) as busy, await log_in(route) as late:
        await busy.execute("BEGIN; SELECT")
        # The kernel takes the second connection, which the server then leaves unanswered.
        os.kill(pod.pid, signal.SIGSTOP)
        try:
            waiting = asyncio.create_task(value(late))
            async with asyncio.timeout(PATIENCE_S):
                while count_sessions([route.port]) < 3:
                    await asyncio.sleep(0.005)
            await busy.execute("COMMIT")
            assert await waiting == pod.name
            assert not await proxy.pools.pause("s1")
        finally:
            os.kill(pod.pid, signal.SIGCONT)
        assert await value(late) == pod.name


async def test_a_standby_dials_its_source_anew_and_commits_go_on(pods):
    active, standby = await pods.pair()
    senders = "SELECT pid FROM pg_stat_replication WHERE application_name = 's1-e2'"
    before = active.ask(senders, "operator")
    await standby.session.redial()
    await standby.state_when(lambda state: state.linked)
    active.ask("INSERT INTO numbers VALUES (1)")
    assert active.ask(senders, "operator") not in (before, [])
