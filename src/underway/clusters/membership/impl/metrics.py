"""This module gives the leading masters' Prometheus metrics about the clusters."""

from underway.api import names
from underway.clusters.link import Agents
from underway.core.metrics import Metric, Sample

_CONNECTED = Metric("underway_agent_connected", "Whether the cluster's agent is connected", "cluster_name")


def cluster_samples(agents: Agents) -> list[Sample]:
    """Sample each cluster, except those that a new leader has yet to hear from."""
    connected, awaited = agents.connections(), agents.unheard()
    return [
        _CONNECTED.at(cluster in connected, cluster)
        for cluster in (names.HUB, *agents.members())
        if cluster not in awaited and agents.fate(cluster) != "forgotten"
    ]
