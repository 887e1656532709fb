"""This module wires up the masters' end of the link."""

import contextlib
from collections.abc import AsyncIterator

from underway.clusters.link.impl.connections import AgentConnections
from underway.clusters.link.interface import Lines
from underway.core import Clock


@contextlib.asynccontextmanager
async def open_lines(clock: Clock) -> AsyncIterator[Lines]:
    """Hold the agents' connections for one term of leadership."""
    connections = AgentConnections(clock)
    try:
        yield connections
    finally:
        await connections.close()
