"""The leading agent exports these metrics. The masters export those of its engines."""

from underway.clusters.link import Site, Uplink
from underway.core.metrics import Metric, Sample

_CONNECTED = Metric("underway_uplink_connected", "Whether this agent is connected to the masters")
_ENGINES = Metric("underway_agent_engines", "How many engines this cluster has")


def agent_samples(uplink: Uplink, site: Site) -> list[Sample]:
    return [_CONNECTED.at(uplink.connected), _ENGINES.at(len(site.engines()))]
