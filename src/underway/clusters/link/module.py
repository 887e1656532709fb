"""Wires the masters' end of the link."""

import contextlib
from collections.abc import AsyncIterator

from underway.clusters.link.impl.switchboard import Switchboard
from underway.clusters.link.interface import Lines
from underway.core import Clock


@contextlib.asynccontextmanager
async def open_lines(clock: Clock) -> AsyncIterator[Lines]:
    """For one term of leadership."""
    switchboard = Switchboard(clock)
    try:
        yield switchboard
    finally:
        await switchboard.close()
