"""This module implements `underway approve`."""

import asyncio
import contextlib

from underway.api import SUBDOMAIN, Subdomain, names
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options

_POLL_S = 0.1
_TAKEN_UP_S = 10.0
_DOORS = "OneWayDoor", "AwaitingApproval"


async def approve(*subdomains: str, options: Options = DEFAULTS) -> None:
    """Allow what waits for it: a switchover, a step that cannot be undone, or restarts for a new Underway.

    Example: `underway approve s1`

    Args:
        subdomains: The sub-domains. The default is all of them.
    """
    async with installation(options) as underway:
        chosen = await underway.chosen(subdomains)
        approved = {each.name: pending for each in chosen if (pending := _pending(each))}
        for name, pending in approved.items():
            # The approval names a digest, an image or a generation, so it does not reach a later version.
            annotations = {names.APPROVED_ANNOTATION: " ".join(token for _, token in pending)}
            await underway.kube.patch(SUBDOMAIN, name, {"metadata": {"annotations": annotations}})
        await _until_taken_up(underway, set(approved))
    engines = list(dict.fromkeys(engine for pending in approved.values() for engine, _ in pending))
    text = f"Approved the restart of {', '.join(engines)}. Follow it with `underway wait`."
    options.emit({"approved": engines}, text if engines else "Nothing waits for approval.")


def _pending(subdomain: Subdomain) -> list[tuple[str, str]]:
    """Return each engine that waits for approval, with the token that approves it."""
    status = subdomain.status
    pending = [(engine.name, engine.pending_template) for engine in status.engines if engine.pending_template]
    if status.record and _at_door(subdomain):
        tokens = subdomain.spec.image, names.approval_of(subdomain.metadata.generation)
        pending += [(status.record.active.engine, token) for token in tokens]
    return pending


def _at_door(subdomain: Subdomain) -> bool:
    status = subdomain.status
    current = status.observed_generation == subdomain.metadata.generation
    return current and status.waiting is not None and status.waiting.reason in _DOORS


async def _until_taken_up(underway: Installation, approved: set[str]) -> None:
    """Wait for the operators to take up the approval, so that a later `wait` does not see the old Ready."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TAKEN_UP_S):
            while any(
                each.name in approved and (_at_door(each) or (_pending(each) and not each.status.waiting))
                for each in await underway.subdomains()
            ):
                await asyncio.sleep(_POLL_S)
