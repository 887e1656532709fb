"""These limits say how much the router takes on, and how long it waits."""

from dataclasses import dataclass

MAX_CONNECTIONS = 10_000
"""Each worker has this limit, over all sub-domains. A low open-file limit lowers it. Further clients wait."""

MAX_WAITING_CONNECTIONS = 4096
"""This limit is per sub-domain, and `net.core.somaxconn` caps it. Further clients must repeat their SYN."""


@dataclass(frozen=True)
class Limits:
    hold_s: float = 30.0
    """A connection that has been held for this long is closed."""
    apply_s: float = 10.0
    """A caller waits this long for HAProxy to follow a route."""
    deaf_s: float = 10.0
    """A worker that fails its commands for this long is killed, which closes its sessions too."""
    old_workers: int = 16
    """Beyond this many, the old worker with the fewest clients is ended."""
