"""This module implements `underway ui`."""

import asyncio
from functools import partial
from typing import Any

from underway.cli.explaining.commands import Commands
from underway.cli.explaining.planned import expected_outage
from underway.cli.failures import in_short
from underway.cli.history import changes_of
from underway.cli.installation import Installation, installation
from underway.cli.live_page import serve_page
from underway.cli.options import DEFAULTS, Options
from underway.cli.status import gather
from underway.core import Refused

_CHANGES = 500


async def ui(*, port: int = 8642, options: Options = DEFAULTS) -> None:
    """Serve a live, read-only page on loopback: engines, releases, switchovers and routes. Ctrl-C ends it.

    The address that it prints holds a secret, without which nobody on this machine can read the page.

    Example: `underway ui -n billing --port 9000`

    Args:
        port: The port on 127.0.0.1, or 0 for any free one.
    """
    if not 0 <= port <= 65535:
        raise Refused(f"--port must be from 0 to 65535, not {port}")
    async with installation(options) as underway:
        # A wrong context or namespace is better told here than in the browser.
        await gather(underway)
        async with serve_page(partial(_read, underway), port) as url:
            options.emit({"url": url}, f"The page is at {url} until you press Ctrl-C.")
            await asyncio.Event().wait()


async def _read(underway: Installation) -> dict[str, Any]:
    try:
        report = await gather(underway)
        changes = changes_of(await underway.subdomains()) if report["subdomains"] else []
    except Refused as error:
        raise Refused(in_short(error)) from error
    return for_the_page(report, changes)


def for_the_page(report: dict[str, Any], changes: list[dict[str, Any]]) -> dict[str, Any]:
    commands = Commands(report)

    def completed(part: dict[str, Any] | None) -> dict[str, Any] | None:
        return part and part | {"message": commands.within(part["message"], part.get("cluster"))}

    return report | {
        "subdomains": [each | {"waiting": completed(each["waiting"])} for each in report["subdomains"]],
        "releases": [each | {"failure": completed(each["failure"])} for each in report["releases"]],
        "expected_outage": expected_outage(report),
        "changes": changes[-_CHANGES:][::-1],
    }
