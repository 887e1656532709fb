"""`underway drill`."""

import asyncio
import sys
from dataclasses import asdict

from underway.cli.connect import target
from underway.cli.installation import installation
from underway.cli.moves import switch_over
from underway.cli.options import DEFAULTS, Options
from underway.core import Refused, Unavailable
from underway.drill import Drill, Result


async def drill(subdomain: str, /, *command: str, options: Options = DEFAULTS) -> None:
    """Write through the router during a switchover or a command, then read everything back.

    It fails if a write is lost. It needs to reach the sub-domain's Service, and removes its keys afterwards.

    Example: `underway drill s1 -- helm upgrade underway chart -f values.yaml --wait`

    Args:
        subdomain: The sub-domain.
        command: What to run meanwhile, after `--`. The default is a switchover.
    """
    async with installation(options) as underway:
        driver = (await underway.subdomain(subdomain)).spec.driver
        with Drill(driver, await target(underway, subdomain)) as writer:
            failure = None
            try:
                await (_run(command) if command else switch_over(underway, subdomain, None))
            except (Refused, Unavailable) as error:
                failure = error
            writer.lap()
            result = writer.finish()
    conclude(result, options)
    if failure:
        raise failure


def conclude(result: Result, options: Options) -> None:
    text = (
        f"Writes acknowledged  {result.acknowledged:,}\n"
        f"Writes lost          {result.lost:,}\n"
        f"Connections refused  {result.refused:,}\n"
        f"Longest pause        {result.longest_pause_ms:,.0f} ms"
    )
    options.emit(asdict(result), text)
    if result.lost:
        raise Refused(f"{result.lost:,} acknowledged writes were lost")


async def _run(command: tuple[str, ...]) -> None:
    try:
        # Standard output is kept for the result.
        process = await asyncio.create_subprocess_exec(*command, stdout=sys.stderr)
    except OSError as error:
        raise Refused(f"cannot run {command[0]}: {error.strerror}") from None
    if code := await process.wait():
        raise Refused(f"{command[0]} failed with exit code {code}")
