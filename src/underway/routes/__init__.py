"""Which Routes are served, and how their traffic is split. It knows of neither HAProxy nor an API server."""

from underway.routes.model import AdmittedRoute, Change, Endpoint, Header, Routing
from underway.routes.weights import endpoints_for, server_weights, split

__all__ = [
    "AdmittedRoute",
    "Change",
    "Endpoint",
    "Header",
    "Routing",
    "endpoints_for",
    "server_weights",
    "split",
]
