"""The router's proxy, with a real HAProxy."""

import asyncio
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.router.proxy_support import Client, engine, route, running, until, worker_pids
from tests.support.monitoring import Scrape
from tests.support.ports import free_ports
from underway.core import Refused, Unavailable
from underway.lab import program
from underway.router.impl.haproxy import HAProxy, Limits
from underway.router.impl.metrics import router_samples

pytestmark = pytest.mark.programs


@pytest.fixture
def workdir():
    # Not `tmp_path`, which can be too long for a unix socket.
    with tempfile.TemporaryDirectory() as path:
        yield Path(path)
        assert not worker_pids(Path(path))


@pytest.fixture
def start(workdir):
    def start(*initial, bind="127.0.0.1", haproxy=None, **wiring):
        return running(HAProxy(haproxy or program("haproxy"), workdir, list(initial), bind, **wiring))

    return start


@pytest.fixture
async def a():
    async with engine("a") as address:
        yield address


@pytest.fixture
async def b():
    async with engine("b") as address:
        yield address


@pytest.fixture
def ports(a, b):
    return free_ports(8)


def scrape(proxy):
    return Scrape("".join(line for _, line in router_samples(proxy, agents=())))


class FlakyControl:
    """Connects to the workers, and breaks the connection in place of sending chosen commands."""

    def __init__(self, worker, command):
        self.failures_left = 0
        self._worker, self._command = worker, command

    async def __call__(self, path):
        reader, writer = await asyncio.open_unix_connection(path)
        flaky = self

        class Writer:
            transport = writer.transport

            def write(self, data):
                if path.stem == flaky._worker and flaky._command in data and flaky.failures_left:
                    flaky.failures_left -= 1
                    writer.close()
                else:
                    writer.write(data)

        return reader, Writer()


async def test_a_hold_closes_sessions_and_keeps_new_ones_for_the_next_engine(start, workdir, ports, a, b):
    async with start(route("s1", ports[0], 1, a), route("s2", ports[1], 1, a)) as proxy:
        pids = worker_pids(workdir)
        session, bystander = Client(ports[0]), Client(ports[1])
        assert [await session.ask(), await bystander.ask()] == ["a", "a"]
        await proxy.set_route(route("s1", ports[0], 2, None))
        assert await session.closed()
        assert [scrape(proxy).value("router_route_held", route=each) for each in ("s1", "s2")] == [1, 0]
        held = [Client(ports[0]).send() for _ in range(200)]
        assert await bystander.ask() == "a"
        await proxy.set_route(route("s1", ports[0], 3, b))
        assert {await client.answer() for client in held} == {"b"}
        assert worker_pids(workdir) == pids


@pytest.mark.parametrize("outcome", ["switched", "given up", "failed"])
async def test_a_draining_hold_keeps_sessions_until_the_route_leads_elsewhere(start, ports, a, b, outcome):
    async with start(route("s1", ports[0], 1, a)) as proxy:
        session = Client(ports[0])
        assert await session.ask() == "a"
        await proxy.set_route(replace(route("s1", ports[0], 2, None), draining=a))
        held = Client(ports[0]).send()
        assert await session.ask() == "a"
        if outcome == "failed":
            await proxy.set_route(route("s1", ports[0], 3, None))
            assert await session.closed()
        await proxy.set_route(route("s1", ports[0], 4, a if outcome == "given up" else b))
        if outcome == "given up":
            assert [await held.answer(), await session.ask()] == ["a", "a"]
        else:
            assert (await held.answer(), await session.closed()) == ("b", True)


async def test_only_a_newer_route_to_another_address_closes_sessions(start, ports, a, b):
    async with start(route("s1", ports[0], 5, a)) as proxy:
        session = Client(ports[0])
        assert await session.ask() == "a"
        for harmless in (
            route("s1", ports[0], 6, a),
            route("s1", ports[0], 5, b),
            route("s1", ports[0], 5, None),
        ):
            await proxy.set_route(harmless)
            await proxy.set_routes([harmless])
            assert await session.ask() == "a"
        await proxy.set_route(route("s1", ports[0], 7, b))
        assert await session.closed()
        assert await Client(ports[0]).ask() == "b"
        await proxy.set_route(route("s1", ports[0], 1, a, identity="other data"))
        assert await Client(ports[0]).ask() == "a"


