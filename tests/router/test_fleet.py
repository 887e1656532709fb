"""The agent's connections to the routers, over real sockets."""

import asyncio
import contextlib
from datetime import UTC, datetime

import pytest
from aiohttp import web
from msgspec.structs import replace

from tests.router.proxy_support import route
from tests.support.ports import free_ports
from tests.support.waiting import eventually
from underway.api import Metadata
from underway.clusters.link import CertificateProblem
from underway.core import Refused, alongside
from underway.core.kube import Cause, Pod
from underway.core.kube.pods import PodStatus
from underway.core.pki import Authority, Bearer
from underway.core.web import TLS_ANNOTATION, Answerer, Tls, Token, accept, serving
from underway.router.impl.calls import CONTROL_PATH, Follow, Pause, PodCall, PodNews
from underway.router.impl.fleet import Fleet


class OneRouter:
    pod = Pod(
        metadata=Metadata(name="router"),
        status=PodStatus(pod_ip="127.0.0.1", conditions=(Cause(type="Ready", status="True"),)),
    )

    def get(self, name):
        return self.pod

    def all(self):
        return [self.pod]

    async def changes(self):
        yield self.pod.name
        await asyncio.Future()


async def test_a_new_agent_reaches_the_routers_before_it_calls_a_hold_done(tmp_path):
    taken, (port,) = [], free_ports(1)

    async def perform(call):
        taken.append(call)

    async def control(request):
        socket = await accept(request)
        await Answerer(socket).serve(PodCall, perform)
        return socket

    (tmp_path / "token").write_text("secret")
    fleet = Fleet(OneRouter(), port, Token(tmp_path / "token"), list)
    hold = Follow(route("s1", 10000, 2, None))
    async with serving([web.get(CONTROL_PATH, control)], "127.0.0.1", port):
        running = asyncio.create_task(fleet.run())
        await fleet.tell(hold, patience_s=10)
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running
    assert hold in taken


@pytest.mark.parametrize(
    ("wanted", "annotations", "scheme"),
    [
        (True, {TLS_ANNOTATION: "true"}, "https"),
        (True, {}, "http"),
        (False, {TLS_ANNOTATION: "true"}, "http"),
    ],
)
async def test_the_agent_uses_tls_with_the_routers_that_take_it(tmp_path, wanted, annotations, scheme):
    schemes, pods, now = asyncio.Queue(), OneRouter(), datetime.now(UTC)
    pods.pod = replace(pods.pod, metadata=Metadata(name="router", annotations=annotations))
    tls = Tls(Authority.new(now).identity_for(Bearer("hub", "hub"), now).entries)

    async def control(request):
        await Answerer(socket := await accept(request)).notify(PodNews(None))
        schemes.put_nowait(request.scheme)
        return socket

    (tmp_path / "token").write_text("secret")
    async with serving([web.get(CONTROL_PATH, control)], "127.0.0.1", 0, tls) as port:
        fleet = Fleet(pods, port, Token(tmp_path / "token", tls if wanted else None), list)
        async with alongside(fleet.run()), asyncio.timeout(10):
            assert await schemes.get() == scheme


async def test_the_agent_hears_of_a_router_s_certificate(tmp_path):
    problem, (port,) = CertificateProblem(message="why", secret="clients", refusing=True), free_ports(1)

    async def control(request):
        agent = Answerer(socket := await accept(request))
        await agent.notify(PodNews(problem))
        await agent.serve(PodCall, None)
        return socket

    (tmp_path / "token").write_text("secret")
    fleet = Fleet(OneRouter(), port, Token(tmp_path / "token"), list)
    assert fleet.news() == [PodNews(None)]
    async with serving([web.get(CONTROL_PATH, control)], "127.0.0.1", port):
        running = asyncio.create_task(fleet.run())
        await eventually(lambda: fleet.news() == [PodNews(problem)], "the news")
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running


@pytest.mark.parametrize(("answer", "agreed"), [(True, True), (False, False), ("old", True), ("late", False)])
async def test_a_router_that_may_have_a_transaction_disagrees(tmp_path, answer, agreed):
    async def perform(call):
        if not isinstance(call, Pause):
            return None
        if answer == "old":
            raise Refused("this version does not understand the call")
        return await asyncio.Future() if answer == "late" else answer

    async def control(request):
        await Answerer(socket := await accept(request)).serve(PodCall, perform)
        return socket

    (tmp_path / "token").write_text("secret")
    async with serving([web.get(CONTROL_PATH, control)], "127.0.0.1", 0) as port:
        fleet = Fleet(OneRouter(), port, Token(tmp_path / "token"), list)
        async with alongside(fleet.run()):
            await fleet.tell(Follow(route("s1", 10000, 2, None)), patience_s=10)
            assert await fleet.all_agree(Pause("s1"), 0.01 if answer == "late" else 10) == agreed
