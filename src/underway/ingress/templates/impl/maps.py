"""This module makes the lines of the map files that `generateHAProxyMap` knows."""

import posixpath
from collections.abc import Iterator

from underway.ingress.templates.impl import text_helpers as text
from underway.ingress.templates.impl.model import ServiceAliasConfig, TemplateData
from underway.ingress.templates.impl.paths import certificate_path

ENDS_TLS = ("edge", "reencrypt")


def map_lines(name: str, data: TemplateData) -> list[str]:
    """Return the map's lines. The first match wins, so longer paths come first and wildcards last."""
    if name == "cert_config.map":
        return sorted(_certificate_lines(data), reverse=True)
    lines = [line for key, route in data["State"].items() if (line := _line(name, key, route))]
    return sorted(lines, key=lambda line: (not line.startswith(f"^{text.ANY_LABEL}"), line), reverse=True)


def _line(name: str, key: str, route: ServiceAliasConfig) -> str | None:
    termination, policy = route["TLSTermination"], route["InsecureEdgeTerminationPolicy"]
    host, path, wildcard = route["Host"], route["Path"], route["IsWildcard"]
    backend = f"{text.backend_name_prefix(termination)}:{key}"
    match name:
        case "os_wildcard_domain.map" if wildcard:
            path, value = "", "1"
        case "os_http_be.map" if not termination or (termination in ENDS_TLS and policy == "Allow"):
            value = backend
        case "os_edge_reencrypt_be.map" if termination in ENDS_TLS:
            value = backend
        case "os_route_http_redirect.map":
            value = "1" if policy == "Redirect" else "0"
        case "os_tcp_be.map" if not path and termination in ("passthrough", "reencrypt"):
            value = backend
        case "os_sni_passthrough.map" if not path and termination == "passthrough":
            return f"^{text.host_regexp(host, wildcard)}$ 1"
        case _:
            return None
    return f"{text.route_regexp(host, path, wildcard)} {value}"


def _certificate_lines(data: TemplateData) -> Iterator[str]:
    for key, route in data["State"].items():
        contents = route["Certificates"][route["Host"]]["Contents"]
        if contents and route["TLSTermination"] in ENDS_TLS:
            # A browser would send one HTTP/2 connection the requests of every host of a shared certificate.
            alpn = (
                ""
                if data["DisableHTTP2"] or data["CertificateIndex"][contents] > 1
                else " [alpn h2,http/1.1]"
            )
            file = posixpath.join(data["WorkingDir"], certificate_path(key))
            yield f"{file}{alpn} {text.certificate_host_name(route['Host'], route['IsWildcard'])}"
