"""This module holds the functions that a template may call."""

import inspect
import posixpath
import random
from collections.abc import Callable, Mapping
from typing import Any, get_origin, get_type_hints, is_typeddict

from underway.ingress.routes.model import is_true
from underway.ingress.templates.impl import text_helpers as text
from underway.ingress.templates.impl.data import NO_ROUTE
from underway.ingress.templates.impl.language import Functions, GoMap, Halt
from underway.ingress.templates.impl.maps import ENDS_TLS, map_lines
from underway.ingress.templates.impl.model import Endpoint, ServiceAliasConfig, ServiceUnit, TemplateData
from underway.ingress.templates.impl.paths import allowlist_path
from underway.ingress.templates.rows import guard_rows, host_pattern, route_rows, server_name, winner


class Helpers:
    """This class holds the helper functions of one render."""

    def __init__(self, data: TemplateData, env: Mapping[str, str]) -> None:
        self._data = data
        self._env = env
        self.define = ""
        """This names the define whose file is being written."""
        self.allowlists: dict[str, str] = {}
        """This holds the allowlist files that the template has asked for, by path."""

    def functions(self) -> Functions:
        """Return the helpers by the names that a template calls.

        A helper's use is checked if it is annotated with the types of `model`.
        """
        return {
            "env": self._setting,
            "endpointsForAlias": _endpoints_for_alias,
            "processEndpointsForAlias": _process_endpoints_for_alias,
            "routesForService": self._routes_for_service,
            "primaryRoutesForService": self._primary_routes_for_service,
            "matchPattern": text.match_pattern,
            "matchValues": text.match_values,
            "firstMatch": text.first_match,
            "isInteger": text.is_integer,
            "isTrue": is_true,
            "generateRouteRegexp": text.route_regexp,
            "genSubdomainWildcardRegexp": text.subdomain_wildcard_regexp,
            "genCertificateHostName": text.certificate_host_name,
            "genBackendNamePrefix": text.backend_name_prefix,
            "generateHAProxyMap": self._map,
            "getHTTPAliasesGroupedByHost": _http_routes_by_host,
            "getPrimaryAliasKey": _primary_key,
            "parseIPList": text.parse_ip_list,
            "validateHAProxyAllowlist": text.fits_on_a_line,
            "validateHAProxyWhiteList": text.fits_on_a_line,
            "generateHAProxyAllowlistFile": self._allowlist_file,
            "generateHAProxyWhiteListFile": self._allowlist_file,
            "clipHAProxyTimeoutValue": text.clip_timeout,
            "processRewriteTarget": text.rewrite_target,
            "escapeSingleQuotes": text.escape_single_quotes,
            # OpenShift's router has none of the rest, which our own template needs.
            "mapRows": _map_rows,
            "certificateOwners": _certificate_owners,
            "serverName": server_name,
            "words": _words,
            "fail": _fail,
        }

    def _setting(self, name: str, *defaults: str) -> str:
        return self._env.get(name) or next(filter(None, defaults), "")

    def _routes_for_service(self, service: ServiceUnit) -> GoMap[ServiceAliasConfig]:
        state = self._data["State"]
        return GoMap(NO_ROUTE, ((key, state[key]) for key in service["ServiceAliasAssociations"]))

    def _primary_routes_for_service(self, service: ServiceUnit) -> GoMap[ServiceAliasConfig]:
        routes = self._routes_for_service(service).items()
        return GoMap(
            NO_ROUTE, (each for each in routes if each[1]["PrimaryServiceUnitKey"] == service["Name"])
        )

    def _map(self, data: TemplateData) -> list[str]:
        return map_lines(posixpath.basename(self.define), data)

    def _allowlist_file(self, folder: str, key: str, allowlist: str) -> str:
        # An empty answer would make the stock template leave the list out, so these are errors.
        if folder.rstrip("/") != self._data["WorkingDir"].rstrip("/"):
            raise Halt("an allowlist can be written only under .WorkingDir")
        if self._data["State"][key] is NO_ROUTE:
            raise Halt("an allowlist must be named by the key of a route")
        self.allowlists[allowlist_path(key)] = "\n".join(allowlist.split()) + "\n"
        return posixpath.join(folder, allowlist_path(key))


def _endpoints_for_alias(route: ServiceAliasConfig, service: ServiceUnit) -> list[Endpoint]:
    port = route["PreferPort"]
    return [each for each in service["EndpointTable"] if port in ("", each["PortName"], each["Port"])]


def _process_endpoints_for_alias(
    route: ServiceAliasConfig, service: ServiceUnit, action: str
) -> list[Endpoint]:
    endpoints = _endpoints_for_alias(route, service)
    if action.lower() == "shuffle":
        random.shuffle(endpoints)
    return endpoints


def _http_routes_by_host(routes: GoMap[ServiceAliasConfig]) -> GoMap[GoMap[ServiceAliasConfig]]:
    groups = GoMap(GoMap(NO_ROUTE))
    for key, route in routes.items():
        if route["TLSTermination"] != "passthrough":
            groups.setdefault(route["Host"], GoMap(NO_ROUTE))[key] = route
    return groups


def _primary_key(routes: GoMap[ServiceAliasConfig]) -> str:
    return max(routes, key=lambda key: (routes[key]["TLSTermination"] in ENDS_TLS, key), default="")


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


def with_checked_arguments(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """Wrap the function so that, as in Go, an argument of the wrong type is an error.

    No message shows a value, since the value may be a key.
    """
    hints = get_type_hints(function)
    parameters = inspect.signature(function).parameters.values()
    tests = [_test(hints.get(each.name)) for each in parameters]
    variadic = any(each.kind is each.VAR_POSITIONAL for each in parameters)
    least = sum(each.default is each.empty for each in parameters) - variadic

    def call(*arguments: object) -> object:
        if len(arguments) < least or (len(arguments) > len(tests) and not variadic):
            raise Halt(f"{name} takes {'at least ' * variadic}{least} arguments, and got {len(arguments)}")
        for index, argument in enumerate(arguments):
            fits, wanted = tests[index if index < len(tests) else -1]
            if not fits(argument):
                raise Halt(f"argument {index + 1} of {name} must be {wanted}")
        return function(*arguments)

    return call


def _test(kind: Any) -> tuple[Callable[[Any], bool], str]:
    if is_typeddict(kind):
        fields = kind.__annotations__.keys()
        return lambda value: type(value) is dict and value.keys() == fields, f"a {kind.__name__}"
    plain = get_origin(kind) or kind
    names = {str: "a string", bool: "true or false", int: "a number", list: "a list", GoMap: "a map"}
    return (lambda value: isinstance(value, plain), names[plain]) if plain in names else (lambda _: True, "")
