"""This module implements `underway drill`."""

import asyncio
import contextlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from underway.cli.connect import target
from underway.cli.drill_plot import check_writable, plotting
from underway.cli.drilling import Drill, Result
from underway.cli.installation import Installation, installation
from underway.cli.moves import switch_over
from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable
from underway.cli.wait import until_ready
from underway.core import Refused, Unavailable

_SETTLE_S = 600
_OptionalFile = Annotated[Path | bool, Parameter(negative=(), show_default=False, metavar="[FILE]")]


async def drill(
    subdomain: str, /, *command: str, plot: _OptionalFile = False, options: Options = DEFAULTS
) -> None:
    """Write through the router during a switchover or a command, then read everything back.

    It fails if a write is lost. It needs to reach the sub-domain's Service, and removes its keys or tables
    afterwards. There is none for a custom engine, since only its own clients know how to write to it.
    With clientTls it does not verify the certificate, as it connects by IP address.

    Example: `underway drill s1 --plot upgrade.svg -- helm upgrade underway chart -f values.yaml`

    Args:
        subdomain: The sub-domain.
        command: What to run, after `--`, until all is ready again. The default is a switchover.
        plot: Draw write latency over time in this SVG file, with each change of the active marked.
            Without a name it is drill-SUBDOMAIN.svg.
    """
    file = Path(f"drill-{subdomain}.svg") if plot is True else plot
    if file:
        check_writable(file)
    async with installation(options) as underway:
        driver = (await underway.subdomain(subdomain)).spec.driver
        with Drill(driver, await target(underway, subdomain)) as writer:
            failure = None
            async with plotting(underway, subdomain, writer, file) if file else contextlib.nullcontext():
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
        f"Connections refused  {result.refused:,}\n"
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
        await until_ready(underway, _SETTLE_S, lambda line: print(printable(line), file=sys.stderr))
    except Unavailable as error:
        print(f"Reading back all the same; {printable(str(error))}", file=sys.stderr)
