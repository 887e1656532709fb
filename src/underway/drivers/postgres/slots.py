"""A slot keeps WAL for each engine that follows this one, or may come to."""

from underway.drivers.postgres.connection import Line
from underway.drivers.postgres.reading import Reading


async def match_slots(line: Line, reading: Reading) -> None:
    posture, wanted = reading.told.posture, reading.told.slots
    for slot, lost in reading.slots.items():
        # One that has lost its WAL is renewed when its engine is back, and until then tells so.
        if slot not in wanted or (lost and wanted[slot] in posture.followers):
            await line.query(
                "SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text"
                " ELSE pg_drop_replication_slot(slot_name)::text END"
                " FROM pg_replication_slots WHERE slot_name = {}",
                slot,
            )
    for slot in wanted.keys() - reading.slots.keys():
        await line.query("SELECT pg_create_physical_replication_slot({}, true)", slot)
