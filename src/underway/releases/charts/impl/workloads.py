"""This module checks that a release's workloads are rolled out and available.

Helm's Job does not wait for that.
"""

from collections.abc import Iterable

from underway.api import Kind
from underway.core.kube import Workload
from underway.releases.charts.impl.releases import HelmRelease

MADE_BY_HELM = {"app.kubernetes.io/managed-by": "Helm"}
WORKLOADS = tuple(
    Kind("apps/v1", name, f"{name.lower()}s", Workload) for name in ("Deployment", "DaemonSet", "StatefulSet")
)


def unready(workloads: Iterable[tuple[str, Workload]], release: HelmRelease) -> list[str]:
    """Return what each of the release's workloads still lacks. `workloads` pairs each with its kind."""
    return [
        f"{kind} {each.full_name} {lack}"
        for kind, each in workloads
        if _belongs(each, release) and (lack := _lack(kind, each))
    ]


def _belongs(workload: Workload, release: HelmRelease) -> bool:
    notes = workload.metadata.annotations
    owner = notes.get("meta.helm.sh/release-namespace"), notes.get("meta.helm.sh/release-name")
    return owner == (release.namespace, release.name) and not workload.deleting


def _lack(kind: str, workload: Workload) -> str:
    spec, status = workload.spec, workload.status
    if status.observed_generation < workload.metadata.generation:
        return "has not begun to roll out"
    if kind == "DaemonSet":
        wanted, updated = status.desired_number_scheduled, status.updated_number_scheduled
        available = status.number_available
    else:
        wanted, updated, available = spec.replicas, status.updated_replicas, status.available_replicas
    strategy = spec.update_strategy
    due = 0 if strategy.type == "OnDelete" else wanted - strategy.rolling_update.partition
    if updated < due:
        return f"has updated {updated} of {due} pods"
    if kind == "Deployment" and status.replicas > updated:
        return "still has old pods"
    return f"has {available} of {wanted} pods available" if available < wanted else ""
