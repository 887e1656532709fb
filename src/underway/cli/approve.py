"""`underway approve`."""

import asyncio
import contextlib

from underway.api import SUBDOMAIN, Subdomain, names
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options

_POLL_S = 0.1
_TAKEN_UP_S = 10.0


async def approve(*subdomains: str, options: Options = DEFAULTS) -> None:
    """Allow the restarts that a new Underway is waiting for. They are rolled out like any other change.

    Args:
        subdomains: The sub-domains. The default is all of them.
    """
    async with installation(options) as underway:
        chosen = await underway.chosen(subdomains)
        approved = {each.name: pending for each in chosen if (pending := _pending(each))}
        for name, pending in approved.items():
            # By digest, so that this approval does not reach the restarts of a later version.
            annotations = {names.APPROVED_ANNOTATION: " ".join(pending.values())}
            await underway.kube.patch(SUBDOMAIN, name, {"metadata": {"annotations": annotations}})
        await _until_taken_up(underway, set(approved))
    engines = [engine for pending in approved.values() for engine in pending]
    text = f"Approved the restart of {', '.join(engines)}. Follow it with `underway wait`."
    options.emit({"approved": engines}, text if engines else "Nothing waits for approval.")


def _pending(subdomain: Subdomain) -> dict[str, str]:
    return {
        engine.name: engine.pending_template for engine in subdomain.status.engines if engine.pending_template
    }


async def _until_taken_up(underway: Installation, approved: set[str]) -> None:
    """So that a `wait` straight afterwards does not find the old Ready."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TAKEN_UP_S):
            while any(
                each.name in approved and _pending(each) and not each.status.waiting
                for each in await underway.subdomains()
            ):
                await asyncio.sleep(_POLL_S)
