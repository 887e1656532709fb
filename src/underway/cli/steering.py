"""This module implements `underway pause`, `resume` and `abort`, and `retry` for a Release."""

import secrets

from underway.api import RELEASE, Release, names
from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.releases import chosen_release, present_run, state_of, unfinished
from underway.cli.rollouts import is_paused, meant_rollouts, pause_rollouts, resume_rollouts
from underway.cli.text import printable
from underway.core import Refused
from underway.core.kube import Kube


async def pause(name: str | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Have a Release or a rollout begin nothing further. What is under way is finished.

    Example: `underway pause s1`

    Args:
        name: A Release or a sub-domain; as release/NAME or subdomain/NAME where there are both. The default
            is the Release that is unfinished, or else every sub-domain.
    """
    async with installation(options) as underway:
        if subdomains := await meant_rollouts(underway, name, unfinished):
            await pause_rollouts(underway, subdomains, options)
            return
        chosen = await chosen_release(underway.kube, name)
        chosen = await underway.kube.patch(RELEASE, chosen.name, {"spec": {"paused": True}})
    finishing = _under_way(chosen)
    options.emit(
        {"release": chosen.name, "paused": True, "finishing": finishing},
        f"Paused {chosen.name}. {_what_finishes(finishing)} Go on with `underway resume {chosen.name}`.",
    )


async def resume(name: str | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Have a paused Release or rollout go on.

    Example: `underway resume s1`

    Args:
        name: As for `pause`. The default is the Release that is paused, or else every sub-domain.
    """
    async with installation(options) as underway:
        subdomains = await meant_rollouts(underway, name, lambda release: release.spec.paused)
        if subdomains and name is None and not any(map(is_paused, subdomains)):
            subdomains = await meant_rollouts(underway, name, unfinished)
        if subdomains:
            await resume_rollouts(underway, subdomains, options)
            return
        chosen = await chosen_release(
            underway.kube, name, lambda releases: [each for each in releases if each.spec.paused]
        )
        if chosen.spec.paused:
            await underway.kube.patch(RELEASE, chosen.name, {"spec": {"paused": False}})
    done = f"Resumed {chosen.name}." if chosen.spec.paused else f"{chosen.name} is not paused."
    if state_of(chosen) in ("Failed", "Aborting", "Aborted"):
        advice = f"It has failed or been aborted, and goes on only with {_retry_command(chosen)}."
    else:
        advice = _follow(chosen)
    options.emit({"release": chosen.name, "paused": False}, f"{done} {advice}")


async def abort(release: str | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Give a Release up at the next safe point. Nothing is rolled back.

    Example: `underway abort platform`

    Args:
        release: Its name. The default is the one that is unfinished.
    """
    async with installation(options) as underway:
        chosen = await chosen_release(underway.kube, release)
        version = chosen.spec.version
        if state_of(chosen) == "Applied":
            raise Refused(f"{chosen.name} has been applied in full, so there is nothing to abort")
        chosen = await _annotate(underway.kube, chosen, {names.ABORT_ANNOTATION: version})
    finishing = _under_way(chosen)
    options.emit(
        {"release": chosen.name, "aborting": version, "finishing": finishing},
        f"Aborting {version} of {chosen.name}. {_what_finishes(finishing)} Nothing is rolled back; "
        f"{_retry_command(chosen)} takes it up again.",
    )


async def retry_release(kube: Kube, release: Release, options: Options) -> None:
    if state_of(release) == "Applied":
        text = f"{release.name} has been applied in full. There is nothing to retry."
        options.emit({"release": release.name, "retrying": None}, text)
        return
    asked = {names.RETRY_ANNOTATION: secrets.token_hex(8), names.ABORT_ANNOTATION: None}
    version = (await _annotate(kube, release, asked)).spec.version
    paused = f"It is paused, and goes on with `underway resume {release.name}`."
    options.emit(
        {"release": release.name, "retrying": version},
        f"Retrying {version} of {release.name}. {paused if release.spec.paused else _follow(release)}",
    )


async def _annotate(kube: Kube, release: Release, annotations: dict[str, str | None]) -> Release:
    return await kube.patch(RELEASE, release.name, {"metadata": {"annotations": annotations}})


def _under_way(release: Release) -> list[str]:
    found = []
    run = present_run(release)
    for cluster in run.clusters if run and not run.outcome else ():
        nodes = [each.name for each in cluster.nodes if "InProgress" in (each.os, each.kubernetes)]
        charts = [each.chart for each in cluster.charts if each.state == "InProgress"]
        found += [f"node {name} in {cluster.name}" for name in nodes]
        found += [f"chart {name} in {cluster.name}" for name in charts]
    return found


def _what_finishes(finishing: list[str]) -> str:
    if not finishing:
        return "No node or chart is under way, and none is begun."
    subjects = printable(" and ".join(finishing))
    return f"The upgrade of {subjects} will still finish, unless it only waits to begin. No other is begun."


def _follow(release: Release) -> str:
    return f"Follow it with `underway release wait {release.name}`."


def _retry_command(release: Release) -> str:
    return f"`underway retry release/{release.name}`"
