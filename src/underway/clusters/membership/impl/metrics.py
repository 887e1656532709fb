"""What the leading masters tell Prometheus of the clusters."""

from underway.api import names
from underway.clusters.link import Agents
from underway.core.metrics import Metric, Sample

_CONNECTED = Metric("underway_agent_connected", "Whether the cluster's agent is connected", "cluster_name")


def cluster_samples(agents: Agents) -> list[Sample]:
    """A new leader says nothing of those that it has yet to hear from."""
    connected, awaited = agents.connections(), agents.unheard()
    return [
        _CONNECTED.at(cluster in connected, cluster)
        for cluster in (names.HUB, *agents.members())
        if cluster not in awaited and agents.fate(cluster) != "forgotten"
    ]
