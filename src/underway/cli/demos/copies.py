"""This module watches whether a demo's pair ever runs on one copy."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from underway.api import Record, names
from underway.cli.installation import Installation
from underway.core import Refused, Unavailable, alongside
from underway.core.kube import EVENT

_POLL_S = 0.25


@dataclass
class Copies:
    spares: int = 0
    times_alone: int = 0

    def note(self, before: Record, after: Record) -> None:
        self.spares += after.spare_member not in (None, before.spare_member)
        self.times_alone += after.partner is None and before.partner is not None


@contextlib.asynccontextmanager
async def watching_copies(underway: Installation, subdomain: str) -> AsyncIterator[Copies]:
    """Read both the record and its Events. A look may miss a moment, and a reboot may lose an Event."""
    copies = Copies()

    async def said_alone() -> int:
        events = await underway.kube.list(EVENT, names.MANAGED_BY)
        return sum((each.involved_object.name, each.reason) == (subdomain, "Alone") for each in events)

    async def look() -> None:
        last = None
        while True:
            # A release takes the API server down with its node.
            with contextlib.suppress(Unavailable, Refused):
                record = (await underway.subdomain(subdomain)).status.record
                if last and record:
                    copies.note(last, record)
                last = record
            await asyncio.sleep(_POLL_S)

    earlier = await said_alone()
    async with alongside(look()):
        yield copies
    copies.times_alone = max(copies.times_alone, await said_alone() - earlier)
