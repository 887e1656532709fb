"""This module works out a Release's conditions.

All but `Checked`, `Matches` and `Stalled` are Elemental's.
"""

from collections.abc import Iterable, Mapping, Sequence

from underway.api import Finding, Progress, Release, Run, Wait
from underway.clusters.link.upgrades import Outcome
from underway.releases.operator.stages import DONE

UNREADABLE, OBJECTION, GIVEN_UP = "BadManifest", "Refused", "Aborted"
"""These are the reasons for which a run does not begin."""

_PHASES = "OSUpgraded", "KubernetesUpgraded", "HelmChartsUpgraded"
_MATCHES = "Matches"
_MOST_NAMED = 5

Checks = Mapping[tuple[str, str], Outcome | None]
"""The checks are keyed by cluster and chart. None means that there was no answer."""


def findings_before(wait: Wait, resolved: bool, overdue: bool) -> list[Finding]:
    """Return the findings of a Release whose run has not begun."""
    unread = Finding("ManifestResolved", False, _failed_if(wait.reason == UNREADABLE), wait.message)
    reason = "Aborted" if wait.reason == GIVEN_UP else _failed_if(wait.reason in (UNREADABLE, OBJECTION))
    untouched = "nothing has been changed"
    return [
        Finding("ManifestResolved", True, "Succeeded", "it has been read") if resolved else unread,
        Finding("Checked", False, _failed_if(wait.reason == OBJECTION), wait.message),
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
        Finding("Checked", True, "Succeeded", "the checks before the start have passed"),
        *(_phase(phase, each, run) for phase, each in zip(_PHASES, states, strict=True)),
        _applied(run, wait, matching),
        *([matching] if matching else []),
        _stalled(wait if overdue else None),
    ]


def last_applied(releases: Iterable[Release]) -> Release | None:
    """Return the Release that was applied last. The clusters need not match the earlier ones."""
    applied = [
        (found.last_transition_time, each.metadata.creation_timestamp or "", each.name, each)
        for each in releases
        if (found := each.status.condition("Applied")) and found.status == "True"
    ]
    return max(applied)[-1] if applied else None


def matching(run: Run, checks: Checks) -> Finding:
    """Judge whether the clusters still have the charts of an applied Release. Nothing is put back."""
    # A chart that was skipped for not being installed was never the Release's.
    known = {(each.name, chart.chart): chart.message for each in run.clusters for chart in each.charts}
    differences = [
        f"{chart} in {cluster}: {outcome.difference}"
        for (cluster, chart), outcome in checks.items()
        if outcome and outcome.difference not in (None, "", known[cluster, chart])
    ]
    if differences:
        return Finding(_MATCHES, False, "Drifted", first_few(differences))
    untold = (
        cluster for (cluster, _), outcome in checks.items() if not outcome or outcome.difference is None
    )
    if silent := sorted(set(untold)):
        return Finding(_MATCHES, None, "Unasked", f"there is no report on the charts in {', '.join(silent)}")
    return Finding(_MATCHES, True, "Unchanged", "its charts have the manifest's versions and values")


def first_few(problems: Sequence[str]) -> str:
    more = len(problems) - _MOST_NAMED
    return "; ".join(problems[:_MOST_NAMED]) + (f" (and {more} more)" if more > 0 else "")


def _failed_if(failed: bool) -> str:
    return "Failed" if failed else "Pending"


def _phase(type_: str, states: Sequence[Progress], run: Run) -> Finding:
    done = sum(state in DONE for state in states)
    message = f"{done} of {len(states)} are done"
    if "Failed" in states:
        return Finding(type_, False, "Failed", run.failure.sentence if run.failure else message)
    if done < len(states):
        begun = "InProgress" in states or "Succeeded" in states
        return Finding(type_, False, "InProgress" if begun else "Pending", message)
    if "Succeeded" in states:
        return Finding(type_, True, "Succeeded", message)
    return Finding(type_, True, "Skipped", "there was nothing to do")


def _applied(run: Run, wait: Wait | None, matching: Finding | None) -> Finding:
    if matching and matching.holds is False:
        message = f"{run.version} was applied, but no longer matches: {matching.message}"
        return Finding("Applied", True, "Succeeded", message)
    if run.outcome == "Applied":
        return Finding("Applied", True, "Succeeded", f"{run.version} is in force")
    if run.outcome == "Aborted":
        return Finding("Applied", False, "Aborted", f"{run.version} was given up; what was done stays")
    if run.failure:
        return Finding("Applied", False, "Failed", run.failure.sentence)
    return Finding("Applied", False, "InProgress", wait.message if wait else f"going to {run.version}")


def _stalled(wait: Wait | None) -> Finding:
    if wait:
        return Finding("Stalled", True, wait.reason, f"{wait.message}; try: {wait.next}")
    return Finding("Stalled", False, "NotStalled", "no wait is past its deadline")