async def test_a_connection_is_held_only_for_so_long(start, ports, a):
    async with start(route("s1", ports[0], 1, None), limits=Limits(hold_s=0.3)) as proxy:
        assert await Client(ports[0]).send().closed()
        later = Client(ports[0]).send()
        await proxy.set_route(route("s1", ports[0], 2, a))
        assert await later.answer() == "a"


async def test_reloads_keep_sessions_and_held_connections(start, ports, a, b):
    async with start(route("s0", ports[0], 1, a), route("s1", ports[1], 1, None)) as proxy:
        sessions, held = [], []
        for number, port in enumerate(ports[2:], start=2):
            adding = asyncio.create_task(proxy.set_route(route(f"s{number}", port, 1, b)))
            for _ in range(20):
                sessions.append(Client(ports[0]))
                held.append(Client(ports[1]).send())
                assert await sessions[-1].ask() == "a"
                await asyncio.wait([adding], timeout=0.002)
            await adding
            assert await Client(port).ask() == "b"
        await proxy.set_route(route("s1", ports[1], 2, b))
        assert {await client.answer() for client in held} == {"b"}
        assert {await client.ask() for client in sessions} == {"a"}


@pytest.mark.parametrize("worker", ["worker-1", "worker-2"], ids=["old worker", "serving worker"])
async def test_a_failed_close_is_retried_in_every_worker(start, ports, a, b, worker):
    control = FlakyControl(worker, b"shutdown sessions")
    async with start(route("s1", ports[0], 1, a), route("s2", ports[1], 1, a), connect=control) as proxy:
        in_old, bystander = Client(ports[0]), Client(ports[1])
        assert [await in_old.ask(), await bystander.ask()] == ["a", "a"]
        await proxy.set_route(route("s3", ports[2], 1, a))
        in_new = Client(ports[0])
        assert await in_new.ask() == "a"

        control.failures_left = 1
        await proxy.set_route(route("s1", ports[0], 2, None))
        held = Client(ports[0]).send()
        await proxy.set_route(route("s1", ports[0], 3, b))

        assert await in_old.closed() and await in_new.closed()
        assert control.failures_left == 0
        assert [await held.answer(), await bystander.ask()] == ["b", "a"]


@pytest.mark.parametrize("worker", ["worker-1", "worker-2"], ids=["old worker", "serving worker"])
async def test_a_worker_that_never_closes_sessions_is_killed(start, ports, a, b, worker):
    control = FlakyControl(worker, b"shutdown sessions")
    async with start(route("s1", ports[0], 1, a), connect=control, limits=Limits(deaf_s=0.1)) as proxy:
        in_old = Client(ports[0])
        assert await in_old.ask() == "a"
        await proxy.set_route(route("s2", ports[1], 1, a))
        in_new = Client(ports[0])
        assert await in_new.ask() == "a"
        control.failures_left = 1000
        await proxy.set_route(route("s1", ports[0], 2, b))
        assert await in_old.closed() and await in_new.closed()
        assert await Client(ports[0]).ask() == "b"


async def test_a_dropped_route_loses_its_sessions_and_frees_its_port(start, ports, a, b):
    kept = route("s2", ports[1], 1, a)
    async with start(route("s1", ports[0], 1, a), kept) as proxy:
        in_old, bystander = Client(ports[0]), Client(ports[1])
        assert [await in_old.ask(), await bystander.ask()] == ["a", "a"]
        await proxy.set_route(route("s3", ports[2], 1, a))
        in_new = Client(ports[0])
        assert await in_new.ask() == "a"
        await proxy.set_routes([kept])
        assert await in_old.closed() and await in_new.closed()
        with pytest.raises(ConnectionRefusedError):
            Client(ports[0])
        await proxy.set_routes([kept, route("s1", ports[0], 1, b)])
        assert [await Client(ports[0]).ask(), await bystander.ask()] == ["b", "a"]


