"""This module implements `underway wait`."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from underway.api import Subdomain, Topology
from underway.cli.ingress import find_ingress, why_ingress_waits
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.cli.refusals import refusals
from underway.cli.text import tell
from underway.core import Refused, Unavailable
from underway.masters.topology import LiveEngine

_POLL_S = 0.25
# Some stalls pass by themselves, such as the moment between new operators and the new Topology.
_STALLED_S = 20.0
_WARNINGS_SHOWN = 3


async def wait(*, timeout: Seconds = 600, options: Options = DEFAULTS) -> None:
    """Wait until the latest spec is in force and every standby is in sync. Fails if it stalls.

    Example: `underway wait -n data --timeout 300`

    Args:
        timeout: The most seconds to wait.
    """
    async with installation(options) as underway:
        await until_ready(underway, timeout, tell)
    options.emit({"ready": True}, "Ready.")


async def until_ready(
    underway: Installation, timeout_s: float, say: Callable[[str], None], only_owned: bool = False
) -> None:
    """Wait for every sub-domain, or with `only_owned` for those of the Topology."""
    loop = asyncio.get_running_loop()
    started = moving_at = loop.time()
    said = None
    while True:
        try:
            why, stalled = await _why_not(underway, only_owned)
        except Unavailable as error:
            if said is None:
                raise
            why, stalled = str(error), False
        if why is None:
            await warn_of_single_copies(underway, say)
            return
        if why != said:
            say(said := why)
        moving_at = moving_at if stalled else loop.time()
        if loop.time() - moving_at >= _STALLED_S:
            raise Unavailable(f"stalled: {why}")
        if loop.time() - started >= timeout_s:
            raise Unavailable(f"not ready after {timeout_s:g} s: {why}")
        await asyncio.sleep(_POLL_S)


async def warn_of_single_copies(underway: Installation, say: Callable[[str], None]) -> None:
    """Warn of each sub-domain that has no second copy on another node.

    Such a sub-domain is Ready all the same if only one engine was asked for, or only one node exists.
    """
    with contextlib.suppress(Refused, Unavailable):
        said = ((each.name, each.status.condition("Protected")) for each in await underway.subdomains())
        exposed = [(name, found.message) for name, found in said if found and found.status == "False"]
        for name, message in exposed[:_WARNINGS_SHOWN]:
            say(f"warning: {name} has no second copy on another node: {message}")
        if (rest := len(exposed) - _WARNINGS_SHOWN) > 0:
            say(f"warning: nor have {rest:,} more, which `underway status` shows")


async def _why_not(underway: Installation, only_owned: bool) -> tuple[str | None, bool]:
    if refused := await refusals(underway.kube):
        return refused[0].message, True
    ingress = await find_ingress(underway.kube)
    if not ingress or await underway.is_hub() or await underway.is_member():
        why, stalled = await _why_topology_waits(underway, only_owned)
        if why:
            return why, stalled
    return await why_ingress_waits(underway.kube, ingress) if ingress else (None, False)


async def _why_topology_waits(underway: Installation, only_owned: bool) -> tuple[str | None, bool]:
    topology = await underway.topology()
    subdomains = [each for each in await underway.subdomains() if each.owned or not only_owned]
    resources: list[Topology | Subdomain] = [topology, *subdomains]
    for each in resources:
        generation = each.metadata.generation
        if (ready := each.status.current("Ready", generation)) is None:
            return f"the operators have not seen the latest spec of {each.name} yet", False
        if ready.status != "True":
            return ready.message, each.status.holds("Stalled", generation)
    return await _doubt(underway, subdomains), False


async def _doubt(underway: Installation, subdomains: Sequence[Subdomain]) -> str | None:
    """Return a reason to doubt Ready, if any. A status stays as it is while no operator looks after it."""
    try:
        live = await underway.ask_masters("/v1/live", dict[str, LiveEngine])
    except Unavailable as error:
        return f"status may be out of date: {error}"
    except Refused:
        # Someone who may only read the resources has to take their word.
        pass
    else:
        members = (engine.name for each in subdomains for engine in each.status.engines)
        if unseen := [name for name in members if name not in live or live[name].lag is None]:
            return f"waiting for a report on {unseen[0]}"
    return None if await underway.ready_pods("router") else "no router is ready"
