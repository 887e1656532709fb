"""This module finds a route's allowlist, and keeps the route's paths shut while it cannot be served."""

from underway.ingress.routes.model import ALLOWLISTS, AdmittedRoute


def allowlist_of(route: AdmittedRoute) -> str:
    return next(filter(None, map(route.annotations.get, ALLOWLISTS)), "")


def stand_in(route: AdmittedRoute) -> AdmittedRoute | None:
    """Return a route to nowhere in place of an unserved route that has an allowlist.

    The requests that the allowlist restricts must not fall to a route with a shorter path.
    """
    if not allowlist_of(route):
        return None
    return AdmittedRoute(
        namespace=route.namespace,
        name=route.name,
        host=route.host,
        weights={},
        path=route.path,
        wildcard=route.wildcard,
        termination="edge" if route.termination == "reencrypt" else route.termination,
        insecure_policy=route.insecure_policy,
    )
