"""This module keeps the consumers of logical slots from getting ahead of the partner, or in the fence's way.

A consumer that was ahead would skip what the partner writes at the same positions after a failover.
PostgreSQL holds a consumer back only if its slot has `failover`, which few clients ask for.
"""

import asyncio
import contextlib

from msgspec.structs import replace

from underway.core import Refused, Unavailable
from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.postures import SLOT_PREFIX, Told
from underway.drivers.postgres.reading import Reading
from underway.drivers.postgres.server import Server
from underway.drivers.postgres.slots import lasting, logical_slots

_ALTER_S = 600.0
_LET_GO_S = 0.2

_END_HOLDER = """
SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots
WHERE slot_name = {} AND NOT failover AND active_pid <> {}
"""
_END_ALL = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_type = 'logical'"
# A copy on a standby would only repeat what the active says.
_BURDENS = """
SELECT slot_name, invalidation_reason IS NOT NULL
FROM pg_replication_slots, pg_size_bytes(current_setting('max_slot_wal_keep_size')) AS cap
WHERE NOT starts_with(slot_name, {}) AND NOT (failover AND pg_is_in_recovery()) AND (
  invalidation_reason IS NOT NULL OR {} - (restart_lsn - '0/0')
    > CASE WHEN cap < 0 THEN pg_size_bytes(current_setting('max_wal_size')) ELSE cap / 2 END
) ORDER BY 1
"""


class Consumers:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._altering: asyncio.Task[None] | None = None

    async def keep(self, reading: Reading) -> bool:
        """Turn on `failover` where it is off, and tell the server whether it has logical slots.

        Return whether the server has changed.
        """
        if reading.decoding and not reading.in_recovery and (not self._altering or self._altering.done()):
            slots = lasting(await logical_slots(self._server.client))
            if names := [name for name, slot in slots.items() if not slot.failover]:
                self._altering = asyncio.create_task(self._turn_on_failover(names))
        if changed := reading.told.decoding != reading.decoding:
            await self._server.tell(replace(reading.told, decoding=reading.decoding))
        return changed

    async def end(self, reading: Reading) -> None:
        """End the consumers, since a shutdown would wait until each has confirmed all of the WAL."""
        if reading.decoding:
            await self._server.client.query(_END_ALL)

    def stop(self) -> None:
        if self._altering:
            self._altering.cancel()

    async def _turn_on_failover(self, names: list[str]) -> None:
        with contextlib.suppress(Unavailable, Refused):
            async with self._server.side_client() as altering, self._server.side_client() as ending:
                for name in names:
                    await _alter(altering, ending, name)


async def _alter(altering: Client, ending: Client, name: str) -> None:
    """The command waits for the slot, and so gets it before a consumer that was ended is back."""
    # PostgreSQL allows only letters, digits and underscores in the name.
    command = f'ALTER_REPLICATION_SLOT "{name}" (FAILOVER true)'
    waiting = asyncio.create_task(altering.query(command, within_s=_ALTER_S))
    try:
        while not (await asyncio.wait([waiting], timeout=_LET_GO_S))[0]:
            await ending.query(_END_HOLDER, name, altering.pid)
    finally:
        waiting.cancel()
        await asyncio.gather(waiting, return_exceptions=True)


def paced(told: Told, before: Told) -> Told:
    """Leave the consumers with the partner while another standby joins it, which may take hours."""
    followers = told.posture.followers
    earlier = (before.pacers or before.posture.followers) if before.posture.guarded else ()
    staying = tuple(each for each in followers if each in earlier)
    return replace(told, pacers=staying if staying != followers else ())


async def slot_warnings(client: Client, reading: Reading) -> list[str]:
    return [
        f"the slot {name} is lost, and its consumer has missed changes; drop it, and begin again"
        if lost
        else f"the slot {name} holds much WAL; have its consumer catch up, or drop it"
        for name, lost in await client.query(_BURDENS, SLOT_PREFIX, reading.position)
    ]
