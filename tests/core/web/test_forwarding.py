import asyncio
import contextlib
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.core.web.servers import fetch, server, token
from tests.router.proxy_support import until
from tests.support.ports import free_ports
from underway.core import LoopClock, Refused, Supervisor
from underway.core.leadership import Election, Holder, LeaseTiming
from underway.core.web import Forwarder, accept, dial
from underway.core.web.forwarding import LEADER_HEADER, VIA_HEADER


class StallingLease:
    def __init__(self):
        self.holder, self.answers = None, asyncio.Event()
        self.answers.set()

    async def read(self):
        await self.answers.wait()
        return self.holder

    async def write(self, identity, over):
        await self.answers.wait()
        if over != self.holder:
            raise Refused("it has changed")
        self.holder = Holder(identity, str(int(over.version) + 1 if over else 1))
        return self.holder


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
async def replica(name, secret, **settings):
    me = SimpleNamespace(leading=False, leader=None, looks=0, held=0, release=asyncio.Event(), took=[])
    me.ended = False

    def leader():
        me.looks += 1
        return me.leader

    async def echo(request):
        me.took.append(request.method)
        if request.path == "/die" and name == "a":
            request.transport.abort()
        if request.path == "/refuse":
            raise web.HTTPConflict(text="not now")
        if request.path == "/hold" and name == "a":
            me.held += 1
            await me.release.wait()
        return web.json_response([name, request.method, request.raw_path, await request.text()])

    async def greet(request):
        socket = await accept(request)
        await socket.send_str(name)
        return socket

    async def route(request):
        handle = me.forwarder.stream(greet) if request.path == "/stream" else me.forwarder.request(echo)
        try:
            return await handle(request)
        finally:
            me.ended = True

    async with server(secret.guard(route)) as me.address:
        me.identity = f"{name}_{me.address}"
        me.forwarder = Forwarder(me.identity, leader, lambda: me.leading, **settings)
        yield me


@pytest.mark.parametrize("asked", range(2), ids=["leader", "follower"])
async def test_the_leader_answers_whoever_is_asked(replicas, secret, asked):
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


def take_over(replicas, successor):
    for each in replicas:
        each.leading, each.leader = each is successor, successor.identity


def dead():
    return f"gone_127.0.0.1:{free_ports(1)[0]}"


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("successor", [1, 2], ids=["by the one that was asked", "by a third"])
@pytest.mark.parametrize("gap", ["died", "resigned", "each names the other"])
async def test_a_request_outlasts_a_change_of_leader(replicas, secret, gap, successor, method):
    old, asked, _ = replicas
    old.leading, old.leader = False, asked.identity if gap == "each names the other" else None
    asked.leader = dead() if gap == "died" else old.identity
    asking = asyncio.create_task(fetch(asked.address, "/", method, headers=secret.headers()))
    await until(lambda: asked.looks > 1 or asking.done())
    take_over(replicas, replicas[successor])
    status, _, headers = await asking
    assert (status, headers.get(LEADER_HEADER)) == (200, replicas[successor].identity)
    assert [took for each in replicas for took in each.took] == [method]


async def test_a_request_outlasts_a_stall_of_the_api_server_that_costs_the_lease(secret):
    """These are real elections, whose Lease cannot be read or written for as long as it lasts."""
    lease, timing, elections = StallingLease(), LeaseTiming(), []
    async with contextlib.AsyncExitStack() as stack:
        tasks = await stack.enter_async_context(Supervisor())
        made = [await stack.enter_async_context(replica(name, secret)) for name in "ab"]
        for each in made:
            elections.append(election := Election(lease, each.identity, LoopClock(), timing))
            each.forwarder = Forwarder(each.identity, election.leader, election.leading)
            tasks.start(each.identity, partial(election.run, asyncio.Future))
        await until(lambda: all(each.leader() for each in elections))
        lease.answers.clear()
        await until(lambda: not any(each.leading() for each in elections))
        asyncio.get_running_loop().call_later(timing.duration_s - 2, lease.answers.set)
        answers = await asyncio.gather(*(fetch(each.address, headers=secret.headers()) for each in made))
    assert [status for status, _, _ in answers] == [200, 200]


async def test_a_question_to_a_frozen_leader_goes_to_its_successor(replicas, secret):
    asking = asyncio.create_task(fetch(replicas[1].address, "/hold", headers=secret.headers()))
    await until(lambda: replicas[0].held)
    take_over(replicas, replicas[2])
    status, _, headers = await asking
    assert (status, headers.get(LEADER_HEADER)) == (200, replicas[2].identity)


@pytest.mark.parametrize(("method", "status", "again"), [("GET", 200, ["GET"]), ("POST", 502, [])])
async def test_only_a_question_is_repeated_once_a_leader_has_taken_it(
    replicas, secret, method, status, again
):
    asking = asyncio.create_task(fetch(replicas[1].address, "/die", method, headers=secret.headers()))
    await until(lambda: replicas[0].took)
    take_over(replicas, replicas[2])
    assert ((await asking)[0], replicas[2].took) == (status, again)


async def test_an_order_whose_sender_has_given_up_is_dropped(replicas, secret):
    asked = replicas[1]
    asked.leader = None
    asking = asyncio.create_task(fetch(asked.address, "/", "POST", headers=secret.headers()))
    await until(lambda: asked.looks)
    asking.cancel()
    await until(lambda: asked.ended)
    assert asked.took == []
    assert asked.looks < 10, "it did not wait for a leader"


@pytest.mark.parametrize(
    ("leader", "said"),
    [(None, "no replica leads"), ("itself", "no replica leads"), ("dead", "the leader at")],
)
async def test_the_wait_has_an_end_and_the_cause_is_named(secret, leader, said):
    async with replica("a", secret, patience_s=0.3) as asked:
        asked.leader = {"itself": asked.identity, "dead": dead()}.get(leader)
        status, text, _ = await fetch(asked.address, headers=secret.headers())
    assert (status, text[: len(said)]) == (502, said)


async def test_forwarded_requests_are_bounded(replicas, secret):
    leader, follower, _ = replicas
    held = asyncio.gather(*(fetch(follower.address, "/hold", headers=secret.headers()) for _ in range(64)))
    await until(lambda: leader.held == 64)
    assert (await fetch(follower.address, headers=secret.headers()))[0] == 503
    leader.release.set()
    assert {answer[0] for answer in await held} == {200}
    assert (await fetch(follower.address, headers=secret.headers()))[0] == 200
