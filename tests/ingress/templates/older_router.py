"""What OpenShift's router of the older model made of a template. It shares only gotpl with the product."""

import hashlib
import re

import gotpl

from tests.ingress.templates.support import ENDPOINTS, backends


def older_files(source, routes, default_certificate=""):
    services = {}
    for route in routes:
        (key,) = route.weights
        services.setdefault(key, _service(key))["ServiceAliasConfigs"][f"shop_{route.name}"] = {
            "Host": route.host,
            "Path": route.path,
            "TLSTermination": route.termination,
            "PreferPort": route.target_port,
            "InsecureEdgeTerminationPolicy": route.insecure_policy,
            "RoutingKeyName": _md5(route.name),
        }
    data = {
        "State": services,
        "WorkingDir": "/var/lib/haproxy/router",
        "DefaultCertificate": default_certificate,
        "PeerEndpoints": [],
        "StatsUser": "",
        "StatsPassword": "",
        "StatsPort": -1,
    }
    functions = {"env": lambda _, default: default, "endpointsForAlias": _endpoints_for_alias}
    # The Go of that time ignored what followed the parentheses.
    template = gotpl.Template(source.replace(") gt 0", ")"), functions=functions, missing_key="error")
    names = re.findall(r'define "([^"]*)"', source)
    return {name.removeprefix("/var/lib/haproxy/"): template.render_template(name, data) for name in names}


def comparable_servers(config):
    """Without what differs by design: the weight, the form of a route's key, and that of an endpoint's ID."""
    config = re.sub(r" weight \d+", "", config)
    config = re.sub(r"pod:[\w-]+:[\w-]+:\w*:", "", config).replace("shop:", "shop_")
    return backends(re.sub(r"\b[0-9a-f]{32}\b", "HASH", config))


def _service(key):
    table = [
        {
            "ID": f"{each.ip}:{each.port}",
            "IP": each.ip,
            "Port": str(each.port),
            "TargetName": each.target_name,
            "PortName": each.port_name,
            "IdHash": _md5(f"{each.ip}:{each.port}{each.target_name}{each.port_name}"),
        }
        for each in ENDPOINTS[key]
    ]
    safe = key.replace("/", "-")
    return {"Name": key, "TemplateSafeName": safe, "EndpointTable": table, "ServiceAliasConfigs": {}}


def _endpoints_for_alias(route, service):
    port = route["PreferPort"]
    return [each for each in service["EndpointTable"] if not port or port in (each["PortName"], each["Port"])]


def _md5(text):
    return hashlib.md5(text.encode()).hexdigest()
