"""The tunnels between clusters, with real HAProxies on loopback."""

import asyncio
import contextlib
import itertools
import os
import signal
import socket
import ssl
import struct
import tempfile
import threading
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.router.certificates import Authority, mount
from tests.router.proxy_support import PATIENCE_S, Client, engine, until, worker_pids
from tests.support.waiting import eventually
from underway.api import names
from underway.clusters.link.messages import Peer
from underway.core import Unavailable, join_address
from underway.lab import program
from underway.router.impl.gateway import HAProxyGateway, resolver
from underway.router.impl.gateway import gateway as gateway_module
from underway.router.tunnels import Exit, Tunnels

pytestmark = pytest.mark.programs

AUTHORITY = Authority()
# Below the ephemeral ports, which the tests' own connections take.
_FIRST_PORTS = itertools.count(26000, 5)


def free_range():
    while True:
        ports = range(first := next(_FIRST_PORTS), first + 5)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports


def identity_of(enrolment, authority=AUTHORITY):
    return authority.issue("cluster", f"*.{enrolment}.underway", enrolment)


async def answer_at(port):
    try:
        return await Client(port).ask()
    except ConnectionError:
        return ""


class Cluster:
    """A gateway and an engine `<name>-e1`, which answers with the cluster's name."""

    def __init__(self, folder, name, engine_address, bind):
        self.name, self.enrolment, self.workdir = name, f"{name}1", folder / name
        self.workdir.mkdir()
        self.identity = mount(self.workdir / "identity", identity_of(self.enrolment))
        self.entry_port, *self.ports = free_range()
        self.peer = Peer(self.enrolment, join_address(bind, self.entry_port))
        self.tunnels = Tunnels(entries={f"{name}-e1": engine_address})
        exit_ports = range(self.ports[0], self.ports[-1] + 1)
        self.gateway = HAProxyGateway(
            program("haproxy"),
            self.workdir,
            self.identity,
            self.tunnels,
            bind,
            entry_port=self.entry_port,
            exit_ports=exit_ports,
        )

    async def change(self, **changes):
        self.tunnels = replace(self.tunnels, version=self.tunnels.version + 1, **changes)
        await self.gateway.follow(self.tunnels)

    async def meet(self, *others):
        """The exit to the engine of `others[n]` is `ports[n]`."""
        await self.change(
            peers={other.name: other.peer for other in others},
            exits={f"{other.name}-e1": Exit(other.name, self.ports[n]) for n, other in enumerate(others)},
        )

    def pids(self):
        return worker_pids(self.workdir / "gateway")

    async def dial(self, files, name, version=ssl.TLSVersion.TLSv1_3):
        """Ask at the entry. Return the answer, and the certificate that was shown."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, version
        if files:
            folder = mount(self.workdir / "caller", files)
            context.load_cert_chain(folder / "tls.crt", folder / "tls.key")

        def ask():
            with (
                contextlib.suppress(ssl.SSLError, ConnectionError),
                socket.create_connection(("127.0.0.1", self.entry_port), PATIENCE_S) as plain,
                context.wrap_socket(plain, server_hostname=name) as secure,
            ):
                shown = ssl.DER_cert_to_PEM_cert(secure.getpeercert(True)).encode()
                secure.send(b"who\n")
                return secure.recv(64).decode().strip(), shown
            return "", b""

        return await asyncio.to_thread(ask)

    async def shows(self, files, caller, name):
        return await self.dial(caller, name) == (self.name, files["tls.crt"])


@pytest.fixture
async def cluster(monkeypatch):
    monkeypatch.setattr(gateway_module, "_TURN_EVERY_S", 0.05)
    # Not `tmp_path`, which can be too long for a unix socket.
    with tempfile.TemporaryDirectory() as folder:
        started = {}
        async with contextlib.AsyncExitStack() as stack:

            async def start(name, bind="127.0.0.1"):
                new = Cluster(Path(folder), name, await stack.enter_async_context(engine(name, bind)), bind)
                started[new] = asyncio.create_task(new.gateway.run())
                return new

            yield start
            for each, task in started.items():
                task.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await task
                assert not each.pids()


@pytest.fixture
async def pair(cluster):
    a, b = await cluster("a"), await cluster("b")
    await asyncio.gather(a.meet(b), b.meet(a))
    return a, b


@contextlib.asynccontextmanager
async def both_ends(a, b):
    """The two plain sockets of one session from `a` to `b`. Neither has sent a byte."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        await b.change(entries={"b-e1": f"127.0.0.1:{server.getsockname()[1]}"})
        with (
            socket.create_connection(("127.0.0.1", a.ports[0]), PATIENCE_S) as near,
            server.accept()[0] as far,
        ):
            far.settimeout(PATIENCE_S)
            yield near, far


