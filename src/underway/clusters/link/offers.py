"""An offer says what a cluster has room for."""

from msgspec import Struct


class NodeOffer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    labels: dict[str, str]
    free: dict[str, float]
    """For each resource, this is what is allocatable less what pods request, in cores, bytes or a count."""
    closed: str = ""
    """This says why the node takes no new pod at all, if so: it is cordoned, being deleted, or not ready."""
    taints: tuple[str, ...] = ()
    """These taints keep a pod away unless it tolerates them. Each has the form `key=value:Effect`."""


class Offer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    nodes: tuple[NodeOffer, ...]
    volumes: tuple[str, ...] = ()
    """These engines, running or not, have a bound volume claim in this cluster."""
