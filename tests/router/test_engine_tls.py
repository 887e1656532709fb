"""TLS that every Service offers, and TLS from the router to engines, with a real HAProxy and real engines."""

import asyncio
import contextlib
import socket
import ssl
import struct
import subprocess

import psycopg
import pytest
import valkey.asyncio
from msgspec.structs import replace

from tests.router.certificates import Authority, mount
from tests.router.proxy_support import PATIENCE_S, Client, engine, running, until, worker_pids
from tests.router.test_client_tls import (  # noqa: F401
    AUTHORITY,
    GSSENC_REQUEST,
    NAME,
    SLEEPERS,
    SSL_REQUEST,
    Session,
    a,
    log_in,
    plain_answer,
    workdir,
)
from tests.router.test_gateway import cluster, free_range, pair  # noqa: F401
from tests.support.plain_postgres import PlainPostgres
from tests.support.plain_valkey import PlainValkey
from tests.support.ports import free_ports
from tests.support.waiting import eventually
from underway.api import names
from underway.lab import program
from underway.router.impl.haproxy import HAProxy, Limits
from underway.router.route import Route

# ruff: noqa: F811
pytestmark = pytest.mark.programs

HOST = names.engines_host("s1")
ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
USERS = Authority("the user's")
STARTUP = struct.pack(">II", 18, 196608) + b"user\0app\0\0"


@pytest.fixture
def identity(workdir):
    return mount(workdir / "identity", AUTHORITY.issue("cluster", "*.data.svc"))


@pytest.fixture
def start(workdir, identity):
    def started(*initial, client_tls=None):
        options = {"client_tls": client_tls, "identity": identity, "limits": Limits(reread_s=0.05)}
        return running(HAProxy(program("haproxy"), workdir, list(initial), "127.0.0.1", **options))

    return started


def engine_files(folder, authority=AUTHORITY, host=HOST):
    mount(folder, authority.issue("engine", host, aliases=[NAME]))
    (folder / "tls.key").chmod(0o600)
    return folder / "tls.crt", folder / "tls.key"


@pytest.fixture
async def secure(workdir):
    """Starts a stand-in that takes only TLS, and returns its address."""
    async with contextlib.AsyncExitStack() as stack:

        async def started(name, **certificate):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*engine_files(workdir / name, **certificate))
            return await stack.enter_async_context(engine(name, tls=context))

        yield started


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    folder = tmp_path_factory.mktemp("postgres")
    certificate, key = engine_files(folder / "tls")
    with PlainPostgres(folder / "data", ssl="on", ssl_cert_file=certificate, ssl_key_file=key) as server:
        # Only logins to the database `postgres` are asked for the password itself.
        rules = server.folder / "pg_hba.conf"
        rules.write_text("hostssl postgres app 127.0.0.1/32 password\n" + rules.read_text())
        server.stop()
        server.start()
        yield server


def offering(address, offer="direct", subdomain="s1"):
    return Route(subdomain, free_ports(1)[0], "data", 1, address, offer=offer)


def led(route, address, tls_at=None, **changes):
    pairs = ((address, tls_at),) if tls_at else ()
    return replace(route, revision=route.revision + 1, address=address, tls_addresses=pairs, **changes)


def to_postgres(server, **changes):
    address = f"{server.host}:{server.port}"
    return led(offering(None, "postgres"), address, address, **changes)


async def answers(route):
    """What a plain client and one with TLS hear."""
    return [await plain_answer(route), await Session(route).ask()]


async def one(connection, query):
    return (await (await connection.execute(query)).fetchone())[0]


async def test_a_switchover_between_plain_and_tls_closes_every_session_with_no_reload(
    start, workdir, a, secure
):
    route, b = offering(a), await secure("b")
    async with start(route) as proxy:
        pids = worker_pids(workdir)
        for old, new, tls_at in ("a", "b", b), ("b", "a", None):
            sessions = Client(route.port), Session(route)
            assert [await each.ask() for each in sessions] == [old, old]
            await proxy.set_route(route := led(route, None, draining=route.address))
            held = [asyncio.create_task(each.ask()) for each in (Client(route.port), Session(route))]
            assert [await each.ask() for each in sessions] == [old, old]
            await proxy.set_route(route := led(route, "127.0.0.1:1" if tls_at else a, tls_at, draining=None))
            assert await asyncio.gather(*held) == [new, new]
            assert [await each.closed() for each in sessions] == [True, True]
        assert worker_pids(workdir) == pids