def read_to_end(end):
    with end.makefile("rb") as stream:
        return stream.read()


async def test_it_runs_only_while_there_are_peers(cluster):
    a, b = await cluster("a"), await cluster("b")
    await a.change()
    assert not a.pids()
    await asyncio.gather(a.meet(b), b.meet(a))
    session = Client(a.ports[0])
    assert [await session.ask(), await answer_at(b.ports[0])] == ["b", "a"]
    await a.meet()
    assert not a.pids() and await session.closed()
    await a.meet(b)
    assert await answer_at(a.ports[0]) == "b"


async def test_the_entry_admits_only_a_peer_that_names_an_engine(pair):
    _, b = pair
    name, good = "b-e1.b1.underway", identity_of("a1")
    assert (await b.dial(good, name))[0] == "b"
    for refused in (
        (None, name),
        (identity_of("revoked"), name),
        (identity_of("a10"), name),
        (AUTHORITY.issue("a1", "masters.underway"), name),
        (identity_of("a1", Authority()), name),
        (good, "b-e2.b1.underway"),
        (good, None),
        (good, name, ssl.TLSVersion.TLSv1_2),
    ):
        assert (await b.dial(*refused))[0] == ""


async def test_an_exit_leads_only_to_the_peer_that_it_names(cluster, pair):
    (a, b), c = pair, await cluster("c")
    assert [await answer_at(port) for port in a.ports[:2]] == ["b", ""]
    await c.change(peers={"a": a.peer}, entries={"b-e1": c.tunnels.entries["c-e1"]})
    for address in (c.peer.address, None):
        await a.change(peers={"b": Peer(b.enrolment, address)})
        assert await answer_at(a.ports[0]) == ""
    forged = identity_of(b.enrolment, other := Authority("other"))
    mount(c.identity, forged | {"ca.crt": other.pem + AUTHORITY.pem})
    await eventually(lambda: c.shows(forged, identity_of("a1"), "b-e1"), "the forged certificate")
    await a.change(peers={"b": Peer(b.enrolment, c.peer.address)})
    assert await answer_at(a.ports[0]) == ""


@pytest.mark.parametrize("successor", [{}, {"b": Peer("b2", None)}], ids=["gone", "enrolled again"])
async def test_only_a_gone_peers_sessions_are_closed(cluster, pair, successor):
    (a, b), c = pair, await cluster("c")
    await asyncio.gather(a.meet(b, c), c.meet(a))
    doomed, kept = [Client(a.ports[0]), Client(b.ports[0])], [Client(a.ports[1]), Client(c.ports[0])]
    assert [await session.ask() for session in doomed + kept] == ["b", "a", "c", "a"]
    pids = a.pids()
    await a.change(peers={"c": c.peer} | successor)
    assert [await session.closed() for session in doomed] == [True, True]
    assert [await answer_at(a.ports[0]), await answer_at(b.ports[0])] == ["", ""]
    await a.change(peers={"c": Peer(c.enrolment, None)}, exits={}, entries={})
    assert [await session.ask() for session in kept] == ["c", "a"]
    assert a.pids() == pids


async def test_an_older_table_is_ignored(pair):
    a, _ = pair
    await a.gateway.follow(Tunnels(version=a.tunnels.version - 1))
    assert await answer_at(a.ports[0]) == "b"


async def test_each_connection_reaches_the_engine_that_it_names(pair):
    a, b = pair
    async with engine("second") as second:
        many = {f"{'s' * 55}-e{n}": second for n in range(1000)}
        await b.change(entries=b.tunnels.entries | many | {"b-e2": second})
        await a.change(exits=a.tunnels.exits | {"b-e2": Exit("b", a.ports[1])})
        assert [await answer_at(a.ports[n]) for n in (0, 0, 1, 1, 0)] == ["b", "b", "second", "second", "b"]


