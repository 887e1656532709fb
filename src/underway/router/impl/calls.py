"""What the agent says to a router."""

from msgspec import Struct

from underway.router.route import Route

CONTROL_PATH = "/v1/control"
ROUTES_KEY = "routes.json"


class Follow(Struct, frozen=True, tag=True):
    route: Route


class FollowOnly(Struct, frozen=True, tag=True):
    routes: list[Route]


RouterCall = Follow | FollowOnly
