"""This module works out a Release's conditions.

All but `Checked`, `Matches` and `Stalled` are Elemental's.
"""

from collections.abc import Sequence

from underway.api import Finding, Progress, Run, Wait
from underway.releases.operator.stages import DONE

UNREADABLE, OBJECTION, GIVEN_UP = "BadManifest", "Refused", "Aborted"
"""These are the reasons for which a run does not begin."""

_PHASES = "OSUpgraded", "KubernetesUpgraded", "HelmChartsUpgraded"


def findings_before(wait: Wait, resolved: bool, overdue: bool) -> list[Finding]:
    """Return the findings of a Release whose run has not begun."""
    failed = wait.reason in (UNREADABLE, OBJECTION)
    reason = "Failed" if failed else "Aborted" if wait.reason == GIVEN_UP else "Pending"
    untouched = "nothing has been changed"
    return [
        Finding("ManifestResolved", True, "Succeeded", "it has been read")
        if resolved
        else Finding(
            "ManifestResolved", False, "Failed" if wait.reason == UNREADABLE else "Pending", wait.message
        ),
        Finding("Checked", False, "Failed" if wait.reason == OBJECTION else "Pending", wait.message),
        *(Finding(phase, False, "Pending", untouched) for phase in _PHASES),
        Finding("Applied", False, reason, wait.message),
        _stalled(wait if overdue else None),
    ]


def findings_of(run: Run, wait: Wait | None, overdue: bool, matching: Finding | None = None) -> list[Finding]:
    states = (
        [cluster.os for cluster in run.clusters],
        [cluster.kubernetes for cluster in run.clusters],
        [chart.state for cluster in run.clusters for chart in cluster.charts],
    )
    return [
        Finding("ManifestResolved", True, "Succeeded", f"it is pinned at {run.digest}"),
        Finding("Checked", True, "Succeeded", "nothing stood against it"),
        *(_phase(phase, each, run) for phase, each in zip(_PHASES, states, strict=True)),
        _applied(run, wait, matching),
        *([matching] if matching else []),
        _stalled(wait if overdue else None),
    ]


def _phase(type_: str, states: Sequence[Progress], run: Run) -> Finding:
    done = sum(state in DONE for state in states)
    message = f"{done} of {len(states)} are done"
    if "Failed" in states:
        return Finding(type_, False, "Failed", _failure(run) or message)
    if done < len(states):
        begun = "InProgress" in states or "Succeeded" in states
        return Finding(type_, False, "InProgress" if begun else "Pending", message)
    if "Succeeded" in states:
        return Finding(type_, True, "Succeeded", message)
    return Finding(type_, True, "Skipped", "there was nothing to do")


def _applied(run: Run, wait: Wait | None, matching: Finding | None) -> Finding:
    if matching and matching.holds is False:
        return Finding(
            "Applied",
            True,
            "Succeeded",
            f"{run.version} was applied, but no longer matches: {matching.message}",
        )
    if run.outcome == "Applied":
        return Finding("Applied", True, "Succeeded", f"{run.version} is in force")
    if run.outcome == "Aborted":
        return Finding("Applied", False, "Aborted", f"{run.version} was given up; what was done stays")
    if failure := _failure(run):
        return Finding("Applied", False, "Failed", failure)
    return Finding("Applied", False, "InProgress", wait.message if wait else f"going to {run.version}")


def _failure(run: Run) -> str | None:
    return run.failure.sentence if run.failure else None


def _stalled(wait: Wait | None) -> Finding:
    if wait:
        return Finding("Stalled", True, wait.reason, f"{wait.message}; try: {wait.next}")
    return Finding("Stalled", False, "NotStalled", "no wait is past its deadline")
