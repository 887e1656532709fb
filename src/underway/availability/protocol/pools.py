"""This module waits for a moment in which the routers' pools have no transaction, before a fence."""

from underway.api import Wait
from underway.availability.snapshot import Routed, Snapshot
from underway.availability.steps import Send, Step
from underway.clusters.link.messages import PausePool

PATIENCE_S = 30.0
"""After this long, the fence ends the transactions that are in the way."""
HURRIED_S = 1.0
"""An active whose pod is ending has only seconds left."""
REST_S = 2.0
"""Clients get this long between two tries."""


def pause_pools(snapshot: Snapshot) -> Step | None:
    """Return the next step, or None once the fence may come."""
    pausing, active = snapshot.pausing, snapshot.running(snapshot.record.active)
    if pausing is None or pausing.quiet or snapshot.routed == Routed.HELD:
        return None
    # The transactions on an active that cannot write may never end, and nobody gains by the wait.
    serves = active is not None and active.writable and active.obstacle is None
    patience_s = 0.0 if not serves else HURRIED_S if pausing.hurried else PATIENCE_S
    if pausing.tried_s is not None and pausing.tried_s >= patience_s:
        return None
    if pausing.rested_s >= REST_S:
        return Send(PausePool(snapshot.subdomain))
    message = f"a transaction in the pool holds up the switchover, which ends it after {patience_s:g} s"
    look = f"underway shell {snapshot.subdomain} --admin"
    return Wait("LongTransaction", message, look, patience_s=2 * PATIENCE_S)
