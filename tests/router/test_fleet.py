"""The agent's connections to the routers, over real sockets."""

import asyncio
import contextlib

from aiohttp import web

from tests.router.proxy_support import free_ports, route
from underway.api import Metadata
from underway.kube.builtin import Pod, PodStatus
from underway.router.impl.calls import CONTROL_PATH, Follow, PodCall
from underway.router.impl.fleet import Fleet
from underway.web import Answerer, Token, accept, serving


class OneRouter:
    pod = Pod(metadata=Metadata(name="router"), status=PodStatus(pod_ip="127.0.0.1"))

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
