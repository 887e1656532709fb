"""This module defines the messages between the agent and a router pod."""

from msgspec import Struct

from underway.clusters.link import CertificateProblem
from underway.router.route import Route
from underway.router.tunnels import Tunnels

CONTROL_PATH = "/v1/control"
ROUTES_KEY = "routes.json"
KEYS_KEY = "keys.json"
TUNNELS_KEY = "tunnels.json"


class Follow(Struct, frozen=True, tag=True):
    route: Route


class FollowOnly(Struct, frozen=True, tag=True):
    routes: list[Route]


class OpenTunnels(Struct, frozen=True, tag=True):
    tunnels: Tunnels


class Pause(Struct, frozen=True, tag=True):
    """Pause the sub-domain's pool for a moment. Answer whether it has no transaction under way."""

    subdomain: str


PodCall = Follow | FollowOnly | OpenTunnels | Pause


class PodNews(Struct, frozen=True):
    certificate: CertificateProblem | None
    broken_pools: dict[str, str] = {}
    leaving: bool = False
    """The router is out of its Services, and waits for its sessions to end."""
