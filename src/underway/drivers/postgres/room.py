"""This module finds whether the volume has room for a write. SQL cannot tell, so the server runs `stat`."""

import contextlib
import time

from underway.drivers.postgres.connection import Declined
from underway.drivers.postgres.server import Server
from underway.drivers.state import Obstacle

_EVERY_S = 1.0
_WAL_FILE = 4 * 2**20
"""The volume counts as full below this size, since a server that cannot begin its next WAL file stops."""


class Room:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._due_at = 0.0
        self.obstacle: Obstacle | None = None

    async def measure_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + _EVERY_S
        file = f"{self._server.run}/room"
        with contextlib.suppress(Declined):
            ((text,),) = await self._server.line.query(
                "COPY (SELECT WHERE false) TO PROGRAM {}; SELECT pg_read_file({})",
                f"exec stat -f -c '%a %S %d %c' . >{file}",
                file,
            )
            free_blocks, block, free_inodes, inodes = map(int, text.split())
            # Some file systems have no count of inodes.
            full = free_blocks * block < _WAL_FILE or (inodes > 0 and free_inodes == 0)
            self.obstacle = Obstacle("DiskFull", "its volume is full") if full else None
