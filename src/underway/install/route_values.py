"""This module defines the chart's values for the ingress."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from underway.api import Part
from underway.core import Refused
from underway.ingress.routes import SETTINGS, Catalogue

SETTING_NAME = "^[A-Z][A-Z0-9_]*$"
SETTINGS_ELSEWHERE = {
    "ROUTER_SERVICE_HTTP_PORT": "the chart sets it, and its Service has port 80",
    "ROUTER_SERVICE_HTTPS_PORT": "the chart sets it, and its Service has port 443",
    "TEMPLATE_FILE": "give routes.template.file instead",
    "DEFAULT_CERTIFICATE": "give routes.defaultCertificate instead",
    "DEFAULT_CERTIFICATE_PATH": "give routes.defaultCertificate instead",
    "DEFAULT_CERTIFICATE_DIR": "give routes.defaultCertificate instead",
    "DEFAULT_DESTINATION_CA_PATH": "give routes.destinationCA instead",
    "NAMESPACE_LABELS": "it is not supported; select routes with ROUTE_LABELS",
}
"""These settings of OpenShift's router would have no effect. Each maps to what to do instead."""

_Name = Annotated[str, Meta(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$", max_length=253)]
_Key = Annotated[str, Meta(pattern=r"^[-._A-Za-z0-9]+$", max_length=253)]


class RouteService(Part, frozen=True, kw_only=True):
    """The Service by which clients reach the routes."""

    type: Literal["ClusterIP", "LoadBalancer", "NodePort"] = "ClusterIP"
    external_traffic_policy: Annotated[
        Literal["Cluster", "Local"], Meta(description="Local keeps the client's address, for allowlists.")
    ] = "Cluster"
    annotations: dict[str, str] = {}


class DestinationCA(Part, frozen=True, kw_only=True):
    """What re-encrypting routes trust unless they bring an authority of their own."""

    config_map: _Name = ""
    key: _Key = "ca.crt"


class TemplateSource(Part, frozen=True, kw_only=True):
    """A template in place of Underway's own."""

    config_map: _Name = ""
    key: _Key = "haproxy-config.template"
    file: Annotated[str, Meta(description="A path in the image.", pattern=r"^(/[-._A-Za-z0-9]+)*$")] = ""


class Routes(Part, frozen=True, kw_only=True):
    """The ingress, which serves the cluster's OpenShift Routes."""

    enabled: Annotated[bool, Meta(description="It needs rights in every namespace.")] = False
    alone: Annotated[bool, Meta(description="Install the ingress, and nothing else.")] = False
    replicas: Annotated[int, Meta(ge=1, le=100)] = 2
    service: RouteService = RouteService()
    env: Annotated[dict[str, str], Meta(description="Router settings, such as ROUTER_DOMAIN.")] = {}
    default_certificate: Annotated[
        _Name, Meta(description="The Secret with tls.crt and tls.key. Empty for a self-signed one.")
    ] = ""
    destination_ca: DestinationCA = field(name="destinationCA", default=DestinationCA())
    template: TemplateSource = TemplateSource()


def route_problems(values: dict[str, Any]) -> Iterator[str]:
    """Yield the faults under `routes` that the schema cannot express, for values that have passed it."""
    routes = values.get("routes") or {}
    template = routes.get("template") or {}
    if template.get("configMap") and template.get("file"):
        yield "routes.template: give configMap or file, not both"
    for name, value in (routes.get("env") or {}).items():
        if name in SETTINGS:
            try:
                Catalogue({name: value if isinstance(value, str) else json.dumps(value)})
            except Refused as error:
                yield f"routes.env.{error}"
    if routes.get("alone") and (values.get("topology") or {}).get("subdomains"):
        yield "routes.alone: it leaves no room for topology.subdomains; say routes.enabled instead"
    if routes.get("alone") and values.get("member"):
        yield "routes.alone: a member needs its agent; say routes.enabled instead"
