"""This module handles re-encrypt routes without a destination CA, for a router that has no default one."""

from msgspec.structs import replace

from underway.ingress.routes.allowlists import stand_in
from underway.ingress.routes.model import AdmittedRoute, Routing, Verdict

NO_AUTHORITY = "re-encryption needs a destinationCACertificate, since the router has no default one"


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
        replace(each, admitted=False, reason="ConfigurationRefused", message=NO_AUTHORITY, split={})
        if each.key in lacking
        else each
        for each in verdicts
    ]
