"""TLS from clients to the router, with a real HAProxy and real engines."""

import asyncio
import contextlib
import socket
import ssl
import struct
import tempfile
from pathlib import Path

import psycopg
import pytest
import valkey.asyncio
from cryptography.hazmat.primitives.asymmetric import rsa
from msgspec.structs import replace

from tests.router.certificates import Authority, mount
from tests.router.proxy_support import PATIENCE_S, Client, engine, running, until, worker_pids
from tests.support.plain_postgres import PlainPostgres
from tests.support.plain_valkey import PlainValkey
from tests.support.ports import free_ports
from tests.support.waiting import eventually
from underway.cli.drilling import Drill
from underway.drivers.capabilities import Endpoint
from underway.lab import program
from underway.router.impl.haproxy import HAProxy, Limits
from underway.router.route import Route

pytestmark = pytest.mark.programs
both = pytest.mark.parametrize("tls", ["direct", "postgres"])

AUTHORITY = Authority()
NAME = "s1.data.svc"
SLEEPERS = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
SSL_REQUEST, GSSENC_REQUEST = struct.pack(">II", 8, 80877103), struct.pack(">II", 8, 80877104)


@pytest.fixture
def workdir():
    # Not `tmp_path`, which can be too long for a unix socket.
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)
        assert not worker_pids(Path(path))


@pytest.fixture
def secret(workdir):
    return mount(workdir / "secret", AUTHORITY.issue("router", NAME))


@pytest.fixture
def start(workdir, secret):
    limits = Limits(reread_s=0.05)
    return lambda *initial: running(
        HAProxy(program("haproxy"), workdir, list(initial), "127.0.0.1", client_tls=secret, limits=limits)
    )


@pytest.fixture
async def a():
    async with engine("a") as address:
        yield address


@pytest.fixture
async def b():
    async with engine("b") as address:
        yield address


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with PlainPostgres(tmp_path_factory.mktemp("postgres") / "data") as server:
        yield server


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with PlainValkey(tmp_path_factory.mktemp("valkey") / "data") as server:
        yield server


def route(address, tls, subdomain="s1"):
    return Route(subdomain, free_ports(1)[0], "data", 1, address, tls)


def to(server, tls):
    return route(f"{server.host}:{server.port}", tls)


def moved(route, address, by=1):
    return replace(route, revision=route.revision + by, address=address)


class Session:
    """It has dialled once it is made, and begins TLS when it is first asked."""

    def __init__(self, route, requests=((SSL_REQUEST, b"S"),)):
        self._socket = socket.socket()
        self._socket.settimeout(PATIENCE_S)
        with contextlib.suppress(ConnectionResetError):
            self._socket.connect(("127.0.0.1", route.port))
        self._requests = requests if "postgres" in (route.tls, route.offer) else ()
        self.shown = None

    def __del__(self):
        self._socket.close()

    async def ask(self):
        """The engine's name, or nothing once the connection is closed."""
        return await asyncio.to_thread(self._ask)

    async def closed(self):
        with contextlib.suppress(ConnectionError):
            return not await asyncio.to_thread(self._socket.recv, 64)
        return True

    def _ask(self):
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            if self.shown is None:
                self._socket.send(b"")  # The ssl module would take a reset socket for an unconnected one.
                for request, answer in self._requests:
                    self._socket.send(request)
                    if self._socket.recv(1) != answer:
                        return ""
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.load_verify_locations(cadata=AUTHORITY.pem.decode())
                self._socket = context.wrap_socket(self._socket, server_hostname=NAME)
                self.shown = ssl.DER_cert_to_PEM_cert(self._socket.getpeercert(True)).encode()
            self._socket.send(b"who\n")
            return self._socket.recv(64).decode().strip()
        return ""


async def plain_answer(route):
    with contextlib.suppress(ConnectionError, UnicodeDecodeError):
        return (await Client(route.port).send().send().answer()).partition("\n")[0]
    return ""


