"""The ingress is the applications' router. It serves Routes through an HAProxy of its own."""

from underway.ingress.report import COMPONENT, NAME, ROUTES_PATH, STATE_PATH, RouteReport, State

__all__ = ["COMPONENT", "NAME", "ROUTES_PATH", "STATE_PATH", "RouteReport", "State"]
