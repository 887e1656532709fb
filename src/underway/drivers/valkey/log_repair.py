"""This module rewrites the append-only file after a failed write.

Valkey cuts a half-written command off the file, but later writes on from where that had ended. The hole
does no harm until the next start, which then fails for good.
"""

import asyncio

from underway.core import Backoff
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.reading import Reading

_NOTE = "rewritten-after-"
"""A repair is noted as a disabled user, named with this prefix and the count of refused commands.

The user lasts as long as that count does.
"""


class LogRepair:
    def __init__(self) -> None:
        self._begun: tuple[int, int] | None = None
        """These were the counts of refused commands and of rewrites when this session last asked for one."""
        self._due_at = 0.0
        self._backoff = Backoff(first_s=1, cap_s=60)

    def owed(self, reading: Reading) -> bool:
        """Tell whether a rewrite is due. The engine counts its refusals, so no probe need see the failure."""
        refusals = reading.refusals("MISCONF")
        return refusals > 0 and f"{_NOTE}{refusals}" not in reading.users

    def commands(self, reading: Reading) -> list[Command]:
        """Return the repair's next commands. The engine must not be refusing writes now."""
        if not self.owed(reading) or reading.rewriting or reading.state.copying:
            return []
        refusals, rewrites = reading.refusals("MISCONF"), int(reading.info["aof_rewrites"])
        succeeded = reading.info["aof_last_bgrewrite_status"] == "ok"
        if self._begun and self._begun[0] == refusals and self._begun[1] < rewrites and succeeded:
            self._backoff.reset()
            earlier = [user for user in reading.users if user.startswith(_NOTE)]
            return [
                ("ACL", "SETUSER", f"{_NOTE}{refusals}", "off"),
                *(("ACL", "DELUSER", user) for user in earlier),
            ]
        if (now := asyncio.get_running_loop().time()) < self._due_at:
            return []
        self._begun, self._due_at = (refusals, rewrites), now + self._backoff.next_s()
        return [("BGREWRITEAOF",)]
