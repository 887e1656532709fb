"""This module implements `underway drill --plot`: it follows changes of the active, and saves the plot."""

import asyncio
import contextlib
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

from underway.api import Subdomain
from underway.cli.drilling import Change, Drill, plot
from underway.cli.installation import Installation
from underway.cli.text import printable
from underway.core import Refused, Unavailable

_CALM_S = 1.0
_LOOK_EVERY_S = 0.5
_LOOK_S = 5.0
_CHANGES = 1000


def check_writable(file: Path) -> None:
    """Refuse a file that cannot take the plot. The check neither changes the file nor leaves a new one."""
    if file.suffix.lower() not in ("", ".svg"):
        raise Refused(f"the plot is an SVG image; give --plot a name such as {file.with_suffix('.svg')}")
    try:
        existed = file.is_symlink() or file.exists()
        file.open("a").close()
        if not existed:
            file.unlink()
    except OSError as error:
        raise Refused(
            f"cannot write the plot to {file}: {error.strerror}; give --plot another file"
        ) from None


@contextlib.asynccontextmanager
async def plotting(underway: Installation, name: str, drill: Drill, file: Path) -> AsyncIterator[None]:
    """Plot the writes during the block, however it ends, after a moment of calm for comparison."""
    subdomain = await underway.subdomain(name)
    plan_source = _PlanSource(underway, subdomain)
    looking = asyncio.create_task(plan_source.keep_looking())
    try:
        await asyncio.sleep(_CALM_S)
        yield
    finally:
        looking.cancel()
        await plan_source.look()
        title = f"Write latency of {name} ({subdomain.spec.driver})"
        _save(file, plot(title, drill.trace(), plan_source.changes))


def _save(file: Path, image: str) -> None:
    try:
        file.write_text(image, encoding="utf-8")
    except OSError as error:
        # Reading back matters more.
        print(printable(f"Cannot write the plot to {file}: {error.strerror}"), file=sys.stderr)
    else:
        print(printable(f"The plot is in {file}"), file=sys.stderr)


class _PlanSource:
    """This class times changes of the active by this machine's clock.

    It also keeps more of them than a Subdomain's history does.
    """

    def __init__(self, underway: Installation, subdomain: Subdomain) -> None:
        self._underway = underway
        self._name = subdomain.name
        self._epoch = subdomain.status.record.epoch if subdomain.status.record else 0
        self._looked_s = time.monotonic()
        self.changes: deque[Change] = deque(maxlen=_CHANGES)

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            await self.look()

    async def look(self) -> None:
        asked_s = time.monotonic()
        try:
            async with asyncio.timeout(_LOOK_S):
                status = (await self._underway.subdomain(self._name)).status
        except (Refused, Unavailable, TimeoutError):
            return
        # The record has the latest move before the history does.
        for move in (*(each.move for each in status.history), status.record and status.record.move):
            if move and move.epoch > self._epoch:
                self._epoch = move.epoch
                self.changes.append(Change(move.kind, move.old, move.new, self._looked_s, time.monotonic()))
        self._looked_s = asked_s
