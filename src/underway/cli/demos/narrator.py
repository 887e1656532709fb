"""This module prints what the operators do while a demo waits for them."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from underway.api import names
from underway.cli.drilling import Result
from underway.cli.installation import Installation
from underway.cli.text import printable
from underway.core import Refused, Unavailable, alongside
from underway.core.kube import EVENT

_REFRESH_S = 0.5
_ROUTINE = {
    "Stamped",
    "Pairing",
    "PermitRequested",
    "Rejoining",
    "PermitReturned",
    "Joining",
    "SpareUnwanted",
    "SpareGone",
    "Updated",
    "NodeAdmitted",
    "SubdomainUpdated",
}


def tally(result: Result) -> str:
    return f"{result.acknowledged:,} writes acknowledged, longest pause {result.longest_pause_ms:,.0f} ms"


class Narrator:
    """A narrator prints the operators' own Events as they come, above one live line."""

    def __init__(self, underway: Installation, console: Console) -> None:
        self._underway = underway
        self._console = console
        self._told: set[str] = set()

    def announce(self, act: str) -> None:
        self._console.print(act, style="bold")

    async def during(self, work: Coroutine[None, None, object], figures: Callable[[], str] = str) -> None:
        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        async with alongside(work) as (task,):
            with Progress(*columns, console=self._console, transient=True, refresh_per_second=4) as progress:
                line = progress.add_task("", total=None)
                while not task.done():
                    await asyncio.wait([task], timeout=_REFRESH_S)
                    # A release takes the API server down with its node.
                    with contextlib.suppress(Unavailable, Refused):
                        await self._tell_news()
                    progress.update(line, description=figures())
        task.result()

    async def _tell_news(self) -> None:
        events = await self._underway.kube.list(EVENT, names.MANAGED_BY)
        for event in sorted(events, key=lambda event: event.event_time or ""):
            if event.name not in self._told and event.reason not in _ROUTINE:
                self._told.add(event.name)
                about = f"  {event.involved_object.name:<8} {event.reporting_component:<24} "
                self._console.print(Text.assemble((about, "dim"), printable(event.message)), soft_wrap=True)
