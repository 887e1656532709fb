"""This module shares an engine's connections out among the routers' pools."""

from underway.masters.topology.situation import Rollout

_POOLED_SHARE = 0.75
"""The rest stays for the plain Service."""
_USUAL_ROUTERS = 2


def pool_size(rollout: Rollout) -> int:
    """Return how many connections each router may have to each database, or 0 if there is no pool."""
    spec, capacity = rollout.spec, rollout.driver.capabilities.pooled_connections
    if not (spec.pooled and capacity):
        return 0
    silent = set(rollout.away) - rollout.routers.keys()
    known = sum(report.count or _USUAL_ROUTERS for report in rollout.routers.values())
    # One more router is there while they are replaced.
    routers = known + _USUAL_ROUTERS * len(silent) + 1
    return max(1, int(capacity(spec) * _POOLED_SHARE / routers))
