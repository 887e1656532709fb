"""Objects as the API server would give them."""

import msgspec

from underway.api import Route
from underway.core.kube import EndpointSlice, Secret
from underway.ingress.routes import admit_all
from underway.ingress.routes.objects import Objects

HAPROXY = "haproxy.router.openshift.io/"
ROUTER = "router.openshift.io/"
WILDCARDS = {"ROUTER_ALLOW_WILDCARD_ROUTES": "true"}


def route(name="web", namespace="shop", *, born=0, annotations=None, labels=None, **spec):
    metadata = {
        "name": name,
        "namespace": namespace,
        "creationTimestamp": f"2026-01-01T00:{born // 60:02}:{born % 60:02}Z",
        "annotations": annotations or {},
        "labels": labels or {},
    }
    spec = {"host": "www.example.com", "to": {"name": "web"}} | spec
    return msgspec.convert({"metadata": metadata, "spec": spec}, Route)


def endpoint_slice(service, pods, namespace="shop", *, name=None, ports=None):
    """`pods` is their number, or the endpoints themselves."""
    if isinstance(pods, int):
        pods = [{"addresses": [f"10.0.0.{number + 1}"]} for number in range(pods)]
    labels = {"kubernetes.io/service-name": service}
    metadata = {"name": name or service, "namespace": namespace, "labels": labels}
    ports = ports or [{"name": "http", "port": 8080}]
    return msgspec.convert({"metadata": metadata, "endpoints": pods, "ports": ports}, EndpointSlice)


def secret(certificate, key, namespace="shop", type_="kubernetes.io/tls"):
    data = {"tls.crt": certificate.encode(), "tls.key": key.encode()}
    manifest = {"metadata": {"name": "tls", "namespace": namespace}, "type": type_, "data": data}
    return msgspec.convert(manifest, Secret)


def name_of(made):
    return f"{made.metadata.namespace}/{made.name}"


def judged(one, env=None, **others):
    """What is served of a lone route, if anything, and its verdict."""
    routing, (verdict,) = admit_all(Objects(routes=(one,), **others), env or {})
    return next(iter(routing.routes.values()), None), verdict


def header(name, value=None):
    action = {"type": "Delete"} if value is None else {"type": "Set", "set": {"value": value}}
    return {"name": name, "action": action}
