"""This module finds the Release that a command means, and works out the state of a Release."""

from collections.abc import Callable, Sequence
from typing import Literal

from underway.api import RELEASE, Release, names
from underway.api.meta import Condition
from underway.api.release import Run
from underway.core import Refused
from underway.core.kube import Kube, NotFound
from underway.releases.manifests import version_key

State = Literal["Applied", "Aborted", "Aborting", "Failed", "Paused", "InProgress", "Pending"]
ENDED: tuple[State, ...] = ("Applied", "Aborted")


def verdict(release: Release) -> Condition | None:
    """Return the condition `Applied`, if it describes the present spec."""
    return release.status.current("Applied", release.metadata.generation)


def present_run(release: Release) -> Run | None:
    run = release.status.run
    return run if run and run.version == release.spec.version else None


def retry_unrecorded(release: Release) -> bool:
    asked, run = release.metadata.annotations.get(names.RETRY_ANNOTATION), release.status.run
    return bool(asked) and asked != (run.retried if run else "")


def retry_pending(release: Release) -> bool:
    """Return whether a retry has yet to be taken up.

    Only a run records a retry, so a retry that has failed in the checks before a run leaves no trace.
    """
    applied, run = verdict(release), present_run(release)
    in_checks = run is None or (run.outcome and applied and applied.reason == "Failed")
    return retry_unrecorded(release) and not in_checks


def state_of(release: Release) -> State:
    applied, run = verdict(release), present_run(release)
    if applied and applied.status == "True":
        return "Applied"
    reason = applied.reason if applied else run and run.outcome
    retrying = retry_pending(release)
    given_up = release.metadata.annotations.get(names.ABORT_ANNOTATION) == release.spec.version
    if reason == "Aborted" and (given_up or not retrying):
        return "Aborted"
    if given_up:
        return "Aborting"
    if reason == "Failed" and not retrying:
        return "Failed"
    if release.spec.paused:
        return "Paused"
    return "InProgress" if run and not run.outcome else "Pending"


def unfinished(release: Release) -> bool:
    return state_of(release) not in ENDED


async def all_releases(kube: Kube) -> list[Release]:
    """Return all Releases, the lowest version first."""
    try:
        found = await kube.list(RELEASE)
    except NotFound:
        raise Refused("this cluster does not know Underway's Releases; is --context the hub's?") from None
    return sorted(found, key=lambda each: (version_key(each.spec.version) or (), each.name))


async def visible_releases(kube: Kube) -> list[Release]:
    """Return all Releases, or none if the CRD or the right to list them is missing."""
    try:
        return await all_releases(kube)
    except Refused:
        return []


async def chosen_release(
    kube: Kube, name: str | None, otherwise: Callable[[Sequence[Release]], Sequence[Release]] = lambda _: ()
) -> Release:
    """Return the named Release, or else the unfinished one, or else the one that `otherwise` picks."""
    name = name and name.removeprefix("release/")
    if name and (named := await kube.get(RELEASE, name)):
        return named
    if not (releases := await all_releases(kube)):
        raise Refused(f"there is no Release in namespace {kube.namespace}; give its namespace with -n")
    if name is not None:
        raise Refused(f"there is no Release {name!r}; there is: {_listed(releases)}")
    fitting = [each for each in releases if unfinished(each)] or otherwise(releases)
    if not fitting:
        raise Refused(f"no Release is unfinished; there is: {_listed(releases)}")
    if len(fitting) > 1:
        raise Refused(f"name one of these Releases: {_listed(fitting)}")
    return fitting[0]


def _listed(releases: Sequence[Release]) -> str:
    return ", ".join(each.name for each in releases[-10:])
