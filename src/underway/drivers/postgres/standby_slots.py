"""This module has a physical slot keep WAL for each engine that follows a server, or may come to."""

import contextlib

from underway.drivers.postgres.connection import Client, Declined
from underway.drivers.postgres.reading import Reading

_DROP = """
SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text
  ELSE pg_drop_replication_slot(slot_name)::text END
FROM pg_replication_slots WHERE slot_name = {}
"""


async def keep_standbys_slots(client: Client, reading: Reading, keep_spare: bool) -> None:
    """Match the slots to the posture. What fails is tried again later.

    A closed engine keeps its slots, as it may be opened again.
    """
    posture, wanted = reading.told.posture, reading.told.slots
    if posture.mode == "closed":
        return
    with contextlib.suppress(Declined):
        for slot, lost in reading.slots.items():
            # One that has lost its WAL is renewed when its engine is back, and until then tells so.
            renewed = lost and wanted.get(slot) in posture.followers
            if renewed or not (slot in wanted or keep_spare):
                await client.query(_DROP, slot)
        for slot in wanted.keys() - reading.slots.keys():
            await create_slot(client, slot)


async def create_slot(client: Client, slot: str) -> None:
    await client.query("SELECT pg_create_physical_replication_slot({}, true)", slot)
