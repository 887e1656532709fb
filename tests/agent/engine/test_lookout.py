"""What a replica that does not lead learns of the engines, over real sockets."""

import asyncio
import contextlib
from types import SimpleNamespace

from tests.agent.engine.test_reports import ENGINE
from tests.support.waiting import eventually
from underway.agent.engine import Lookout
from underway.api import Metadata
from underway.core import Feed, LoopClock, alongside
from underway.core.kube.pods import Pod, PodStatus

POD = Pod(metadata=Metadata(name=f"{ENGINE.name}-0"), status=PodStatus(pod_ip="127.0.0.1"))


@contextlib.asynccontextmanager
async def watched(clock, kept_s=60):
    """Yield a lookout, and the engine's ends of its connections."""
    ends = []
    async with await asyncio.start_server(lambda *end: ends.append(end), "127.0.0.1", 0) as server:
        driver = SimpleNamespace(port=lambda _: server.sockets[0].getsockname()[1])
        lookout = Lookout({ENGINE.spec.driver: driver}, clock, kept_s)
        engines = SimpleNamespace(
            get={ENGINE.name: ENGINE}.get, changes=Feed(lambda: [ENGINE.name]).subscribe
        )
        async with alongside(lookout.run(engines, {POD.name: POD})):
            await eventually(lambda: ends, "a connection")
            yield lookout, ends
        for _, writer in ends:
            writer.close()


async def suspects_by_now(lookout):
    async with alongside(anext(lookout.suspects())) as (first,):
        await asyncio.sleep(0)
        return [first.result()] if first.done() else []


async def test_an_engine_that_is_back_at_once_is_suspected_for_a_while():
    clock = SimpleNamespace(at=0.0, now=lambda: clock.at)
    async with watched(clock) as (lookout, ends):
        assert await suspects_by_now(lookout) == []
        ends[0][1].transport.abort()
        await eventually(lambda: len(ends) == 2, "a new connection")
        assert await suspects_by_now(lookout) == [ENGINE.name]
        clock.at += 60
        assert await suspects_by_now(lookout) == []


async def test_a_connection_is_replaced_with_no_gap_no_byte_and_no_alarm():
    async with watched(LoopClock(), kept_s=0.05) as (lookout, ends):
        for number in range(3):
            assert await ends[number][0].read() == b""
            await eventually(lambda number=number: len(ends) > number + 1, "its successor")
        assert await suspects_by_now(lookout) == []
