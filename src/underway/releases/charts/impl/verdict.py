"""This module judges an upgrade that has begun. A HelmChart's own status says nothing of the upgrade."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from underway.clusters.link.upgrades import Outcome
from underway.core.kube import Pod
from underway.releases.charts.impl.jobs import HelmJob, pull_failure
from underway.releases.charts.impl.releases import HelmRelease
from underway.releases.charts.impl.situation import Baseline

_JOB_MINUTES = 2
_PULL_MINUTES = 2
_FETCH_MINUTES = 5
_HELM_MINUTES = 20
_SECOND_JOB_MINUTES = 1
"""A controller may follow a Job that did nothing with another."""
WORKLOAD_MINUTES = 10
_HELMS_OWN_FAILURE = 'Upgrade "'


@dataclass(frozen=True, kw_only=True)
class Progress:
    asked: str
    """This is the version in the HelmChart's spec."""
    release: HelmRelease
    job: HelmJob | None
    pods: Sequence[Pod] = ()
    unready: Sequence[str] = ()
    complaint: str = ""
    stop_command: str = ""
    """This is empty for a HelmChart that is let go when it fails, since that ends its Job."""
    difference: str = ""
    """This says how the release differs from the manifest."""


def is_new(job: HelmJob, baseline: Baseline) -> bool:
    """Return whether the Job comes from our change. All Jobs of a HelmChart have the same name."""
    return (
        job.metadata.uid != baseline.job and not job.deleting and job.variable("VERSION") == baseline.version
    )


def judge(baseline: Baseline, progress: Progress, now: datetime) -> Outcome:
    release, job = progress.release, progress.job

    def wait(lack: str, minutes: int, since: datetime = baseline.began, hint: str = "") -> Outcome:
        if (now - since).total_seconds() < minutes * 60:
            return Outcome("InProgress", lack)
        return Outcome("Failed", f"after {minutes} min, {lack}{hint}")

    touched = release.revision > baseline.revision
    arrived = touched and release.deployed_at(baseline.version) and not progress.difference
    stays = bool(progress.stop_command)
    stuck = (
        "" if release.status == "deployed" else f"; {release} is {release.status}. {release.remedy(stays)}"
    )
    stop = f". It may still upgrade at any time; to stop it, run `{progress.stop_command}`"
    looming = stop if stays and not touched else ""
    if release.last_failed > baseline.revision and not arrived and not _is_recovering(baseline, progress):
        after = stuck or "; it has been rolled back, so a retry can go ahead"
        return Outcome("Failed", f"the upgrade to {baseline.version} failed{after}")
    if progress.asked != baseline.version:
        return Outcome("Failed", f"someone else has set the HelmChart's version to {progress.asked!r}")
    if not job or not is_new(job, baseline):
        minutes = _HELM_MINUTES if touched else _JOB_MINUTES
        hint = "; see the log of Helm Controller, or of the executors"
        hint += f". The HelmChart's status says: {progress.complaint}" if progress.complaint else ""
        return wait(f"there is no Job for {baseline.version} yet", minutes, hint=hint + looming)
    if failure := job.holds("Failed"):
        after = stuck or (
            "" if touched else f" before it changed {release}; check the repository and the values"
        )
        return Outcome("Failed", f"{job} failed ({failure.reason}){after}")
    if not job.complete:
        if problem := pull_failure(progress.pods):
            return wait(f"{job} {problem}", _PULL_MINUTES, hint=looming)
        if touched:
            return wait(f"{job} is still upgrading", _HELM_MINUTES, hint=stuck)
        hint = "; check that its pod runs and that the repository answers"
        return wait(f"{job} has not begun to upgrade", _FETCH_MINUTES, hint=hint + looming)
    ended = job.status.completion_time or baseline.began
    if not arrived:
        state = f"{release.status} at {release.version}, revision {release.revision}"
        if release.deployed_at(baseline.version) and progress.difference:
            state += f", and {progress.difference}"
        return wait(f"{job} is complete, but {release} is {state}", _SECOND_JOB_MINUTES, ended, stuck)
    if job.variable("CONFIG_HASH") not in ("", release.config_hash):
        return wait(f"{job} is complete, but {release} has other settings", _SECOND_JOB_MINUTES, ended)
    if progress.unready:
        return wait("; ".join(progress.unready[:3]), WORKLOAD_MINUTES, ended)
    return succeeded(baseline.version)


def _is_recovering(baseline: Baseline, progress: Progress) -> bool:
    """Return whether the Job is recovering from an interrupted run of Helm.

    A Job marks the revision of such a run as failed, and then tries again.
    """
    release, job = progress.release, progress.job
    if not job or not is_new(job, baseline) or job.finished:
        return False
    only_marked = release.status == "failed" and not release.description.startswith(_HELMS_OWN_FAILURE)
    return only_marked or release.status == "pending-upgrade"


def succeeded(version: str) -> Outcome:
    return Outcome("Succeeded", f"upgraded to {version}")
