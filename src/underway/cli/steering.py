"""This module lets a person steer rollouts and Releases.

It implements `underway pause`, `resume`, `approve` and `abort`, and `retry` for a Release.
"""

import asyncio
import contextlib
import difflib
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from underway.api import RELEASE, SUBDOMAIN, Kind, Object, Release, Subdomain, names, timestamp
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.releases import chosen_release, present_run, state_of, unfinished, visible_releases
from underway.cli.text import printable
from underway.core import Refused, some
from underway.core.kube import Kube

T = TypeVar("T", bound=Object)

_NAMED = 5
_POLL_S = 0.1
_TAKEN_UP_S = 10.0
_APPROVAL_REASONS = "OneWayDoor", "AwaitingApproval"


async def pause(name: str | None = None, /, *, options: Options = DEFAULTS) -> None:
    """Have a Release or a rollout begin nothing further. What is under way is finished.

    Example: `underway pause s1`

    Args:
        name: A Release or a sub-domain; as release/NAME or subdomain/NAME where there are both. The default
            is the Release that is unfinished, or else every sub-domain.
    """
    async with installation(options) as underway:
        if subdomains := await _chosen_rollouts(underway, name, unfinished):
            await _pause_rollouts(underway, subdomains, options)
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
        subdomains = await _chosen_rollouts(underway, name, lambda release: release.spec.paused)
        if subdomains and name is None and not any(map(_is_paused, subdomains)):
            subdomains = await _chosen_rollouts(underway, name, unfinished)
        if subdomains:
            await _resume_rollouts(underway, subdomains, options)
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
        advice = options.follow_with(f"release wait {chosen.name}")
    options.emit({"release": chosen.name, "paused": False}, f"{done} {advice}")


async def approve(*subdomains: str, options: Options = DEFAULTS) -> None:
    """Allow what waits for it: a switchover, a step that cannot be undone, or restarts for a new Underway.

    Example: `underway approve s1`

    Args:
        subdomains: The sub-domains. The default is all of them.
    """
    async with installation(options) as underway:
        chosen = await underway.chosen(subdomains)
        approved = {each.name: pending for each in chosen if (pending := _pending_approvals(each))}
        for name, pending in approved.items():
            # The approval names a digest, an image or a generation, so it does not reach a later version.
            annotations = {names.APPROVED_ANNOTATION: " ".join(token for _, token in pending)}
            await _annotate(underway.kube, SUBDOMAIN, name, annotations)
        await _until_taken_up(underway, set(approved))
    engines = list(dict.fromkeys(engine for pending in approved.values() for engine, _ in pending))
    text = f"Approved the restart of {', '.join(engines)}. {options.follow_with()}"
    options.emit({"approved": engines}, text if engines else "Nothing waits for approval.")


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
        chosen = await _annotate(underway.kube, RELEASE, chosen.name, {names.ABORT_ANNOTATION: version})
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
    version = (await _annotate(kube, RELEASE, release.name, asked)).spec.version
    paused = f"It is paused, and goes on with `underway resume {release.name}`."
    follow = options.follow_with(f"release wait {release.name}")
    options.emit(
        {"release": release.name, "retrying": version},
        f"Retrying {version} of {release.name}. {paused if release.spec.paused else follow}",
    )


async def _annotate(kube: Kube, kind: Kind[T], name: str, annotations: Mapping[str, str | None]) -> T:
    return await kube.patch(kind, name, {"metadata": {"annotations": annotations}})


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


def _retry_command(release: Release) -> str:
    return f"`underway retry release/{release.name}`"


async def _chosen_rollouts(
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


async def _pause_rollouts(underway: Installation, subdomains: Sequence[Subdomain], options: Options) -> None:
    paused = {names.PAUSED_ANNOTATION: timestamp(datetime.now(UTC))}
    for each in subdomains:
        if not _is_paused(each):
            await _annotate(underway.kube, SUBDOMAIN, each.name, paused)
    command = f"underway resume {subdomains[0].name}" if len(subdomains) == 1 else "underway resume"
    options.emit(
        {"subdomains": [each.name for each in subdomains], "paused": True},
        f"Paused {_listed(subdomains)}. A restart or a switchover that is under way is finished, and "
        f"failovers and repairs go on. Go on with `{command}`.",
    )


async def _resume_rollouts(underway: Installation, subdomains: Sequence[Subdomain], options: Options) -> None:
    paused = list(filter(_is_paused, subdomains))
    for each in paused:
        await _annotate(underway.kube, SUBDOMAIN, each.name, {names.PAUSED_ANNOTATION: None})
    options.emit(
        {"subdomains": [each.name for each in paused], "paused": False},
        f"Resumed {_listed(paused)}. {options.follow_with()}" if paused else "Nothing is paused.",
    )


def _is_paused(subdomain: Subdomain) -> bool:
    return names.PAUSED_ANNOTATION in subdomain.metadata.annotations


def _listed(subdomains: Sequence[Subdomain]) -> str:
    return some([each.name for each in subdomains], _NAMED)


def _pending_approvals(subdomain: Subdomain) -> list[tuple[str, str]]:
    """Return each engine that waits for approval, with the token that approves it."""
    status = subdomain.status
    pending = [(engine.name, engine.pending_template) for engine in status.engines if engine.pending_template]
    if status.record and _needs_approval(subdomain):
        tokens = subdomain.spec.image, names.approval_of(subdomain.metadata.generation)
        pending += [(status.record.active.engine, token) for token in tokens]
    return pending


def _needs_approval(subdomain: Subdomain) -> bool:
    status = subdomain.status
    current = status.observed_generation == subdomain.metadata.generation
    return current and status.waiting is not None and status.waiting.reason in _APPROVAL_REASONS


async def _until_taken_up(underway: Installation, approved: set[str]) -> None:
    """Wait for the operators to take up the approval, so that a later `wait` does not see the old Ready."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TAKEN_UP_S):
            while any(
                each.name in approved
                and (_needs_approval(each) or (_pending_approvals(each) and not each.status.waiting))
                for each in await underway.subdomains()
            ):
                await asyncio.sleep(_POLL_S)
