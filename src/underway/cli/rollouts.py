"""This module implements `pause` and `resume` for sub-domains."""

import difflib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from underway.api import SUBDOMAIN, Release, Subdomain, names, timestamp
from underway.cli.installation import Installation
from underway.cli.options import Options
from underway.cli.releases import visible_releases
from underway.core import Refused

_NAMED = 5


async def meant_rollouts(
    underway: Installation, name: str | None, is_default: Callable[[Release], bool]
) -> Sequence[Subdomain]:
    """Return the sub-domains that `name` means, or none if it means a Release."""
    kind, _, bare = (name or "").rpartition("/")
    if kind == "subdomain":
        return [await underway.subdomain(bare)]
    releases = await visible_releases(underway.kube)
    if kind or any(is_default(each) if name is None else each.name == name for each in releases):
        return ()
    await underway.topology()
    subdomains = await underway.subdomains()
    if name is None or not subdomains:
        return subdomains
    if found := [each for each in subdomains if each.name == name]:
        return found
    known = [each.name for each in (*releases, *subdomains)]
    close = ", ".join(difflib.get_close_matches(name, known, n=_NAMED, cutoff=0))
    raise Refused(f"there is no Release or sub-domain {name!r}; there is: {close}")


async def pause_rollouts(underway: Installation, subdomains: Sequence[Subdomain], options: Options) -> None:
    for each in subdomains:
        if not is_paused(each):
            await _annotate(underway, each, timestamp(datetime.now(UTC)))
    command = f"underway resume {subdomains[0].name}" if len(subdomains) == 1 else "underway resume"
    options.emit(
        {"subdomains": [each.name for each in subdomains], "paused": True},
        f"Paused {_listed(subdomains)}. A restart or a switchover that is under way is finished, and "
        f"failovers and repairs go on. Go on with `{command}`.",
    )


async def resume_rollouts(underway: Installation, subdomains: Sequence[Subdomain], options: Options) -> None:
    paused = list(filter(is_paused, subdomains))
    for each in paused:
        await _annotate(underway, each, None)
    options.emit(
        {"subdomains": [each.name for each in paused], "paused": False},
        f"Resumed {_listed(paused)}. Follow it with `underway wait`." if paused else "Nothing is paused.",
    )


def is_paused(subdomain: Subdomain) -> bool:
    return names.PAUSED_ANNOTATION in subdomain.metadata.annotations


async def _annotate(underway: Installation, subdomain: Subdomain, since: str | None) -> None:
    change = {"metadata": {"annotations": {names.PAUSED_ANNOTATION: since}}}
    await underway.kube.patch(SUBDOMAIN, subdomain.name, change)


def _listed(subdomains: Sequence[Subdomain]) -> str:
    more = len(subdomains) - _NAMED
    return ", ".join(each.name for each in subdomains[:_NAMED]) + f" and {more:,} more" * (more > 0)