async def test_a_route_can_move_to_another_port(start, ports, a):
    async with start(route("s1", ports[0], 1, a)) as proxy:
        session = Client(ports[0])
        assert await session.ask() == "a"
        await proxy.set_route(route("s1", ports[1], 2, a))
        assert await session.closed()
        assert await Client(ports[1]).ask() == "a"


async def test_old_workers_are_bounded_and_end_with_their_last_client(start, workdir, ports, a):
    async with start(route("s0", ports[0], 1, a), limits=Limits(old_workers=2)) as proxy:
        groups = []
        for number, size in enumerate((2, 1, 3), start=1):
            groups.append([Client(ports[0]) for _ in range(size)])
            assert {await client.ask() for client in groups[-1]} == {"a"}
            await proxy.set_route(route(f"s{number}", ports[number], 1, a))
        assert await groups[1][0].closed()
        await until(lambda: len(worker_pids(workdir)) == 3)
        await until(lambda: scrape(proxy).value("router_haproxy_processes") == 3)
        crowded_bytes = scrape(proxy).value("router_haproxy_resident_bytes")
        for client in groups[0] + groups[2]:
            assert await client.ask() == "a"
            client.close()
        await until(lambda: len(worker_pids(workdir)) == 1)
        assert 0 < scrape(proxy).value("router_haproxy_resident_bytes") < crowded_bytes


async def test_changes_of_another_route_cost_no_connection_and_no_process(start, workdir, ports, a, b):
    async with start(route("s1", ports[0], 1, a), route("s2", ports[1], 1, a)) as proxy:
        clients, workers = [Client(ports[0]) for _ in range(500)], worker_pids(workdir)
        assert {await client.ask() for client in clients} == {"a"}
        before_bytes = scrape(proxy).value("router_haproxy_resident_bytes")
        for revision in range(2, 202):
            await proxy.set_route(route("s2", ports[1], revision, (a, b)[revision % 2]))
        assert {await client.ask() for client in clients} == {"a"}
        assert worker_pids(workdir) == workers
        assert scrape(proxy).value("router_haproxy_processes") == 1
        assert 0 < scrape(proxy).value("router_haproxy_resident_bytes") < 1.5 * before_bytes
        for client in clients:
            client.close()


async def test_a_dead_haproxy_is_replaced_and_nobody_is_refused(start, workdir, ports, a, b):
    async with start(route("s1", ports[0], 1, a), route("s2", ports[1], 1, None)) as proxy:
        await proxy.set_route(route("s1", ports[0], 2, b))
        held = Client(ports[1]).send()
        (pid,) = worker_pids(workdir)
        os.kill(pid, signal.SIGKILL)
        await until(lambda: pid not in worker_pids(workdir))
        assert await Client(ports[0]).ask() == "b"
        await proxy.set_route(route("s2", ports[1], 2, a))
        assert await held.answer() == "a"
        assert proxy.serving


async def test_a_restart_serves_the_newer_of_the_saved_and_the_initial_route(start, workdir, ports, a, b):
    async with start() as proxy:
        await proxy.set_routes([route("s1", ports[0], 2, b), route("s2", ports[1], 2, b)])
        await until(lambda: (workdir / "routes.json").exists())
        await proxy.set_route(route("s1", ports[0], 3, None))
    assert not proxy.serving
    async with start(route("s1", ports[0], 1, a), route("s2", ports[1], 3, a), route("s3", ports[2], 1, a)):
        assert [await Client(port).ask() for port in ports[:3]] == ["b", "a", "a"]


@pytest.mark.parametrize(
    "content",
    [
        b'[{"subd',
        b"\xff",
        b'[{"subdomain": "s 1", "port": 1, "identity": "", "revision": 1, "address": null}]',
    ],
)
async def test_a_corrupt_state_file_is_ignored(start, workdir, ports, a, content, caplog):
    (workdir / "routes.json").write_bytes(content)
    async with start(route("s1", ports[0], 1, a)):
        assert await Client(ports[0]).ask() == "a"
    assert "ignoring" in caplog.text


