"""Re-encrypt routes that bring no destination CA, for a router that has no default one."""

from msgspec.structs import replace

from underway.routes.model import ALLOWLISTS, AdmittedRoute, Routing, Verdict

_WHY = "re-encryption needs a destinationCACertificate, since the router has no default one"


def lacks_authority(route: AdmittedRoute) -> bool:
    return route.termination == "reencrypt" and not route.destination_ca


def without_unverifiable(routing: Routing, verdicts: list[Verdict]) -> tuple[Routing, list[Verdict]]:
    """What the router makes of them under its own template, which never dials a pod unverified."""
    lacking = {key: each for key, each in routing.routes.items() if lacks_authority(each)}
    routes = {key: each for key, each in routing.routes.items() if key not in lacking}
    routes |= {key: _closed(each) for key, each in lacking.items() if each.annotations.keys() & ALLOWLISTS}
    return Routing(routes, routing.endpoints), [
        replace(each, admitted=False, reason="ConfigurationRefused", message=_WHY, split={})
        if f"{each.namespace}:{each.name}" in lacking
        else each
        for each in verdicts
    ]


def _closed(route: AdmittedRoute) -> AdmittedRoute:
    return AdmittedRoute(
        namespace=route.namespace,
        name=route.name,
        host=route.host,
        weights={},
        path=route.path,
        wildcard=route.wildcard,
        termination="edge",
        insecure_policy=route.insecure_policy,
    )
