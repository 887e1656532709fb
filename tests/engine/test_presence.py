"""Telling an engine that is busy from one that is gone, also while the agent is short of CPU."""

import asyncio
import contextlib
import socket
import time

from underway.core import Lateness, LoopClock
from underway.engine.impl.presence import presence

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