async def log_in(postgres, route, **options):
    login = {"user": postgres.username, "password": postgres.password, "dbname": postgres.database}
    return await psycopg.AsyncConnection.connect(
        host=NAME, hostaddr="127.0.0.1", port=route.port, autocommit=True, **login | options
    )


@both
async def test_a_hold_closes_sessions_and_keeps_new_ones_for_the_next_engine(start, a, b, tls):
    first = route(a, tls)
    async with start(first) as proxy:
        in_old_worker = Session(first)
        assert await in_old_worker.ask() == "a"
        await proxy.set_route(other := route(a, tls, "s2"))
        session, bystander = Session(first), Session(other)
        assert [await session.ask(), await bystander.ask()] == ["a", "a"]
        await proxy.set_route(moved(first, None))
        assert await session.closed() and await in_old_worker.closed()
        held = [asyncio.create_task(Session(first).ask()) for _ in range(3)]
        assert await bystander.ask() == "a"
        await proxy.set_route(moved(first, b, by=2))
        assert await asyncio.gather(*held) == ["b"] * 3


@both
async def test_a_late_handshake_does_not_reach_the_old_engine(start, a, b, tls):
    first = route(a, tls)
    async with start(first) as proxy:
        during_hold, after_hold = Session(first), Session(first)
        assert await Session(first).ask() == "a"
        await proxy.set_route(moved(first, None))
        assert await during_hold.ask() == ""
        await proxy.set_route(moved(first, b, by=2))
        assert await after_hold.ask() == "b"


@both
async def test_the_setting_can_change_and_closes_only_its_own_sessions(start, a, tls):
    plain, other = route(a, ""), route(a, "", "s2")
    secure = replace(plain, tls=tls)
    async with start(plain, other) as proxy:
        before, bystander = Client(plain.port), Client(other.port)
        assert [await before.ask(), await bystander.ask()] == ["a", "a"]
        await proxy.set_route(secure)
        session = Session(secure)
        assert await before.closed() and await session.ask() == "a"
        assert not (await plain_answer(secure)).startswith("a")
        await proxy.set_route(moved(secure, None))
        held = Client(plain.port).send()
        await proxy.set_routes([moved(plain, a, by=2), other])
        assert [await held.answer(), await bystander.ask()] == ["a", "a"]


async def test_a_restart_does_not_bring_back_a_plain_route(start, a):
    plain = route(a, "")
    secure = replace(moved(plain, None), tls="direct")
    async with start(plain) as proxy:
        await proxy.set_route(secure)
    async with start(plain) as proxy:
        held = Session(secure)
        await proxy.set_route(moved(secure, a))
        assert await held.ask() == "a"


@both
async def test_renewed_files_are_taken_without_closing_sessions(start, workdir, secret, a, tls, caplog):
    async def shows(files):
        session = Session(secure)
        return await session.ask() == "a" and files["tls.crt"] == session.shown

    secure, intermediate = route(a, tls), Authority("intermediate", AUTHORITY)
    async with start(secure):
        session, pids = Session(secure), worker_pids(workdir)
        assert await session.ask() == "a"
        for files in (
            intermediate.issue("router", NAME),
            AUTHORITY.issue("router", NAME, key=rsa.generate_private_key(65537, 2048)) | {"ca.crt": b""},
        ):
            mount(secret, files)
            await eventually(lambda: shows(files), "the renewal")  # noqa: B023
        mount(secret, {})
        await until(lambda: "keeping the last" in caplog.text)
        assert await shows(files) and await session.ask() == "a"
        assert worker_pids(workdir) == pids