async def test_gaining_tls_closes_no_session_and_the_next_move_closes_all(start, a, secure):
    route, b = offering(a, ""), await secure("b")
    async with start(route) as proxy:
        sessions = [Client(route.port)]
        assert await sessions[0].ask() == "a"
        for tls_at, name in (b, "b"), (None, "a"), (b, "b"):
            await proxy.set_route(route := led(route, a, tls_at, offer="direct"))
            sessions += Client(route.port), Session(route)
            assert [await each.ask() for each in sessions[-2:]] == [name, name]
        assert "".join([await each.ask() for each in sessions]) == "abbaabb"
        await proxy.set_route(led(route, None))
        assert all([await each.closed() for each in sessions])


async def test_a_client_that_has_been_silent_is_served_by_the_present_engine(start, a, secure):
    route = offering(a)
    async with start(route) as proxy:
        silent = Client(route.port), Session(route)
        assert await answers(route) == ["a", "a"]
        await proxy.set_route(led(route, "127.0.0.1:1", await secure("b")))
        assert [await each.ask() for each in silent] == ["b", "b"]


@pytest.mark.soak
async def test_only_a_handshake_is_timed(start, a):
    route, other = offering(a), offering(a, "postgres", "s2")
    async with start(route, other):
        idle = [Session(route), Session(other)]
        assert [await each.ask() for each in idle] == ["a", "a"]
        silent = Client(route.port), Session(route), Session(other)
        reader, writer = await asyncio.open_connection("127.0.0.1", route.port)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(b"\x16")
            assert not await asyncio.wait_for(reader.read(), PATIENCE_S)
        assert [await each.ask() for each in (*idle, *silent)] == ["a"] * 5


async def test_readers_of_both_kinds_share_the_clients(start, a, secure):
    pairs = (("127.0.0.1:1", await secure("b")),)
    route = replace(offering(a, subdomain="s1-read"), others=("127.0.0.1:1",), tls_addresses=pairs)
    async with start(route):
        sessions = [Client(route.port), Client(route.port), Session(route), Session(route)]
        assert sorted([await each.ask() for each in sessions]) == list("aabb")


async def test_only_an_engine_of_the_sub_domain_is_trusted_and_none_is_tried_in_plain(start, a, secure):
    route = offering(a)
    strangers = await secure("b", authority=Authority()), await secure("c", host=names.engines_host("s2"))
    async with start(route) as proxy:
        for stranger in strangers:
            await proxy.set_route(route := led(route, a, stranger))
            assert await answers(route) == ["", ""]


async def test_without_an_identity_only_engines_with_tls_are_out_of_reach(start, identity, a, secure):
    route, other = led(offering(a), a, await secure("b")), offering(a, subdomain="s2")
    mount(identity, {})
    async with start(route, other):
        assert [await plain_answer(route), await plain_answer(other)] == ["", "a"]
        mount(identity, AUTHORITY.issue("cluster", NAME))
        await eventually(lambda: Session(route).ask(), "the identity")


async def test_a_new_identity_and_a_new_authority_close_no_session(start, workdir, identity, a, secure):
    async def shows(files):
        session = Session(route)
        return await session.ask() == "b" and session.shown == files["tls.crt"]

    async def hears(route, name):
        return await plain_answer(route) == name

    successor = Authority("successor")
    route = led(offering(a), a, await secure("b"))
    readers = led(offering(a, subdomain="s1-read"), a, await secure("c", authority=successor))
    async with start(route, readers):
        session, pids = Session(route), worker_pids(workdir)
        assert await session.ask() == "b"
        mount(identity, renewed := AUTHORITY.issue("cluster", NAME))
        await eventually(lambda: shows(renewed), "the renewal")
        assert worker_pids(workdir) == pids
        mount(
            identity, (files := successor.issue("cluster", NAME)) | {names.PREVIOUS_AUTHORITY: AUTHORITY.pem}
        )
        await eventually(lambda: hears(readers, "c"), "trust in the new authority")
        assert await hears(route, "b")
        mount(identity, files)
        await eventually(lambda: hears(route, ""), "the end of trust in the old one")
        assert await session.ask() == "b"