@pytest.mark.parametrize("order", [1, -1], ids=["client first", "engine first"])
async def test_a_half_close_is_passed_on_and_the_other_half_goes_on(pair, order):
    async with both_ends(*pair) as ends:
        first, second = ends[::order]
        first.sendall(b"question")
        first.shutdown(socket.SHUT_WR)
        assert read_to_end(second) == b"question"
        answer = os.urandom(4_000_000)
        reading = asyncio.create_task(asyncio.to_thread(read_to_end, first))
        await asyncio.to_thread(second.sendall, answer)
        second.close()
        assert await reading == answer


@pytest.mark.parametrize("order", [1, -1], ids=["by the client", "by the engine"])
async def test_a_reset_is_passed_on(pair, order):
    async with both_ends(*pair) as ends:
        first, second = ends[::order]
        first.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        first.close()
        with contextlib.suppress(ConnectionResetError):
            assert read_to_end(second) == b""


async def test_a_silent_handshake_is_ended_and_an_idle_session_is_not(pair):
    a, b = pair
    idle, unused = Client(a.ports[0]), Client(a.ports[0])
    assert await idle.ask() == "b"
    assert await Client(b.entry_port).closed()
    assert [await idle.ask(), await unused.ask()] == ["b", "b"]


async def test_renewed_files_are_taken_without_closing_sessions(pair, caplog):
    a, b = pair
    sessions = [Client(a.ports[0]), Client(b.ports[0])]
    assert [await session.ask() for session in sessions] == ["b", "a"]
    mount(a.identity, identity_of("a1") | {"tls.key": identity_of("a1")["tls.key"]})
    await until(lambda: "is not the key" in caplog.text)
    await a.change()
    assert await answer_at(a.ports[0]) == "b"
    second = Authority("second")
    for authority, workers in ((AUTHORITY, 1), (AUTHORITY, 1), (second, 2), (second, 2)):
        for each, other in (pair, pair[::-1]):
            mount(each.identity, files := identity_of(each.enrolment, authority))
            caller = identity_of(other.enrolment, authority)
            await eventually(partial(each.shows, files, caller, f"{each.name}-e1"), "the renewal")
        assert [await answer_at(a.ports[0]), await answer_at(b.ports[0])] == ["b", "a"]
        assert len(a.pids()) == workers
    assert (await b.dial(identity_of("a1"), "b-e1"))[0] == ""
    assert [await session.ask() for session in sessions] == ["b", "a"]
    assert "PRIVATE" not in caplog.text
    await a.change(peers={"b": Peer("b2", None)})
    assert [await session.closed() for session in sessions] == [True, True]
    for session in sessions:
        session.close()
    await until(lambda: len(a.pids()) == len(b.pids()) == 1)


async def test_without_a_usable_identity_it_says_why_and_tries_again(cluster, monkeypatch, caplog):
    a, b = await cluster("a"), await cluster("b")
    await b.meet(a)
    monkeypatch.setattr(gateway_module, "_APPLY_S", 0.05)
    good = identity_of("a1")
    for files, why in (
        ({}, "cannot read"),
        (good | {"tls.crt": b"junk"}, "no certificate"),
        (good | {"tls.key": b""}, "no unencrypted key"),
        (good | {"ca.crt": Authority().pem}, "not signed by"),
    ):
        mount(a.identity, files)
        with pytest.raises(Unavailable, match=why):
            await a.meet(b)
        assert why in caplog.text
    mount(a.identity, good)
    await eventually(lambda: answer_at(a.ports[0]), "the tunnel")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "deaf"])
async def test_a_broken_haproxy_is_replaced(pair, monkeypatch, fault):
    a, _ = pair
    monkeypatch.setattr(gateway_module, "_DEAF_S", 0)
    (pid,) = a.pids()
    os.kill(pid, fault)
    if fault == signal.SIGSTOP:
        await a.change(entries={})
    await until(lambda: pid not in a.pids())
    await eventually(lambda: answer_at(a.ports[0]), "the tunnel")


