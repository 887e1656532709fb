"""This module judges whether the clusters still have the charts of an applied Release.

Nothing is put back.
"""

from collections.abc import Iterable, Mapping

from underway.api import Finding, Release, Run
from underway.clusters.link import Outcome

_MATCHES = "Matches"
_MOST_NAMED = 5

Checks = Mapping[tuple[str, str], Outcome | None]
"""The checks are keyed by cluster and chart. None means that there was no answer."""


def last_applied(releases: Iterable[Release]) -> Release | None:
    """Return the Release that was applied last. The clusters need not match the earlier ones."""
    applied = [
        (found.last_transition_time, each.metadata.creation_timestamp or "", each.name, each)
        for each in releases
        if (found := each.status.condition("Applied")) and found.status == "True"
    ]
    return max(applied)[-1] if applied else None


def matching(run: Run, checks: Checks) -> Finding:
    # A chart that was skipped for not being installed was never the Release's.
    known = {(each.name, chart.chart): chart.message for each in run.clusters for chart in each.charts}
    differences = [
        f"{chart} in {cluster}: {outcome.difference}"
        for (cluster, chart), outcome in checks.items()
        if outcome and outcome.difference not in (None, "", known[cluster, chart])
    ]
    if differences:
        more = f" (and {len(differences) - _MOST_NAMED} more)" if differences[_MOST_NAMED:] else ""
        return Finding(_MATCHES, False, "Drifted", "; ".join(differences[:_MOST_NAMED]) + more)
    untold = (
        cluster for (cluster, _), outcome in checks.items() if not outcome or outcome.difference is None
    )
    if silent := sorted(set(untold)):
        return Finding(_MATCHES, None, "Unasked", f"there is no word of the charts in {', '.join(silent)}")
    return Finding(_MATCHES, True, "Unchanged", "its charts have the manifest's versions and values")
