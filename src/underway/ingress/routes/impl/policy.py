"""This module applies the settings that say which Routes the router looks at, and which hosts they get."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from underway.api import Requirement, Route
from underway.core import Refused
from underway.ingress.routes.impl.annotations import truth
from underway.ingress.routes.impl.names import is_host, is_qualified_name, parent_of
from underway.ingress.routes.impl.rejection import Rejected, quoted

SETTINGS = {
    "ROUTER_DOMAIN": "What follows a Route's subdomain.",
    "ROUTER_SUBDOMAIN": "The host of a Route that has none, with ${name} and ${namespace}.",
    "ROUTER_ALLOWED_DOMAINS": "If any are listed, hosts must be in these domains.",
    "ROUTER_DENIED_DOMAINS": "Hosts must not be in these domains, even if allowed.",
    "ROUTE_LABELS": "A label selector. Other Routes are left to other routers.",
    "ROUTER_ALLOW_WILDCARD_ROUTES": "Whether wildcardPolicy may be Subdomain.",
    "ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK": "Whether namespaces may share a host.",
}

T = TypeVar("T")

_KEY = r"(?P<key>[-\w./]+)"
_SELECTOR_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"(?P<operator>!?)\s*{_KEY}",
        rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>[-\w.]*)",
        rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>\s*[-\w.]+\s*(?:,\s*[-\w.]+\s*)*)\)",
    )
]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


class Policy:
    def __init__(self, env: Mapping[str, str]) -> None:
        def setting(name: str, parse: Callable[[str], T]) -> T:
            try:
                return parse(env.get(name, "").strip())
            except ValueError as error:
                raise Refused(f"{name}: {error}") from None

        if env.get("NAMESPACE_LABELS"):
            # To ignore it would publish the Routes that it is there to keep out.
            raise Refused("NAMESPACE_LABELS is not supported; select Routes with ROUTE_LABELS")
        self._domain = setting("ROUTER_DOMAIN", _domain)
        self._pattern = setting("ROUTER_SUBDOMAIN", _host_pattern)
        self._allowed = setting("ROUTER_ALLOWED_DOMAINS", _domains)
        self._denied = setting("ROUTER_DENIED_DOMAINS", _domains)
        self._selector = setting("ROUTE_LABELS", _selector)
        self._wildcards = setting("ROUTER_ALLOW_WILDCARD_ROUTES", _switch)
        self.shared_hosts = setting("ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK", _switch)
        self.adjusts_case = bool(env.get("ROUTER_H1_CASE_ADJUST"))

    def selects(self, route: Route) -> bool:
        return all(each.passes(route.metadata.labels) for each in self._selector)

    def host_of(self, route: Route) -> str:
        if route.spec.host:
            return route.spec.host
        if route.spec.subdomain and self._domain:
            return f"{route.spec.subdomain}.{self._domain}"
        return _expand(self._pattern, route.metadata.namespace, route.name)

    def check_host(self, route: Route, host: str) -> None:
        if host:
            self._check_domain(host)
        if route.spec.wildcard_policy == "Subdomain":
            self._check_wildcard(route.spec.host)
        elif route.spec.wildcard_policy != "None":
            given = quoted(route.spec.wildcard_policy)
            raise Rejected("RouteNotAdmitted", f"spec.wildcardPolicy is {given}, not None or Subdomain")
        if not host:
            lacking = "ROUTER_DOMAIN" if route.spec.subdomain else "ROUTER_SUBDOMAIN"
            raise Rejected("NoHostValue", f"it has no spec.host, and the router no {lacking} to make one")
        if not is_host(host):
            raise Rejected(
                "InvalidHost",
                f"{quoted(host)} is not a lower-case DNS name of up to 253 characters, and 63 to a label",
            )

    def _check_domain(self, host: str) -> None:
        if _within(host, self._denied):
            raise Rejected("RouteNotAdmitted", "the host is in a domain that this router denies")
        if self._allowed and not _within(host, self._allowed):
            raise Rejected("RouteNotAdmitted", "the host is in none of the domains that this router allows")

    def _check_wildcard(self, host: str) -> None:
        if not self._wildcards:
            raise Rejected("RouteNotAdmitted", "this router does not allow wildcard routes")
        if not (parent := parent_of(host)):
            raise Rejected("InvalidHost", "a wildcard needs a spec.host of at least two labels")
        covers_denied = any(parent_of(each) == parent for each in self._denied)
        if covers_denied or (self._allowed and not _within(parent, self._allowed)):
            raise Rejected("RouteNotAdmitted", "the wildcard covers hosts that this router does not allow")


def _within(host: str, domains: tuple[str, ...]) -> bool:
    return any(host == each or host.endswith(f".{each}") for each in domains)


def _expand(pattern: str, namespace: str, name: str) -> str:
    return pattern.replace("${namespace}", namespace).replace("${name}", name)


def _domain(text: str) -> str:
    if text and not is_host(text.lower()):
        raise ValueError(f"{quoted(text)} is not a domain such as apps.example.com")
    return text.lower()


def _domains(text: str) -> tuple[str, ...]:
    return tuple(_domain(each) for each in text.replace(",", " ").split())


def _host_pattern(text: str) -> str:
    pattern = text.strip("\"'")
    if pattern and not is_host(_expand(pattern, "a", "a")):
        raise ValueError(f"{quoted(text)} is not like ${{name}}-${{namespace}}.apps.example.com")
    return pattern


def _switch(text: str) -> bool:
    return bool(text) and truth(text) == "true"


def _selector(text: str) -> tuple[Requirement, ...]:
    """Parse a label selector, as kubectl's -l takes it, or raise ValueError."""
    return tuple(_requirement(each.strip()) for each in _COMMA_OUTSIDE_BRACKETS.split(text)) if text else ()


def _requirement(text: str) -> Requirement:
    for form in _SELECTOR_FORMS:
        if (found := form.fullmatch(text)) and is_qualified_name(found["key"]):
            negated = found["operator"] in ("!", "!=", "notin")
            if (listed := found.groupdict().get("values")) is None:
                return Requirement(key=found["key"], operator="DoesNotExist" if negated else "Exists")
            values = tuple(each.strip() for each in listed.split(","))
            return Requirement(key=found["key"], operator="NotIn" if negated else "In", values=values)
    raise ValueError(f"{quoted(text)} is not like key, !key, key=value, key!=value or key in (a,b)")
