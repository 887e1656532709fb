"""This module holds the helpers that our own template needs beyond those of OpenShift's router."""

from collections.abc import Callable

from underway.ingress.templates.guards import guard_rows
from underway.ingress.templates.impl.language import GoMap, Halt
from underway.ingress.templates.impl.model import ServiceAliasConfig
from underway.ingress.templates.rows import host_pattern, route_rows, server_name, winner


def _map_rows(name: str, routes: GoMap[ServiceAliasConfig]) -> list[str]:
    claims: dict[str, dict[str, str]] = {}
    for key, route in routes.items():
        pattern = host_pattern(route["Host"], route["IsWildcard"])
        policy = route["InsecureEdgeTerminationPolicy"]
        rows = guard_rows(pattern, route["Path"], route["Annotations"].keys(), route["ServiceUnits"].keys())
        rows |= route_rows(pattern, route["Path"], route["TLSTermination"], policy, key)
        for (table, row), backend in rows.items():
            if table == name:
                claims.setdefault(row, {})[key] = backend
    return [f"{row} {each[winner(each)]}" for row, each in sorted(claims.items())]


def _certificate_owners(routes: GoMap[ServiceAliasConfig]) -> GoMap[str]:
    claims: dict[str, dict[str, None]] = {}
    for key, route in routes.items():
        if route["Certificates"][route["Host"]]["Contents"]:
            claims.setdefault(host_pattern(route["Host"], route["IsWildcard"]), {})[key] = None
    return GoMap("", ((pattern, winner(each)) for pattern, each in claims.items()))


def _words(text: str) -> list[str]:
    return text.split()


def _fail(message: str) -> str:
    raise Halt(message)


HELPERS: dict[str, Callable[..., object]] = {
    "mapRows": _map_rows,
    "certificateOwners": _certificate_owners,
    "serverName": server_name,
    "words": _words,
    "fail": _fail,
}
"""This maps the names that a template calls to helpers.

A helper's use is checked if it is annotated with the types of `model`.
"""
