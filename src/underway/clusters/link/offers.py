"""What a cluster has room for."""

from msgspec import Struct


class NodeOffer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    labels: dict[str, str]
    free: dict[str, float]
    """By resource: what is allocatable, less what its pods request. Cores, bytes, or a count."""
    closed: str = ""
    """Why it takes no new pod at all, if so: it is cordoned, or not ready."""
    taints: tuple[str, ...] = ()
    """Those that keep a pod away unless it tolerates them, as `key=value:Effect`."""


class Offer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    nodes: tuple[NodeOffer, ...]
    volumes: tuple[str, ...] = ()
    """The engines, running or not, that have a bound volume claim in this cluster."""
