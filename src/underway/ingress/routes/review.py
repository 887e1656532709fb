"""This module reviews Routes without knowing the router that will serve them."""

from collections.abc import Iterator

from underway.api import Route
from underway.core.kube import full_name
from underway.ingress.routes.impl.tls import secret_name
from underway.ingress.routes.objects import Objects, admit_all

_PERMISSIVE_ROUTER = {
    "ROUTER_ALLOW_WILDCARD_ROUTES": "true",
    "ROUTER_DOMAIN": "domain.invalid",
    "ROUTER_SUBDOMAIN": "${name}-${namespace}.subdomain.invalid",
    "ROUTER_H1_CASE_ADJUST": "Host",
}


def review_routes(objects: Objects) -> tuple[list[str], list[str]]:
    """Return the problems, and notes on what depends on the router or has no effect."""
    routes = {each.full_name: each for each in objects.routes}
    secrets = {each.full_name for each in objects.secrets}
    problems, notes = [], []
    for verdict in admit_all(objects, _PERMISSIVE_ROUTER)[1]:
        route = routes.get(verdict.full_name)
        secret = secret_name(route.spec.tls) if route else ""
        remarks = list(_needs(route)) if route else []
        if (
            verdict.reason == "ExternalCertificateValidationFailed"
            and full_name(verdict.namespace, secret) not in secrets
        ):
            remarks.append(f"Secret {secret} is not in the file, so its certificates are not checked")
        elif not verdict.admitted:
            problems.append(f"Route {verdict.full_name}: {verdict.reason}: {verdict.message}")
            continue
        if verdict.ignored_annotations:
            remarks.append(f"ignored annotations: {', '.join(verdict.ignored_annotations)}")
        notes += [f"Route {verdict.full_name}: {each}" for each in remarks]
    return problems, notes + ([f"kinds skipped: {objects.skipped}"] if objects.skipped else [])


def _needs(route: Route) -> Iterator[str]:
    spec = route.spec
    if spec.wildcard_policy == "Subdomain":
        yield "it needs a router with ROUTER_ALLOW_WILDCARD_ROUTES"
    if not spec.host:
        yield f"it needs a router with {'ROUTER_DOMAIN' if spec.subdomain else 'ROUTER_SUBDOMAIN'}"
    if spec.tls and spec.tls.termination == "reencrypt" and not spec.tls.destination_ca:
        yield "it needs a router with a default destination CA"
