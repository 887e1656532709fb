"""This module handles admitted routes that cannot be served, and keeps their restricted paths shut.

One such route is a re-encrypt route without a destination CA, on a router that has no default one.
"""

from underway.ingress.routes.model import AdmittedRoute, Routing, Verdict

NO_AUTHORITY = "re-encryption needs a destinationCACertificate, since the router has no default one"


def stand_in(route: AdmittedRoute) -> AdmittedRoute | None:
    """Return a route to nowhere in place of an unserved route that has an allowlist.

    The requests that the allowlist restricts must not fall to a route with a shorter path.
    """
    if not route.allowlist:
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


def lacks_authority(route: AdmittedRoute) -> bool:
    return route.termination == "reencrypt" and not route.destination_ca


def without_unverifiable(routing: Routing, verdicts: list[Verdict]) -> tuple[Routing, list[Verdict]]:
    """Reject the routes that lack a destination CA, as the router does under its own template.

    That template never dials a pod unverified.
    """
    lacking = {key: each for key, each in routing.routes.items() if lacks_authority(each)}
    routes = {key: each for key, each in routing.routes.items() if key not in lacking}
    routes |= {key: other for key, each in lacking.items() if (other := stand_in(each))}
    return Routing(routes, routing.endpoints), [
        each.refused(NO_AUTHORITY) if each.key in lacking else each for each in verdicts
    ]