async def test_a_bad_route_is_refused_and_holds_up_no_other(start, workdir, ports, a, b):
    names = ["", "s 1", "s1\n", "S1", "s1/x", "s" * 64]
    addresses = ["", "localhost:1", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", "127.0.0.256:1", "::1:1"]
    addresses += ["0.0.0.0:1", f"{a}\n", f"{a}; help", "[::1%lo]:1"]
    bad = [route(name, ports[1], 2, a) for name in names] + [route("s1", 0, 2, a)]
    bad += [route("s1", ports[0], 2, address) for address in addresses]
    async with start(route("s1", ports[0], 1, a), bad[1]) as proxy:
        session = Client(ports[0])
        for each in bad:
            with pytest.raises(Refused):
                await proxy.set_route(each)
        with pytest.raises(Refused):
            await proxy.set_routes([*bad, route("s2", ports[2], 1, b)])
        assert [await session.ask(), await Client(ports[2]).ask()] == ["a", "b"]


async def test_a_port_in_use_is_unavailable(start, ports, a):
    async with start(route("s1", ports[0], 1, a)) as proxy:
        with pytest.raises(Unavailable, match="cannot listen"):
            await proxy.set_route(route("s2", ports[0], 1, a))
        assert proxy.serving


def with_file_limit(workdir, files):
    script = workdir / "limited"
    script.write_text(f'#!/bin/sh\nulimit -n {files}\nexec "{program("haproxy")}" "$@"\n')
    script.chmod(0o755)
    return script


async def test_a_haproxy_that_cannot_start_says_why(workdir, ports, a, caplog):
    proxy = HAProxy(with_file_limit(workdir, 100), workdir, [], "127.0.0.1", limits=Limits(apply_s=0.05))
    task = asyncio.create_task(proxy.run())
    await until(lambda: "cannot start" in caplog.text)
    with pytest.raises(Unavailable, match="Cannot raise FD limit"):
        await proxy.set_route(route("s1", ports[0], 1, a))
    assert not proxy.serving
    task.cancel()
    await asyncio.wait([task])


async def test_a_full_haproxy_under_a_low_file_limit_still_holds_and_releases(start, workdir, ports, a, b):
    async with start(route("s1", ports[0], 1, a), haproxy=with_file_limit(workdir, 256)) as proxy:
        clients = [Client(ports[0]).send() for _ in range(150)]
        assert await clients[0].answer() == "a"
        await proxy.set_route(route("s1", ports[0], 2, None))
        assert await clients[0].closed()
        await proxy.set_route(route("s1", ports[0], 3, b))
        assert await clients[-1].answer() == "b"


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="no IPv6")
async def test_both_address_families(start, ports, a):
    async with engine("six", "::1") as six, start(route("s1", ports[0], 1, a), bind="::") as proxy:
        assert await Client(ports[0], "::1").ask() == "a"
        await proxy.set_route(route("s1", ports[0], 2, six))
        assert await Client(ports[0], "127.0.0.1").ask() == "six"
        await proxy.set_route(route("s1", ports[0], 3, a))
        assert await Client(ports[0], "127.0.0.1").ask() == "a"


async def test_a_read_route_shares_its_clients_and_leaves_none_on_an_engine_that_it_has_lost(
    start, ports, a, b
):
    both = replace(route("s1-read", ports[0], 1, a), others=(b,))
    async with start(both, route("s1", ports[1], 1, a)) as proxy:
        writer, readers, reached = Client(ports[1]), [], []
        for _ in range(6):
            readers.append(Client(ports[0]))
            reached.append(await readers[-1].ask())
        assert (sorted(reached), await writer.ask()) == (list("aaabbb"), "a")
        await proxy.set_route(route("s1-read", ports[0], 1, a))
        assert await readers[reached.index("b")].closed()
        later = [Client(ports[0]) for _ in range(4)]
        assert ([await each.ask() for each in later], await writer.ask()) == (list("aaaa"), "a")
        with pytest.raises(Refused, match="too many"):
            await proxy.set_route(replace(route("s1", ports[1], 2, a), others=(b,)))


async def test_a_dead_reader_s_clients_go_to_another(start, ports, a):
    dead = f"127.0.0.1:{ports[7]}"
    async with start(replace(route("s1-read", ports[0], 1, dead), others=(a,))):
        clients = [Client(ports[0]) for _ in range(6)]
        assert [await each.ask() for each in clients] == list("aaaaaa")
