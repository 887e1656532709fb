"""This module implements `underway reseed` and `underway retry`."""

import asyncio
import contextlib
import re

from underway.api import Release, Subdomain
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.releases import chosen_release, visible_releases
from underway.cli.steering import retry_release
from underway.core import Refused

_POLL_S = 0.1
_TAKEN_UP_S = 10.0


async def reseed(engine: str, /, *, options: Options = DEFAULTS) -> None:
    """Have a standby copy the active afresh. Its data is set aside, or given up if its node is deleted.

    Example: `underway reseed s1-e2`

    Args:
        engine: The standby.
    """
    async with installation(options) as underway:
        subdomain = await _owner(underway, engine)
        if subdomain.name == engine:
            raise Refused(f"{engine} is a sub-domain; name one of its standbys")
        await _order(underway, subdomain, "reseed", engine=engine)
    options.emit({"reseeding": [engine]}, f"Reseeding {engine}. {options.follow_with()}")


async def retry(name: str, /, *, options: Options = DEFAULTS) -> None:
    """Start a disabled or failed engine again now, and renew its budget of restarts; or a load or Release.

    Example: `underway retry s1-e2`
    Example: `underway retry s1/pricing`
    Example: `underway retry release/platform`

    Args:
        name: An engine, a dataset as s1/pricing, a sub-domain for all of its engines and datasets,
            or a Release as release/NAME.
    """
    async with installation(options) as underway:
        if release := await _release(underway, name):
            await retry_release(underway.kube, release, options)
            return
        owner, slash, dataset = name.partition("/")
        if slash:
            started = await _order(underway, await underway.subdomain(owner), "retry", dataset=dataset)
            idle = f"No load of {name} waits for another attempt."
        else:
            subdomain = await _owner(underway, name)
            engine = None if subdomain.name == name else name
            started = await _order(underway, subdomain, "retry", engine=engine)
            idle = "Nothing is down. The restart budget is renewed."
    text = f"Restarting {', '.join(started)}. {options.follow_with()}"
    options.emit({"restarting": started}, text if started else idle)


async def _release(underway: Installation, name: str) -> Release | None:
    """Return the Release that `name` means. An engine, a sub-domain or a dataset of that name comes first."""
    owner, slash, rest = name.partition("/")
    if slash and owner != "release":
        return None
    if not slash and name not in [each.name for each in await visible_releases(underway.kube)]:
        return None
    # Someone may have rights to Releases alone.
    with contextlib.suppress(Refused):
        subdomain = await _owner(underway, owner)
        if not slash or rest in subdomain.spec.datasets:
            return None
    return await chosen_release(underway.kube, name)


async def _owner(underway: Installation, name: str) -> Subdomain:
    for subdomain in await underway.subdomains():
        if subdomain.status.record and name in subdomain.status.record.members:
            return subdomain
    if (owner := re.fullmatch(r"(.+)-e\d+", name)) is None:
        return await underway.subdomain(name)
    record = (await underway.subdomain(owner[1])).status.record
    raise Refused(f"there is no engine {name!r}; there is: {', '.join(record.members if record else ())}")


async def _order(underway: Installation, subdomain: Subdomain, action: str, **what: str | None) -> list[str]:
    engines = await underway.ask_masters(f"/v1/subdomains/{subdomain.name}/{action}", list[str], what)
    # Wait until the order is taken up, so that a later `wait` finds neither the old Ready nor the old stall.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TAKEN_UP_S):
            while (await underway.subdomain(subdomain.name)).status.orders:
                await asyncio.sleep(_POLL_S)
    return engines
