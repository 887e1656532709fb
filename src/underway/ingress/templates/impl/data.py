"""This module turns the routing and the router's settings into the data that a template sees."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict
from urllib.parse import unquote_plus

from underway.ingress.routes.model import AdmittedRoute, Endpoint, Routing, is_true
from underway.ingress.routes.weights import endpoints_for, server_weights
from underway.ingress.templates.impl import model
from underway.ingress.templates.impl.language import GoMap
from underway.ingress.templates.impl.text_helpers import escape_single_quotes
from underway.ingress.templates.impl.tree import Fault
from underway.ingress.templates.rows import server_name
from underway.ingress.templates.types import Setting

_TOKEN = r"[!#$%&'*+\-.^_`|~0-9A-Za-z]+"
_LENGTH = r"[0-9]{1,9}"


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
    return {**_router_settings(setting), "State": state, "ServiceUnits": services, "CertificateIndex": uses}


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
        "HTTPRequestHeaders": [_header(h.name, h.value, h.action) for h in route.request_headers],
        "HTTPResponseHeaders": [_header(h.name, h.value, h.action) for h in route.response_headers],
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
    # Templates name servers by the ID.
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


def _router_settings(setting: Setting) -> model.RouterSettings:
    """Return the fields that come from the router's settings, which are in OpenShift's forms."""
    env = setting.env
    port = _entries(env, "STATS_PORT", r"-?[0-9]{1,5}", "a number")
    cookie = _entries(env, "ROUTER_CAPTURE_HTTP_COOKIE", rf"({_TOKEN})(=?):({_LENGTH})", "NAME[=]:LENGTH")
    adjusted = _entries(env, "ROUTER_H1_CASE_ADJUST", _TOKEN, "header names with commas between")
    return {
        "WorkingDir": setting.working_dir,
        "DefaultCertificate": setting.default_certificate,
        "DefaultDestinationCA": setting.default_destination_ca,
        "StatsUser": env.get("STATS_USERNAME", ""),
        "StatsPassword": env.get("STATS_PASSWORD", ""),
        "StatsPort": int(port[0][0]) if port else -1,
        "BindPorts": True,
        "DynamicConfigManager": None,
        "DisableHTTP2": is_true(env.get("ROUTER_DISABLE_HTTP2", "")),
        # Were it false, the stock template would trust every public authority with clients' certificates.
        "HaveClientCA": bool(env.get("ROUTER_MUTUAL_TLS_AUTH_CA")),
        "HaveCRLs": False,
        "CaptureHTTPRequestHeaders": _captures(env, "ROUTER_CAPTURE_HTTP_REQUEST_HEADERS"),
        "CaptureHTTPResponseHeaders": _captures(env, "ROUTER_CAPTURE_HTTP_RESPONSE_HEADERS"),
        "CaptureHTTPCookie": _cookie(cookie[0]) if cookie else None,
        "HTTPHeaderNameCaseAdjustments": [{"From": each[0].lower(), "To": each[0]} for each in adjusted],
        "HTTPRequestHeaders": _headers(env, "ROUTER_HTTP_REQUEST_HEADERS"),
        "HTTPResponseHeaders": _headers(env, "ROUTER_HTTP_RESPONSE_HEADERS"),
    }


def _header(name: str, value: str, action: str) -> model.HTTPHeader:
    quoted = f"'{escape_single_quotes(value)}'" if action == "Set" else ""
    return {"Name": f"'{escape_single_quotes(name)}'", "Value": quoted, "Action": action}


def _cookie(entry: re.Match[str]) -> model.CaptureHTTPCookie:
    return {"Name": entry[1], "MaxLength": int(entry[3]), "MatchType": "exact" if entry[2] else "prefix"}


def _captures(env: Mapping[str, str], name: str) -> list[model.CaptureHTTPHeader]:
    entries = _entries(env, name, rf"({_TOKEN}):({_LENGTH})", "NAME:LENGTH, with commas between")
    return [{"Name": each[1], "MaxLength": int(each[2])} for each in entries]


def _headers(env: Mapping[str, str], name: str) -> list[model.HTTPHeader]:
    form = "NAME:VALUE:Set or NAME:Delete, URL-encoded, with commas between"
    entries = _entries(env, name, r"([^:]+):(?:([^:]+):Set|Delete)", form)
    return [
        _header(unquote_plus(each[1]), unquote_plus(each[2] or ""), "Set" if each[2] else "Delete")
        for each in entries
    ]


def _entries(env: Mapping[str, str], name: str, pattern: str, form: str) -> list[re.Match[str]]:
    if not env.get(name):
        return []
    found = [re.fullmatch(pattern, each.strip()) for each in env[name].split(",")]
    if not all(found):
        raise Fault(f"the setting {name} must be {form}")
    return [each for each in found if each]