@pytest.mark.parametrize(("tls", "offer"), [("direct", ""), ("direct", "direct"), ("postgres", "postgres")])
async def test_the_users_certificate_is_shown_only_where_it_is_set_and_tls_is_required(
    start, workdir, identity, a, tls, offer
):
    async def shown(route):
        session = Session(route)
        return await session.ask() == "a" and session.shown

    required, offered = replace(offering(a, offer), tls=tls), offering(a, tls, "s2")
    ours, theirs = (identity / "tls.crt").read_bytes(), AUTHORITY.issue("theirs", NAME)
    async with start(required, offered) as proxy:
        assert [await shown(required), await shown(offered), proxy.certificate_problem] == [ours, ours, None]
        assert not (await plain_answer(required)).startswith("a")
    async with start(required, offered, client_tls=mount(workdir / "secret", {})) as proxy:
        assert [await shown(required), await shown(offered)] == [False, ours]
        assert proxy.certificate_problem.refusing
        mount(workdir / "secret", theirs)
        assert await eventually(lambda: shown(required), "the certificate") == theirs["tls.crt"]


async def test_valkeys_client_with_and_without_tls(start, identity, tmp_path):
    (certificate, key), (port,) = engine_files(tmp_path / "tls"), free_ports(1)
    settings = {"tls-port": port, "tls-cert-file": certificate, "tls-key-file": key, "tls-auth-clients": "no"}
    with PlainValkey(tmp_path / "data", **settings) as server:
        route = led(offering(None), f"{server.host}:{server.port}", f"{server.host}:{port}")
        login = {"host": "127.0.0.1", "port": route.port, "password": server.password}
        checks = {"ssl": True, "ssl_ca_certs": str(identity / "ca.crt"), "ssl_check_hostname": False}
        async with start(route):
            for options in {}, checks:
                async with valkey.asyncio.Valkey(**login, **options) as client:
                    await client.set("key", value := b"x" * 1_000_000)
                    assert await client.get("key") == value
                    assert (await client.client_info())["laddr"].endswith(f":{port}")


async def test_libpq_logs_in_with_and_without_tls(start, identity, postgres):
    route = to_postgres(postgres)
    bound = {"sslmode": "verify-full", "sslrootcert": identity / "ca.crt", "channel_binding": "require"}
    async with start(route):
        for options, encrypted in (
            ({}, True),
            (bound, True),
            (bound | {"sslnegotiation": "direct"}, True),
            ({"sslmode": "disable"}, False),
            ({"sslmode": "disable", "max_protocol_version": "3.2"}, False),
        ):
            async with await log_in(postgres, route, **options) as connection:
                assert connection.pgconn.ssl_in_use == encrypted
                assert await one(connection, ENCRYPTED)
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            await log_in(postgres, route, sslmode="disable", password="wrong")
        with pytest.raises(psycopg.OperationalError, match="requires TLS") as refusal:
            await log_in(postgres, route, sslmode="disable", dbname="postgres", require_auth="none")
        assert "cleartext" not in str(refusal.value)


@pytest.mark.parametrize("version", ["17.10", "18.6"])
async def test_psql_logs_in_every_way(start, workdir, identity, postgres, version):
    offered, secret = to_postgres(postgres), mount(workdir / "secret", USERS.issue("theirs", NAME))
    required = to_postgres(postgres, subdomain="s1-read", tls="postgres")
    async with start(offered, required, client_tls=secret):
        for route, options in (
            (offered, "sslmode=disable"),
            (offered, f"sslmode=verify-full sslrootcert={identity}/ca.crt channel_binding=require"),
            (required, f"sslmode=verify-full sslrootcert={secret}/ca.crt dbname=postgres"),
        ):
            target = f"host={NAME} hostaddr=127.0.0.1 port={route.port} user=app {options}"
            command = [program("psql", version), "-XAtwc", ENCRYPTED, target]
            login = {"PGPASSWORD": postgres.password}
            done = await asyncio.to_thread(
                subprocess.run, command, env=login, capture_output=True, timeout=30
            )
            assert (done.stdout, done.stderr) == (b"t\n", b"")


async def test_required_tls_goes_through_to_postgresql_unless_the_user_has_a_certificate(start, postgres):
    route = to_postgres(postgres, tls="postgres")
    async with start(route):
        async with await log_in(postgres, route, channel_binding="require") as connection:
            assert await one(connection, ENCRYPTED)
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            await log_in(postgres, route, sslmode="disable")


async def test_gss_encryption_is_declined_before_tls_goes_through(start, postgres):
    route = to_postgres(postgres)
    async with start(route):
        session = Session(route, [(GSSENC_REQUEST, b"N"), (SSL_REQUEST, b"S")])
        await session.ask()
        assert session.shown == (postgres.folder.parent / "tls/tls.crt").read_bytes()


