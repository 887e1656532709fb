"""This module lets a router's sessions end before the router does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container
from pathlib import Path

_LOOK_S = 0.25
_TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
_OPEN = "01", "08"
"""In these two states our side may still send. A client may take long to close its own."""


def count_sessions(ports: Container[int]) -> int:
    """Ask the kernel, which knows the sessions of every process in the pod alike."""
    count = 0
    for table in filter(Path.exists, _TABLES):
        for line in table.read_text().splitlines()[1:]:
            _, local, _, state, _ = line.split(maxsplit=4)
            count += state in _OPEN and int(local.rpartition(":")[2], 16) in ports
    return count


async def until_unused(
    ports: Callable[[], Container[int]],
    deadline: float,
    close_idle: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Return once no session is left at these ports, or at that time on the event loop's clock."""
    while True:
        if close_idle:
            await close_idle()
        if not (sessions := await asyncio.to_thread(count_sessions, ports())):
            return
        if asyncio.get_running_loop().time() >= deadline:
            logging.getLogger("router").warning("drainSeconds is over; closing %d sessions", sessions)
            return
        await asyncio.sleep(_LOOK_S)
