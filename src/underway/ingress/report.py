"""This module defines a replica's reports on itself and its routes. Its pod's UID is the access token."""

from msgspec import Struct

COMPONENT = "ingress"
NAME = "underway-ingress"
"""The Deployment, the Service and the Lease all have this name."""
STATE_PATH = "/v1/state"
ROUTES_PATH = "/v1/routes"


class State(Struct, frozen=True, kw_only=True):
    serving: bool
    settled: bool
    """This is true if all that the replica has heard of is in force, or has failed."""
    troubles: tuple[str, ...] = ()
    """Each message says why a template or a certificate is not in force."""


class Share(Struct, frozen=True, kw_only=True):
    service: str
    weight: int
    endpoints: int
    """This counts the ready endpoints on the routed port."""
    share: float
    """The service gets this share of new connections, from 0 to 1."""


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
    """This is true if the report shows what the route will be only after a reload."""