async def test_names_are_resolved_in_the_background_and_the_last_answer_is_kept(pair, monkeypatch, caplog):
    a, b = pair
    answers, released, real = {"b.test": "127.0.0.2"}, threading.Event(), socket.getaddrinfo

    def getaddrinfo(host, *arguments, **options):
        if host.startswith("hangs"):
            released.wait(PATIENCE_S * 4)
        if host.endswith(".test") and host not in answers:
            raise socket.gaierror("unknown")
        return real(answers.get(host, host), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(resolver, "_REFRESH_S", 0.02)
    hanging = {f"c{n}": Peer(f"c{n}", f"hangs{n}.test:1") for n in range(20)}
    try:
        await a.change(peers=hanging | {"b": Peer(b.enrolment, f"b.test:{b.entry_port}")})
        assert await answer_at(a.ports[0]) == ""
        answers["b.test"] = "127.0.0.1"
        await eventually(lambda: answer_at(a.ports[0]), "the new answer")
        answers.clear()
        await until(lambda: "cannot resolve b.test" in caplog.text)
        await a.change()
        assert await answer_at(a.ports[0]) == "b"
    finally:
        released.set()


async def test_bad_rows_are_left_out_and_hold_up_no_other(pair, caplog):
    a, b = pair
    session = Client(a.ports[0])
    assert await session.ask() == "b"
    texts = ["", "x y", "x\n\nhelp", "x;help", "X", "x.y", "x" * 64]
    addresses = ["", "x", "x:0", "x:70000", "x y:1", "x:1\n", "0.0.0.0:1", "127.0.0.256:1", "::1:1"]
    peers = {f"p{n}": Peer(text, None) for n, text in enumerate(texts)}
    peers |= {f"q{n}": Peer(f"q{n}", address) for n, address in enumerate(addresses)}
    surplus = {f"r{n}": Peer(f"r{n}", None) for n in range(names.MAX_CLUSTERS - len(addresses))}
    exits = {text: Exit("b", a.ports[1]) for text in texts}
    exits |= {"twice": Exit("b", a.ports[0]), "outside": Exit("b", 1)}
    entries = dict.fromkeys(texts, b.peer.address) | {f"e{n}": each for n, each in enumerate(addresses)}
    await a.change(
        peers=peers | surplus | a.tunnels.peers | {"twin": b.peer},
        exits=a.tunnels.exits | exits,
        entries=a.tunnels.entries | entries,
    )
    assert caplog.text.count("ignoring") == len(peers) + 2 + len(exits) + len(entries)
    assert [await session.ask(), await answer_at(b.ports[0]), await answer_at(a.ports[1])] == ["b", "a", ""]


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="no IPv6")
async def test_both_address_families(cluster):
    a, six = await cluster("a"), await cluster("six", "::1")
    await asyncio.gather(a.meet(six), six.meet(a))
    assert await answer_at(a.ports[0]) == "six"
    assert [await Client(six.ports[0], host).ask() for host in ("::1", "127.0.0.1")] == ["a", "a"]


async def test_tls_goes_to_the_next_port_only_at_an_entry_that_may_have_it(pair):
    async def heard(first_byte):
        reader, writer = await asyncio.open_connection("127.0.0.1", a.ports[0])
        with contextlib.closing(writer):
            writer.write(first_byte)
            return await asyncio.wait_for(reader.read(), PATIENCE_S)

    def greet(name, _, writer):
        writer.write(name)
        writer.write_eof()
        cleanup.callback(writer.close)

    a, b = pair
    plain, tls, *_ = free_range()
    with contextlib.ExitStack() as cleanup:
        for port, name in (plain, b"plain"), (tls, b"tls"):
            cleanup.callback((await asyncio.start_server(partial(greet, name), "127.0.0.1", port)).close)
        await b.change(entries={"b-e1": f"127.0.0.1:{plain}"})
        assert await heard(b"\x16") == b"plain"
        await b.change(tls_entries=frozenset({"b-e1"}))
        assert [await heard(each) for each in (b"\x16", b"*", b"")] == [b"tls", b"plain", b"plain"]
