"""These limits say how much the proxy takes on, and how long it waits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from underway.core import Refused


@dataclass(frozen=True)
class Limits:
    spares: int = 64
    """Each kind of route has this many spare backends. Plain routes without a path get four times that."""
    old_workers: int = 16
    """Beyond this many, the old worker with the fewest requests and tunnels is ended."""
    linger_s: float = 10.0
    """A server that is out of use stays at least this long, since a request may be about to retry it."""
    leftovers: int = 5000
    """Beyond this many draining servers and authorities loaded at run time, a reload clears them away."""
    deaf_s: float = 30.0
    """A worker that answers no command for this long is killed."""
    drain_s: float = 30.0


def reload_interval_s(env: Mapping[str, str]) -> float:
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m)", env.get("RELOAD_INTERVAL") or "5s")
    if not found:
        raise Refused("the setting RELOAD_INTERVAL must be a time such as 500ms, 5s or 1m")
    return float(found[1]) * {"ms": 0.001, "s": 1, "m": 60}[found[2]]
