"""`underway ui`."""

import asyncio
from functools import partial
from typing import Any

from underway.cli.explaining.wording import command
from underway.cli.history import changes_of
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.status import gather
from underway.core import Refused
from underway.ui import serve_page

_CHANGES = 500


async def ui(*, port: int = 8642, options: Options = DEFAULTS) -> None:
    """Serve a live, read-only page on loopback: engines, releases, switchovers and routes. Ctrl-C ends it.

    Example: `underway ui -n billing --port 9000`

    Args:
        port: The port on 127.0.0.1, or 0 for any free one.
    """
    if not 0 <= port <= 65535:
        raise Refused(f"--port must be from 0 to 65535, not {port}")
    async with installation(options) as underway:
        # A wrong context or namespace is better told here than in the browser.
        await gather(underway)
        async with serve_page(partial(_read, underway, options), port) as url:
            options.emit({"url": url}, f"The page is at {url} until you press Ctrl-C.")
            await asyncio.Event().wait()


async def _read(underway: Installation, options: Options) -> dict[str, Any]:
    report = await gather(underway)
    changes = changes_of(await underway.subdomains()) if report["subdomains"] else []
    return report | {
        "context": options.context,
        "causes": [
            each | {"next": command(each["next"], options, each["cluster"]).plain}
            for each in report["causes"]
        ],
        "changes": changes[-_CHANGES:][::-1],
    }