@both
async def test_without_a_certificate_only_its_clients_are_refused(start, secret, a, tls, caplog):
    secure, plain, good = route(a, tls), route(a, "", "s2"), AUTHORITY.issue("router", NAME)
    mount(secret, {})
    async with start(secure, plain):
        bystander = Client(plain.port)
        for files, why in (
            ({}, "cannot read"),
            (good | {"tls.key": AUTHORITY.issue("other", NAME)["tls.key"]}, "is not the key"),
            (good | {"tls.crt": good["tls.crt"] * 40}, "more than"),
            (AUTHORITY.issue("router", NAME, key=rsa.generate_private_key(65537, 1024)), "cannot start"),
        ):
            mount(secret, files)
            await until(lambda: why in caplog.text)  # noqa: B023
            assert [await Session(secure).ask(), await plain_answer(secure)] == ["", ""]
            assert await bystander.ask() == "a"
        mount(secret, good)
        await eventually(lambda: Session(secure).ask(), "the certificate")
        assert await bystander.ask() == "a"


async def test_a_certificate_is_taken_among_many_sub_domains(start, a):
    *many, secure = (Route(f"s{n}", port, "data", 1, a) for n, port in enumerate(free_ports(200)))
    async with start(*many, secure := replace(secure, tls="direct")):
        assert await Session(secure).ask() == "a"


async def test_valkeys_client(start, secret, cache):
    secure = to(cache, "direct")
    login = {"host": "127.0.0.1", "port": secure.port, "password": cache.password}
    checks = {"ssl_ca_certs": str(secret / "ca.crt"), "ssl_check_hostname": False}
    async with start(secure), valkey.asyncio.Valkey(**login, ssl=True, **checks) as client:
        await client.set("key", value := b"x" * 1_000_000)
        assert await client.get("key") == value


async def test_libpq_with_scram(start, secret, postgres):
    secure = to(postgres, "postgres")
    async with start(secure):
        for options in (
            {},
            {"sslmode": "allow"},
            {"sslmode": "require", "ssl_max_protocol_version": "TLSv1.2"},
            {"sslmode": "require", "sslnegotiation": "direct"},
            {"sslmode": "verify-full", "sslrootcert": secret / "ca.crt"},
        ):
            async with await log_in(postgres, secure, **options) as connection:
                assert connection.pgconn.ssl_in_use
                assert await (await connection.execute("SELECT 1")).fetchone() == (1,)
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            await log_in(postgres, secure, sslmode="disable")
        with pytest.raises(psycopg.OperationalError, match="channel binding"):
            await log_in(postgres, secure, channel_binding="require")


async def test_gss_encryption_is_declined_and_no_request_opens_a_plain_way(start, a):
    secure = route(a, "postgres")
    async with start(secure):
        assert await Session(secure, [(GSSENC_REQUEST, b"N"), (SSL_REQUEST, b"S")]).ask() == "a"
        for request in (SSL_REQUEST, GSSENC_REQUEST):
            reader, writer = await asyncio.open_connection("127.0.0.1", secure.port)
            with contextlib.closing(writer):
                writer.write(request + b"who\nwho\n")
                assert b"requires TLS" in await reader.read()


@pytest.mark.parametrize("encrypted", [True, False])
async def test_a_query_can_be_cancelled(start, postgres, encrypted):
    secure = to(postgres, "postgres")
    async with start(secure), await log_in(postgres, secure) as connection:
        query = asyncio.create_task(connection.execute("SELECT pg_sleep(60)"))
        with postgres.admin() as admin:
            await until(lambda: admin.execute(SLEEPERS).rowcount)
        await (connection.cancel_safe() if encrypted else asyncio.to_thread(connection.cancel))
        with pytest.raises(psycopg.errors.QueryCanceled):
            await query


@pytest.mark.parametrize(("driver", "tls"), [("valkey", "direct"), ("postgres", "postgres")])
async def test_a_drill_sees_a_hold_as_a_pause(start, postgres, cache, driver, tls):
    server = cache if driver == "valkey" else postgres
    secure = to(server, tls)
    target = Endpoint("127.0.0.1", secure.port, server.username, server.password, server.database, tls=True)
    async with start(secure) as proxy:
        with Drill(driver, target) as drill:
            await proxy.set_route(moved(secure, None))
            await proxy.set_route(moved(secure, secure.address, by=2))
            await until(lambda: drill.progress().reconnects >= 4)
            result = drill.finish()
    assert (result.lost, result.refused, result.errors) == (0, 0, 0)