async def test_an_engine_that_declines_tls_does_not_get_the_client_in_plain(start):
    async with (
        engine("N") as declining,
        start(route := led(offering(None, "postgres"), declining, declining)),
    ):
        with socket.create_connection(("127.0.0.1", route.port), PATIENCE_S) as client:
            client.send(SSL_REQUEST + b"\n")
            with contextlib.suppress(ConnectionError):
                assert not await asyncio.to_thread(client.recv, 64)


async def test_a_login_request_that_comes_in_pieces_is_adapted_too(start, workdir):
    def message(kind, body):
        return kind + struct.pack(">I", 4 + len(body)) + body

    async def dribble(reader, writer):
        with contextlib.closing(writer):
            for byte in version + message(b"R", b"\0\0\0\x0aSCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0"):
                writer.write(bytes([byte]))
                await asyncio.sleep(0)
            await reader.read()

    version, context = message(b"v", bytes(8)), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*engine_files(workdir / "engine"))
    wanted = version + message(b"R", b"\0\0\0\x0aSCRAM-SHA-256\0\0")
    with contextlib.closing(await asyncio.start_server(dribble, "127.0.0.1", 0, ssl=context)) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with start(route := led(offering(None, "postgres"), address, address)):
            reader, writer = await asyncio.open_connection("127.0.0.1", route.port)
            with contextlib.closing(writer):
                writer.write(struct.pack(">II", 8, 196610))
                assert await asyncio.wait_for(reader.readexactly(len(wanted)), PATIENCE_S) == wanted


@pytest.mark.parametrize(
    ("tls", "theirs", "options"),
    [
        ("", False, {"sslmode": "disable"}),
        ("", False, {}),
        ("postgres", False, {}),
        ("postgres", True, {"dbname": "postgres"}),
    ],
)
async def test_on_every_way_to_postgresql_a_query_is_cancelled_and_a_hold_closes_the_session(
    start, workdir, postgres, tls, theirs, options
):
    route = to_postgres(postgres, tls=tls)
    secret = mount(workdir / "secret", USERS.issue("theirs", NAME)) if theirs else None
    async with (
        start(route, client_tls=secret) as proxy,
        await log_in(postgres, route, **options) as connection,
    ):
        for cancel in connection.cancel_safe, lambda: asyncio.to_thread(connection.cancel):
            query = asyncio.create_task(connection.execute("SELECT pg_sleep(60)"))
            with postgres.admin() as admin:
                await until(lambda: admin.execute(SLEEPERS).rowcount)
            await cancel()
            with pytest.raises(psycopg.errors.QueryCanceled):
                await query
        await proxy.set_route(led(route, None))
        with pytest.raises(psycopg.OperationalError):
            await connection.execute("SELECT 1")
        held = asyncio.create_task(log_in(postgres, route, **options))
        await proxy.set_route(replace(route, revision=9))
        async with await held as later:
            assert await one(later, ENCRYPTED)


async def test_tls_goes_through_a_tunnel_to_the_engine_itself(start, workdir, pair):
    near, far = pair
    plain, port, *_ = free_range()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*engine_files(workdir / "engine"))
    await far.change(entries={"b-e1": f"127.0.0.1:{plain}"}, tls_entries=frozenset({"b-e1"}))
    tunnel = f"127.0.0.1:{near.ports[0]}"
    async with engine("b", tls=context, port=port), start(route := led(offering(None), tunnel, tunnel)):
        assert await answers(route) == ["b", "b"]


@pytest.mark.parametrize(
    ("request_", "shakes_hands"),
    [(STARTUP, False), (STARTUP, True), (SSL_REQUEST, False)],
    ids=["in the router's handshake", "after that", "in the client's own TLS"],
)
async def test_a_failover_closes_a_login_that_the_old_engine_has_yet_to_answer(
    start, workdir, shakes_hands, request_
):
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.Event()
    context.load_cert_chain(*engine_files(workdir / "silent"))

    async def stay_silent(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            await reader.read(1)
            heard.set()
            await asyncio.Future()

    tls = context if shakes_hands else None
    with contextlib.closing(await asyncio.start_server(stay_silent, "127.0.0.1", ssl=tls)) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        route = led(offering(None, "postgres"), address, address)
        async with start(route) as proxy:
            reader, writer = await asyncio.open_connection("127.0.0.1", route.port)
            with contextlib.closing(writer), contextlib.suppress(ConnectionError):
                writer.write(request_)
                await asyncio.wait_for(heard.wait(), PATIENCE_S)
                await proxy.set_route(led(route, None))
                assert await asyncio.wait_for(reader.read(), PATIENCE_S) == b""
