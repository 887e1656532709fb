"""This module implements `underway release wait`."""

import asyncio
from collections.abc import Callable

from underway.api import Release
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options, Seconds
from underway.cli.releases import chosen_release, retry_pending, retry_unrecorded, verdict
from underway.cli.text import tell
from underway.core import Refused, Unavailable
from underway.core.kube import Kube

_POLL_S = 0.25
# An API server that is starting denies what it has not loaded yet: rights, and kinds.
_STARTING_S = 30.0
# Before there is a run, nothing records that a retry was heeded.
_HEEDED_S = 15.0


async def wait(
    name: str | None = None, /, *, timeout: Seconds = 6 * 3600, options: Options = DEFAULTS
) -> None:
    """Follow a Release until it is applied. Fails as soon as it fails or is aborted.

    Example: `underway release wait platform --timeout 3600`

    Args:
        name: The Release. The default is the one that is unfinished, or else the latest.
        timeout: The most seconds to wait.
    """
    async with installation(options) as underway:
        release = await until_applied(underway.kube, name, timeout, tell)
    report = {"release": release.name, "version": release.spec.version, "applied": True}
    options.emit(report, f"Applied {release.spec.version}.")


async def until_applied(
    kube: Kube, name: str | None, timeout_s: float, say: Callable[[str], None]
) -> Release:
    loop = asyncio.get_running_loop()
    said, away_at, going_at = "", -_STARTING_S, loop.time()
    try:
        async with asyncio.timeout(timeout_s):
            while True:
                try:
                    release = await chosen_release(kube, name, lambda releases: releases[-1:])
                except Unavailable as error:
                    away_at = going_at = loop.time()
                    news = f"{error}; still waiting"
                except Refused:
                    if loop.time() - away_at >= _STARTING_S:
                        raise
                    news = said
                else:
                    if release.status.holds("Applied", release.metadata.generation):
                        return release
                    name, news = release.name, _news(release, loop.time() - going_at)
                    going_at = going_at if _stopped(release) else loop.time()
                if news != said:
                    say(said := news)
                await asyncio.sleep(_POLL_S)
    except TimeoutError:
        raise Unavailable(f"not applied after {timeout_s:g} s: {said or 'no answer has come'}") from None


def _stopped(release: Release) -> bool:
    applied = verdict(release)
    return applied is not None and applied.reason in ("Failed", "Aborted")


def _news(release: Release, stopped_s: float) -> str:
    """Return a line on the Release's progress. Raise `Refused` if it has stopped for good."""
    if not (applied := verdict(release)):
        return f"the operators have not seen the latest spec of {release.name} yet"
    if not _stopped(release):
        return applied.message
    if retry_pending(release) or (retry_unrecorded(release) and stopped_s < _HEEDED_S):
        return "the operators have not taken up the retry yet"
    how = "has failed" if applied.reason == "Failed" else "was aborted"
    raise Refused(f"{release.name} {how}: {applied.message}")
