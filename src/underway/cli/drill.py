"""This module implements `underway drill`, and follows the changes of the active for its plot."""

import asyncio
import contextlib
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from underway.api import Subdomain
from underway.cli.connect import target
from underway.cli.drilling import Change, Drill, Result, plot
from underway.cli.installation import Installation, installation
from underway.cli.moves import switch_over
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import tell
from underway.cli.wait import until_ready
from underway.core import Refused, Unavailable

_SETTLE_S = 600
_OptionalFile = Annotated[Path | bool, Parameter(negative=(), show_default=False, metavar="[FILE]")]
_CALM_S = 1.0
_LOOK_EVERY_S = 0.5
_LOOK_S = 5.0
_CHANGES = 1000


async def drill(
    subdomain: str,
    /,
    *command: str,
    pool: bool = False,
    plot: _OptionalFile = False,
    options: Options = DEFAULTS,
) -> None:
    """Write through the router during a switchover or a command, then read everything back.

    It fails if a write is lost. It needs to reach the sub-domain's Service, and removes its keys or tables
    afterwards. There is none for a custom engine, since only its own clients know how to write to it.
    With clientTls it does not verify the certificate, as it connects by IP address.

    Example: `underway drill s1 --plot upgrade.svg -- helm upgrade underway chart -f values.yaml`

    Args:
        subdomain: The sub-domain.
        command: What to run, after `--`, until all is ready again. The default is a switchover.
        pool: Write through the sub-domain's pool.
        plot: Draw write latency over time in this SVG file, with each change of the active marked.
            Without a name it is drill-SUBDOMAIN.svg.
    """
    file = Path(f"drill-{subdomain}.svg") if plot is True else plot
    if file:
        check_writable(file)
    async with installation(options) as underway:
        driver = (await underway.subdomain(subdomain)).spec.driver
        with Drill(driver, await target(underway, subdomain, pool=pool)) as writer:
            failure = None
            async with (
                _plotting(underway, subdomain, writer, file, pool) if file else contextlib.nullcontext()
            ):
                try:
                    await (_run(underway, command) if command else switch_over(underway, subdomain, None))
                except (Refused, Unavailable) as error:
                    failure = error
                writer.lap()
            result = writer.finish()
    conclude(result, options, {"plot": str(file)} if file else None)
    if failure:
        raise failure


def conclude(
    result: Result, options: Options, more: Mapping[str, object] | None = None, preface: Sequence[str] = ()
) -> None:
    text = (
        f"Writes acknowledged  {result.acknowledged:,}\n"
        f"Writes lost          {result.lost:,}\n"
        f"Error replies        {result.errors:,}\n"
        f"Connections refused  {result.refused:,}\n"
        f"Connections closed   {result.closed:,}\n"
        f"Longest pause        {result.longest_pause_ms:,.0f} ms"
    )
    options.emit({**asdict(result), **(more or {})}, "\n".join([*preface, text]))
    if result.lost:
        raise Refused(f"{result.lost:,} acknowledged writes were lost")


async def _run(underway: Installation, command: tuple[str, ...]) -> None:
    try:
        # Standard output is kept for the result.
        process = await asyncio.create_subprocess_exec(*command, stdout=sys.stderr)
    except OSError as error:
        raise Refused(f"cannot run {command[0]}: {error.strerror}") from None
    if code := await process.wait():
        raise Refused(f"{command[0]} failed with exit code {code}")
    # The command may only have set a rollout or a failover going.
    try:
        await until_ready(underway, _SETTLE_S, tell)
    except Unavailable as error:
        tell(f"Reading back all the same; {error}")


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
async def _plotting(
    underway: Installation, name: str, drill: Drill, file: Path, pool: bool
) -> AsyncIterator[None]:
    """Plot the writes during the block, however it ends, after a moment of calm for comparison."""
    subdomain = await underway.subdomain(name)
    watcher = _ChangeWatcher(underway, subdomain, pool)
    looking = asyncio.create_task(watcher.keep_looking())
    try:
        await asyncio.sleep(_CALM_S)
        yield
    finally:
        looking.cancel()
        await watcher.look()
        title = f"Write latency of {name} ({subdomain.spec.driver})"
        _save(file, plot(title, drill.trace(), watcher.changes))


def _save(file: Path, image: str) -> None:
    try:
        file.write_text(image, encoding="utf-8")
    except OSError as error:
        # Reading back matters more.
        tell(f"Cannot write the plot to {file}: {error.strerror}")
    else:
        tell(f"The plot is in {file}")


class _ChangeWatcher:
    """This class times changes of the active by this machine's clock.

    It also keeps more of them than a Subdomain's history does.
    """

    def __init__(self, underway: Installation, subdomain: Subdomain, pool: bool) -> None:
        self._pool = pool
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
                relayed = status.record is not None and status.record.barrier != "off"
                moves_sessions = move.kind == "Switchover" and (relayed or self._pool)
                noticed = self._looked_s, time.monotonic()
                self.changes.append(
                    Change(move.kind, move.old, move.new, *noticed, closes=not moves_sessions)
                )
        self._looked_s = asked_s
