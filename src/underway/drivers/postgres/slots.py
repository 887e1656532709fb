"""This module reads a server's logical replication slots, and decides what a standby does about its copies.

A copy is a slot with `failover` on a standby, where PostgreSQL lets no client create one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from underway.drivers.postgres.connection import Client
from underway.drivers.postgres.postures import SLOT_PREFIX

# A slot has no confirmed position while it is being created.
_QUERY = """
SELECT coalesce(json_object_agg(slot_name, json_build_object(
  'decodes', json_build_array(datoid::bigint, plugin, two_phase),
  'restart', coalesce(restart_lsn - '0/0', 0),
  'confirmed', confirmed_flush_lsn - '0/0',
  'failover', failover,
  'lost', invalidation_reason IS NOT NULL
)), '{{}}')::text
FROM pg_get_replication_slots()
WHERE confirmed_flush_lsn IS NOT NULL AND NOT temporary AND NOT starts_with(slot_name, {})
"""
_TABLE_SYNC = re.compile(r"pg_\d+_sync_\d+_\d+")
"""A subscription has such a slot for as long as it takes to copy one table."""


class Slot(msgspec.Struct, frozen=True, kw_only=True):
    decodes: tuple[int, str, bool]
    """These are its database, its plugin, and whether it decodes prepared transactions."""
    restart: int
    """Decoding begins at this position in the WAL."""
    confirmed: int
    """Its consumer has everything before this position."""
    failover: bool
    lost: bool


@dataclass(frozen=True)
class Differences:
    stale: list[str]
    """These slots of the standby are to be dropped."""
    behind: dict[str, int]
    """These copies are to be advanced, each to its position."""
    missing: list[str]
    """The standby has no copy of these slots that a consumer could use."""


async def logical_slots(client: Client) -> dict[str, Slot]:
    ((text,),) = await client.query(_QUERY, SLOT_PREFIX)
    return msgspec.json.decode(text, type=dict[str, Slot])


def lasting(slots: Mapping[str, Slot]) -> dict[str, Slot]:
    """Return the slots that must outlast a change of active."""
    return {name: slot for name, slot in slots.items() if not slot.lost and not _TABLE_SYNC.fullmatch(name)}


def differences(own: Mapping[str, Slot], source: Mapping[str, Slot], wal_start: int) -> Differences:
    """Compare a standby's slots with its source's. The standby's oldest WAL is at `wal_start`.

    A former active's slot may be ahead of its successor's. It stays, since its consumer did get that far.
    """
    wanted = lasting(source)
    sound = {
        name: slot
        for name, slot in lasting(own).items()
        if name in wanted
        and slot.failover
        and slot.decodes == wanted[name].decodes
        and slot.restart >= wal_start
    }
    return Differences(
        stale=[
            name
            for name, slot in own.items()
            if name not in sound and (slot.failover or name in wanted or _TABLE_SYNC.fullmatch(name))
        ],
        behind={
            name: wanted[name].confirmed
            for name, slot in sound.items()
            if slot.confirmed < wanted[name].confirmed
        },
        missing=sorted(wanted.keys() - sound.keys()),
    )
