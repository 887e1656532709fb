"""Telling an engine that is busy from one that is gone, also while the agent is short of CPU."""

import asyncio
import contextlib
import socket
import time
from types import SimpleNamespace

import pytest

from tests.agent.engine.test_reports import ENGINE
from underway.agent.engine.impl.outage import Outage
from underway.api import Metadata
from underway.core import Lateness, LoopClock, presence
from underway.core.kube.pods import Pod, PodStatus
from underway.drivers.valkey.driver import ValkeyDriver

HOST = "127.0.0.1"


async def test_a_listener_that_accepts_nobody_is_there_until_it_closes():
    with socket.create_server((HOST, 0)) as server:
        port = server.getsockname()[1]
        assert await presence(HOST, port) == "listening"
    assert await presence(HOST, port) == "closed"


async def test_so_is_one_whose_queue_is_full():
    with socket.create_server((HOST, 0), backlog=0) as server, contextlib.ExitStack() as waiting:
        for _ in range(4):
            client = waiting.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(server.getsockname())
        assert await presence(*server.getsockname()) == "listening"


async def test_a_stall_of_our_own_counts_as_lateness_before_the_ticker_has_run_again():
    lateness = Lateness(LoopClock())
    ticker = asyncio.create_task(lateness.run())
    await asyncio.sleep(0)
    time.sleep(0.4)  # This is the stall.
    stalled_s = lateness.total_s()
    ticker.cancel()
    await asyncio.wait([ticker])
    assert lateness.total_s() >= stalled_s >= 0.29


@pytest.mark.parametrize(("starved", "blamed_s"), [(False, 10), (True, 0)])
async def test_the_time_for_which_the_agent_did_not_run_is_not_held_against_the_engine(starved, blamed_s):
    clock = SimpleNamespace(at=0.0, now=lambda: clock.at)
    lateness = Lateness(clock)
    ticker = asyncio.create_task(lateness.run())
    await asyncio.sleep(0)
    if not starved:
        ticker.cancel()
        await asyncio.wait([ticker])
    with socket.create_server((HOST, 0)) as server:
        deps = SimpleNamespace(
            clock=clock,
            engines={ENGINE.name: ENGINE},
            pods={"s1-e1-0": Pod(metadata=Metadata(name="s1-e1-0"), status=PodStatus(pod_ip=HOST))},
            drivers={"valkey": ValkeyDriver(port=server.getsockname()[1])},
        )
        outage = Outage(ENGINE.name, deps, None, lateness)
        silent_s = outage.stopwatch()
        clock.at += 10
        await outage.failed(silent_s())
    ticker.cancel()
    assert (round(silent_s()), round(outage.busy_s)) == (blamed_s, blamed_s)


async def test_an_engine_that_is_there_is_tried_though_its_node_is_still_marked():
    with socket.create_server((HOST, 0)) as server:
        drivers = {"valkey": ValkeyDriver(port=server.getsockname()[1])}
        outage = Outage(
            ENGINE.name, SimpleNamespace(drivers=drivers, node_is_dead=lambda _: True), None, None
        )
        assert not await outage.on_dead_node(
            ENGINE, Pod(metadata=Metadata(name="p"), status=PodStatus(pod_ip=HOST))
        )
