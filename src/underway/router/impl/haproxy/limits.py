"""How much the router takes on, and how long it waits."""

from dataclasses import dataclass

MAX_CONNECTIONS = 10_000
"""Per worker, over all sub-domains; fewer under a low open-file limit. Further ones wait for a place."""

MAX_WAITING_CONNECTIONS = 4096
"""Per sub-domain, and at most `net.core.somaxconn`. The kernel makes further ones repeat their SYN."""


@dataclass(frozen=True)
class Limits:
    hold_s: float = 30.0
    """A connection that has been held for this long is closed."""
    apply_s: float = 10.0
    """How long a caller waits for HAProxy to follow a route."""
    deaf_s: float = 10.0
    """A worker that fails its commands for this long is killed, which closes its sessions too."""
    old_workers: int = 16
    """Beyond this many, the old worker with the fewest clients is ended."""
