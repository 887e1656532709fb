"""This module models what our own template makes of a route: a backend's shape, and its servers.

Only a reload can change the shape.
"""

from collections.abc import Hashable, Mapping

from msgspec import Struct

from underway.ingress.routes import (
    ANNOTATIONS,
    AdmittedRoute,
    Endpoints,
    Termination,
    endpoints_for,
    is_true,
    lacks_authority,
    server_weights,
)
from underway.ingress.templates import Setting

_MAX_CONNECTIONS = "haproxy.router.openshift.io/pod-concurrent-connections"
_CHECK_INTERVAL = "router.openshift.io/haproxy.health.check.interval"
_OF_THE_BACKEND = ANNOTATIONS.keys() - {_MAX_CONNECTIONS, _CHECK_INTERVAL}
_H2C = ("h2c", "kubernetes.io/h2c")
_SPARES: dict[str, tuple[Termination, str, int]] = {
    "plain": ("", "", 4),
    "plain-path": ("", "/path", 1),
    "secure": ("edge", "", 1),
    "secure-path": ("edge", "/path", 1),
    "passthrough": ("passthrough", "", 1),
}


class Server(Struct, frozen=True, gc=False):
    """A Server holds every setting of a server but its weight. To change any, the server is replaced."""

    address: str
    options: str
    checked: bool
    authority: str
    """This is the route's own destination CA, in PEM."""


def shape(route: AdmittedRoute, setting: Setting) -> Hashable:
    """Routes of one shape get the same backend from the template, but for servers and the cookie's name."""
    tcp = route.termination == "passthrough"
    secure_cookie = bool(route.termination) and not tcp and route.insecure_policy != "Allow"
    notes = sorted(each for each in route.annotations.items() if each[0] in _OF_THE_BACKEND)
    return (
        tcp,
        secure_cookie,
        bool(route.path),
        "roundrobin" if len(route.weights) > 1 else _balance(tcp, setting.env),
        route.request_headers,
        route.response_headers,
        (*notes, len(route.path), bool(route.termination)) if notes else (),
    )


def _balance(tcp: bool, env: Mapping[str, str]) -> str:
    general = env.get("ROUTER_LOAD_BALANCE_ALGORITHM")
    return (env.get("ROUTER_TCP_BALANCE_SCHEME") or general or "source") if tcp else general or "roundrobin"


def servers(route: AdmittedRoute, endpoints: Endpoints, setting: Setting) -> dict[str, tuple[Server, int]]:
    """Return the route's servers with their weights, keyed by the endpoint's ID."""
    weights = server_weights(route, endpoints)
    routed = {service: endpoints_for(route, endpoints[service]) for service in weights}
    checked = sum(len(routed[service]) for service, weight in weights.items() if weight) > 1
    found = {}
    for service, weight in weights.items():
        options = _options(route, service, checked, setting)
        for each in routed[service]:
            h2c = each.app_protocol in _H2C and route.termination in ("", "edge")
            address = f"{each.ip}:{each.port}"
            server = Server(address, f"{options} proto h2" if h2c else options, checked, route.destination_ca)
            found[each.id] = (server, weight)
    return found


def _options(route: AdmittedRoute, service: str, checked: bool, setting: Setting) -> str:
    options = ""
    if most := route.annotations.get(_MAX_CONNECTIONS):
        options += f" maxconn {most}"
    if checked:
        interval = route.annotations.get(_CHECK_INTERVAL) or setting.env.get("ROUTER_BACKEND_CHECK_INTERVAL")
        options += f" check inter {interval or '5000ms'}"
    if route.termination == "reencrypt":
        options += " ssl verify required"
        if offers_http2(setting):
            options += " alpn h2,http/1.1"
        if not route.destination_ca:
            namespace, _, name = service.partition("/")
            options += f" ca-file {setting.default_destination_ca} verifyhost {name}.{namespace}.svc"
    return options


def offers_http2(setting: Setting) -> bool:
    return not is_true(setting.env.get("ROUTER_DISABLE_HTTP2", ""))


def unverifiable(route: AdmittedRoute, setting: Setting) -> bool:
    return lacks_authority(route) and not setting.default_destination_ca


def spare_routes(count: int) -> dict[str, AdmittedRoute]:
    """Return routes that have no host, so that the template gives each a backend that nothing leads to."""
    spares = (
        AdmittedRoute(namespace="_spare", name=f"{kind}-{n}", host="", weights={}, path=path, termination=tls)
        for kind, (tls, path, factor) in _SPARES.items()
        for n in range(count * factor)
    )
    return {each.key: each for each in spares}
