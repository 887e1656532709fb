"""This module judges whether the routers can serve a sub-domain's clients."""

from underway.api import Finding, Wait
from underway.clusters.link import RouterTrouble
from underway.masters.topology.situation import Rollout


def await_routers(rollout: Rollout) -> Wait | None:
    """Return the wait for routers that are in trouble in any cluster.

    The patience covers a rollout of the routers, and a kubelet's delay with a Secret.
    """
    worst = max(filter(None, _troubles(rollout)), key=lambda trouble: trouble.total, default=None)
    return Wait(worst.reason, worst.message, worst.next, patience_s=90) if worst else None


def unserved(rollout: Rollout) -> Finding | None:
    """Return a false `Available` finding if clients get through in no cluster."""
    troubles = _troubles(rollout)
    total = [each for each in troubles if each and each.total]
    if not total or len(total) < len(troubles):
        return None
    return Finding("Available", False, total[0].reason, total[0].message)


def _troubles(rollout: Rollout) -> list[RouterTrouble | None]:
    return [
        report.trouble(cluster, rollout.spec.client_tls, rollout.snapshot.subdomain)
        for cluster, report in sorted(rollout.routers.items())
        if rollout.fates.get(cluster, "staying") == "staying"
    ]
