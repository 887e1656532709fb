import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.router.proxy_support import free_ports, until
from tests.web.servers import fetch, server, token
from underway.web import Forwarder, accept, dial
from underway.web.forwarding import LEADER_HEADER, VIA_HEADER


@pytest.fixture
def secret(tmp_path):
    return token(tmp_path / "token")


@pytest.fixture
async def replicas(secret):
    """Three, of which the first leads and the others know it."""
    async with contextlib.AsyncExitStack() as stack:
        made = [await stack.enter_async_context(replica(name, secret)) for name in "abc"]
        made[0].leading = True
        for each in made:
            each.leader = made[0].identity
        yield made


@contextlib.asynccontextmanager
async def replica(name, secret):
    me = SimpleNamespace(leading=False, leader=None, looks=0, held=0, release=asyncio.Event())

    def leader():
        me.looks += 1
        return me.leader

    async def echo(request):
        if request.path == "/refuse":
            raise web.HTTPConflict(text="not now")
        if request.path == "/hold":
            me.held += 1
            await me.release.wait()
        return web.json_response([name, request.method, request.raw_path, await request.text()])

    async def greet(request):
        socket = await accept(request)
        await socket.send_str(name)
        return socket

    async def route(request):
        return await (forwarder.stream(greet) if request.path == "/stream" else forwarder.request(echo))(
            request
        )

    async with server(secret.guard(route)) as me.address:
        me.identity = f"{name}_{me.address}"
        forwarder = Forwarder(me.identity, leader, lambda: me.leading)
        yield me


@pytest.mark.parametrize("asked", range(3), ids=["leader", "one hop", "two hops"])
async def test_the_leader_answers_whoever_is_asked(replicas, secret, asked):
    replicas[2].leader = replicas[1].identity
    path = "/a%2Fb?x=1%262"
    status, text, headers = await fetch(
        replicas[asked].address, path, "POST", data="body", headers=secret.headers()
    )
    assert (status, text) == (200, f'["a", "POST", "{path}", "body"]')
    assert headers["Content-Type"].startswith("application/json")
    assert headers[LEADER_HEADER] == replicas[0].identity
    assert headers.get(VIA_HEADER) == (replicas[asked].identity if asked else None)


async def test_the_leaders_refusal_comes_through_with_its_name(replicas, secret):
    status, text, headers = await fetch(replicas[1].address, "/refuse", headers=secret.headers())
    assert (status, text, headers.get(LEADER_HEADER)) == (409, "not now", replicas[0].identity)


async def test_a_stream_is_redirected_and_dial_follows(replicas, secret):
    status, _, headers = await fetch(replicas[1].address, "/stream?x=1", headers=secret.headers())
    assert (status, headers["Location"]) == (307, f"http://{replicas[0].address}/stream?x=1")
    async with dial(f"http://{replicas[1].address}/stream", secret) as socket:
        assert await socket.receive_str() == "a"


async def test_a_loop_is_named(replicas, secret):
    _, one, other = replicas
    one.leader, other.leader = other.identity, one.identity
    status, text, _ = await fetch(one.address, headers=secret.headers())
    assert status == 502
    assert f"a loop through {one.identity}, {other.identity}" in text


async def test_no_leader_is_said_so_and_nobody_forwards_to_itself(replicas, secret):
    replicas[0].leading, replicas[1].leader = False, None
    for status, text, _ in await asyncio.gather(
        *(fetch(r.address, headers=secret.headers()) for r in replicas)
    ):
        assert (status, text[:16]) == (502, "no replica leads")


async def test_a_request_waits_for_a_leader_that_is_taking_over(replicas, secret):
    replicas[0].leading = False
    asked = asyncio.create_task(fetch(replicas[0].address, headers=secret.headers()))
    await until(lambda: replicas[0].looks)
    replicas[0].leading = True
    assert (await asked)[0] == 200


async def test_a_dead_leader_is_named(replicas, secret):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    replicas[1].leader = f"gone_{address}"
    answer = await fetch(replicas[1].address, headers=secret.headers())
    assert answer[:2] == (502, f"the leader at {address} does not answer")


async def test_forwarded_requests_are_bounded(replicas, secret):
    leader, follower, _ = replicas
    held = asyncio.gather(*(fetch(follower.address, "/hold", headers=secret.headers()) for _ in range(64)))
    await until(lambda: leader.held == 64)
    assert (await fetch(follower.address, headers=secret.headers()))[0] == 503
    leader.release.set()
    assert {answer[0] for answer in await held} == {200}
    assert (await fetch(follower.address, headers=secret.headers()))[0] == 200
