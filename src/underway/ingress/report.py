"""What a replica says of itself and of its routes, to whoever shows its pod's UID as the token."""

from msgspec import Struct

COMPONENT = "ingress"
NAME = "underway-ingress"
"""Of the Deployment, the Service and the Lease."""
STATE_PATH = "/v1/state"
ROUTES_PATH = "/v1/routes"


class State(Struct, frozen=True, kw_only=True):
    serving: bool
    settled: bool
    """Whether all that it has heard of is in force, or has failed."""
    troubles: tuple[str, ...] = ()
    """Why a template or a certificate is not in force."""


class Share(Struct, frozen=True, kw_only=True):
    service: str
    weight: int
    endpoints: int
    """Ready ones, on the routed port."""
    share: float
    """Of new connections, from 0 to 1."""


class RouteReport(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    host: str
    path: str
    termination: str
    admitted: bool
    reason: str
    message: str
    services: tuple[Share, ...]
    pending: bool = False
    """Whether this is only what it will be after a reload."""
