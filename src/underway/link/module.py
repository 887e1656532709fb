"""Wires the masters' end of the link."""

import contextlib
from collections.abc import AsyncIterator

from underway.core import Clock
from underway.link.impl.switchboard import Switchboard
from underway.link.interface import Lines


@contextlib.asynccontextmanager
async def open_lines(clock: Clock) -> AsyncIterator[Lines]:
    """For one term of leadership."""
    switchboard = Switchboard(clock)
    try:
        yield switchboard
    finally:
        await switchboard.close()
