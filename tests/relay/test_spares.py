"""A session that is given a dead connection would wait for ever."""

import asyncio
import contextlib
import socket

from underway.relay.impl.spares import Spares


async def test_a_connection_is_no_spare_until_its_dial_is_over():
    """The hold cancels a dial, whose handshake may have ended just then."""
    made, finishing = asyncio.Event(), asyncio.Event()

    async def dial(protocol):
        transport, _ = await asyncio.get_running_loop().create_connection(protocol, *engine.getsockname())
        stack.callback(transport.abort)
        made.set()
        await finishing.wait()

    with socket.create_server(("127.0.0.1", 0)) as engine, contextlib.ExitStack() as stack:
        spares = Spares(dial)
        opening = asyncio.create_task(spares.open())
        await made.wait()
        assert not spares.give(asyncio.Protocol())
        opening.cancel()
        await asyncio.wait([opening])
        assert not spares.give(asyncio.Protocol())

        finishing.set()
        await spares.open()
        assert spares.give(asyncio.Protocol())
