"""This module turns what the router serves into the data that a template sees."""

import hashlib
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

from underway.ingress.routes.model import AdmittedRoute, Endpoint, Routing
from underway.ingress.routes.weights import endpoints_for, server_weights
from underway.ingress.templates.impl import model
from underway.ingress.templates.impl.language import GoMap
from underway.ingress.templates.impl.router_settings import header, router_settings
from underway.ingress.templates.rows import server_name
from underway.ingress.templates.types import Setting


def _zero(kind: Any) -> Any:
    if is_typeddict(kind):
        return {name: _zero(each) for name, each in get_type_hints(kind).items()}
    return GoMap(_zero(get_args(kind)[0])) if get_origin(kind) is GoMap else kind()


NO_ROUTE: model.ServiceAliasConfig = _zero(model.ServiceAliasConfig)
_NO_SERVICE: model.ServiceUnit = _zero(model.ServiceUnit)
_NO_CERTIFICATE: model.Certificate = _zero(model.Certificate)


def template_data(routing: Routing, setting: Setting) -> model.TemplateData:
    state, services, uses = GoMap(NO_ROUTE), GoMap(_NO_SERVICE), GoMap(0)
    for key, route in routing.routes.items():
        state[key] = _route(route, routing, setting)
        if route.certificate:
            uses[route.certificate] += 1
        for service in route.weights:
            if services[service] is _NO_SERVICE:
                services[service] = _service(service, routing.endpoints.get(service, ()))
            services[service]["ServiceAliasAssociations"][key] = True
    return {**router_settings(setting), "State": state, "ServiceUnits": services, "CertificateIndex": uses}


def _route(route: AdmittedRoute, routing: Routing, setting: Setting) -> model.ServiceAliasConfig:
    active = [routing.endpoints.get(key, ()) for key, weight in route.weights.items() if weight]
    by_default_ca = route.termination == "reencrypt" and not route.destination_ca
    return {
        "Name": route.name,
        "Namespace": route.namespace,
        "Host": route.host,
        "Path": route.path,
        "TLSTermination": route.termination,
        "Certificates": _certificates(route),
        "VerifyServiceHostname": by_default_ca and bool(setting.default_destination_ca),
        "Status": "saved",
        "PreferPort": route.target_port,
        "InsecureEdgeTerminationPolicy": route.insecure_policy,
        "RoutingKeyName": _md5(f" {route.key}"),
        "IsWildcard": route.wildcard,
        "Annotations": GoMap("", route.annotations.items()),
        "ServiceUnits": GoMap(0, route.weights.items()),
        "ServiceUnitNames": GoMap(0, server_weights(route, routing.endpoints).items()),
        "ActiveServiceUnits": len(active),
        "ActiveEndpoints": sum(len(endpoints_for(route, each)) for each in active),
        "EndpointTable": NO_ROUTE["EndpointTable"],
        "HTTPRequestHeaders": [header(h.name, h.value, h.action) for h in route.request_headers],
        "HTTPResponseHeaders": [header(h.name, h.value, h.action) for h in route.response_headers],
        "PrimaryServiceUnitKey": next(iter(route.weights), ""),
    }


def _certificates(route: AdmittedRoute) -> GoMap[model.Certificate]:
    found = GoMap(_NO_CERTIFICATE)
    for suffix, contents, key in (
        ("", route.certificate, route.private_key),
        ("_ca", route.ca_certificate, ""),
        ("_pod", route.destination_ca, ""),
    ):
        if contents:
            found[route.host + suffix] = {"ID": route.key, "Contents": contents, "PrivateKey": key}
    return found


def _service(key: str, endpoints: tuple[Endpoint, ...]) -> model.ServiceUnit:
    namespace, _, name = key.partition("/")
    return {
        "Name": key,
        "TemplateSafeName": key.replace("/", "-"),
        "Hostname": f"{name}.{namespace}.svc",
        "EndpointTable": [_endpoint(each) for each in endpoints],
        "ServiceAliasAssociations": GoMap(False),
    }


def _endpoint(endpoint: Endpoint) -> model.Endpoint:
    # Templates name servers by it.
    name = server_name(endpoint.id)
    return {
        "ID": name,
        "IP": endpoint.ip,
        "Port": str(endpoint.port),
        "TargetName": endpoint.target_name,
        "PortName": endpoint.port_name,
        "IdHash": _md5(name),
        "NoHealthCheck": False,
        "AppProtocol": endpoint.app_protocol,
    }


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
