"""This module lets a new leader leave Ready statuses alone while it hears of the engines one by one.

To report that wait in every status would only slow the leader.
"""

import math
from collections.abc import Mapping

from underway.api import Subdomain, SubdomainStatus
from underway.availability import Snapshot
from underway.clusters.link import Agents
from underway.core import Clock, Pace
from underway.core.kube import Store

_GRACE = Pace(shortest_s=0.0, longest_s=30.0, items_per_s=30)


class LeaderGrace:
    def __init__(self, subdomains: Store[Subdomain], agents: Agents, clock: Clock) -> None:
        self._subdomains = subdomains
        self._agents = agents
        self._clock = clock
        self._connections: Mapping[str, int] | None = None
        self._began_at = -math.inf

    def excuses(self, subdomain: Subdomain, snapshot: Snapshot) -> bool:
        """Return whether a status that says Ready may stay as it is for now."""
        now, grace_s = self._clock.now(), _GRACE.interval_s(self._subdomains.count())
        before, self._connections = self._connections, self._agents.connections()
        # An agent that keeps coming and going must not extend the grace period for good.
        if before != self._connections and now - self._began_at >= 2 * grace_s:
            self._began_at = now
        ready = subdomain.status.holds("Ready", subdomain.metadata.generation)
        if now - self._began_at >= grace_s or not ready:
            return False
        return _as_recorded(subdomain.status) and all(map(snapshot.usable, snapshot.engines))


def _as_recorded(status: SubdomainStatus) -> bool:
    record = status.record
    if record is None or record.phase != "Serving" or record.permit:
        return False
    active = next((each.name for each in status.engines if each.role == "active"), None)
    protected = status.holds("Protected", status.observed_generation)
    return active == record.active.engine and protected == (record.partner is not None)
