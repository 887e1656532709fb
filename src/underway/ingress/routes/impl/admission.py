"""This module decides all that can be decided of a Route without looking at other Routes."""

import re
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from underway.api import Route, RouteSpec
from underway.api.route import DEFAULT_WEIGHT, MAX_ALTERNATES, MAX_WEIGHT, HeaderActions, RouteTls
from underway.core.kube import Secret, full_name
from underway.ingress.routes.impl.annotations import REWRITE_TARGET, checked_annotations
from underway.ingress.routes.impl.claims import Claim
from underway.ingress.routes.impl.headers import checked_headers
from underway.ingress.routes.impl.names import is_host, is_label, is_object_name, parent_of
from underway.ingress.routes.impl.policy import Policy
from underway.ingress.routes.impl.rejection import Rejected, Rejection, quoted
from underway.ingress.routes.impl.tls import Material, Materials, check_tls, material_rejection
from underway.ingress.routes.model import ALLOWLISTS, NO_SERVICE, AdmittedRoute, InsecurePolicy, Termination

MAX_PATH = 1024
MAX_NAMES = 240
"""This limits the length of namespace and name together, since they make the name of a file."""

_PATH = re.compile(r"/[-\w.~!$&()*+,=:@%/]*", re.ASCII)
_NO_TLS = RouteTls()


class Candidate(Struct, frozen=True, kw_only=True, gc=False):
    host: str
    outcome: AdmittedRoute | Rejection
    """This is what becomes of the route if its claim holds."""
    claim: Claim | None = None
    """A faulty route has a claim too, so that a slip does not hand its host to another namespace."""
    material: Material | None = None
    """The material is held here so that it is not parsed again."""
    barrier: AdmittedRoute | None = None
    """A faulty route with an allowlist gets this route to nowhere, so no wider route gets its requests."""


def examine(route: Route, secret: Secret | str | None, policy: Policy, materials: Materials) -> Candidate:
    host = policy.host_of(route)
    try:
        policy.check_host(route, host)
        _check_names(route)
    except Rejected as error:
        return Candidate(host=host if is_host(host) else "", outcome=error.rejection)
    material = None
    outcome: AdmittedRoute | Rejection
    try:
        outcome = _admitted(route, host)
        if tls := route.spec.tls:
            material = materials.of(tls, secret)
            outcome = material_rejection(tls, material) if material.problem else _with(outcome, material)
    except Rejected as error:
        outcome = error.rejection
    barrier = _barrier(route, host) if isinstance(outcome, Rejection) else None
    return Candidate(
        host=host, outcome=outcome, claim=_claim(route, host), material=material, barrier=barrier
    )


def _claim(route: Route, host: str) -> Claim:
    about, spec = route.metadata, route.spec
    return Claim(
        # A Route that has no time yet would be created now.
        created=about.creation_timestamp or "9999",
        uid=about.uid,
        namespace=about.namespace,
        name=about.name,
        host=f"*.{parent_of(host)}" if spec.wildcard_policy == "Subdomain" else host,
        path=spec.path if spec.path.strip("/") else "",
        termination=(spec.tls.termination or "edge") if spec.tls else "",
    )


def _admitted(route: Route, host: str) -> AdmittedRoute:
    spec, namespace = route.spec, route.metadata.namespace
    tls = spec.tls or _NO_TLS
    if spec.tls:
        check_tls(tls)
    if problem := _path_problem(spec):
        raise Rejected("InvalidPath", f"spec.path: {problem}")
    annotations = checked_annotations(route.metadata.annotations, spec)
    if REWRITE_TARGET in annotations and re.search(r"[$()*+]", spec.path):
        # OpenShift's template, and so those made from it, use the path as a regular expression there.
        raise Rejected("InvalidPath", "spec.path: with a rewrite-target, it cannot have any of $ ( ) * +")
    actions = spec.http_headers.actions if spec.http_headers else HeaderActions()
    if tls.termination == "passthrough" and (actions.request or actions.response):
        raise Rejected("InvalidHeader", "with passthrough the router sees no headers")
    return AdmittedRoute(
        namespace=namespace,
        name=route.name,
        host=host,
        weights=_weights(spec, namespace),
        path=spec.path,
        wildcard=spec.wildcard_policy == "Subdomain",
        target_port=_target_port(spec),
        termination=cast(Termination, tls.termination),
        insecure_policy=cast(InsecurePolicy, tls.insecure_policy),
        annotations=annotations,
        request_headers=checked_headers(actions.request, "request"),
        response_headers=checked_headers(actions.response, "response"),
    )


def _with(route: AdmittedRoute, material: Material) -> AdmittedRoute:
    return replace(
        route,
        certificate=material.certificate,
        private_key=material.private_key,
        ca_certificate=material.ca_certificate,
        destination_ca=material.destination_ca,
    )


def _barrier(route: Route, host: str) -> AdmittedRoute | None:
    spec, namespace = route.spec, route.metadata.namespace
    if route.metadata.annotations.keys().isdisjoint(ALLOWLISTS):
        return None
    barrier = AdmittedRoute(
        namespace=namespace,
        name=route.name,
        host=host,
        weights={full_name(namespace, NO_SERVICE): DEFAULT_WEIGHT},
        path=_valid_prefix(spec.path),
        wildcard=spec.wildcard_policy == "Subdomain",
    )
    if spec.tls is None:
        return barrier
    if spec.tls.termination == "passthrough":
        return replace(barrier, termination="passthrough", path="")
    return replace(barrier, termination="edge", insecure_policy="Allow")


def _valid_prefix(path: str) -> str:
    """Return the path that was most likely meant, even if blanks come first or the first slash is missing."""
    found = _PATH.match("/" + path.lstrip().removeprefix("/"))
    return found[0][:MAX_PATH] if found and path else ""


def _check_names(route: Route) -> None:
    namespace = route.metadata.namespace
    if not is_label(namespace) or not is_object_name(route.name):
        raise Rejected("InvalidName", "its name and namespace must be lower-case DNS names")
    if len(namespace) + len(route.name) > MAX_NAMES:
        raise Rejected("InvalidName", f"its name and namespace have more than {MAX_NAMES} characters")


def _path_problem(spec: RouteSpec) -> str | None:
    if not spec.path:
        return None
    if spec.tls and spec.tls.termination == "passthrough":
        return "with passthrough the router sees no path"
    if len(spec.path) > MAX_PATH:
        return f"it is longer than {MAX_PATH} characters"
    if not _PATH.fullmatch(spec.path):
        return f"{quoted(spec.path)} must start with /, and have only letters, digits and -._~!$&()*+,=:@%/"
    return None


def _weights(spec: RouteSpec, namespace: str) -> dict[str, int]:
    if len(spec.alternate_backends) > MAX_ALTERNATES:
        raise Rejected("InvalidBackend", f"there are more than {MAX_ALTERNATES} alternateBackends")
    weights = {}
    for backend in (spec.to, *spec.alternate_backends):
        weight = DEFAULT_WEIGHT if backend.weight is None else backend.weight
        if backend.kind not in ("Service", ""):
            raise Rejected("InvalidBackend", f"a backend's kind is {quoted(backend.kind)}, not Service")
        if not is_label(backend.name):
            raise Rejected("InvalidBackend", f"{quoted(backend.name)} cannot be the name of a Service")
        if not 0 <= weight <= MAX_WEIGHT:
            raise Rejected("InvalidBackend", f"the weight of {backend.name} is not from 0 to {MAX_WEIGHT}")
        weights[full_name(namespace, backend.name)] = weight
    return weights


def _target_port(spec: RouteSpec) -> str:
    if spec.port is None:
        return ""
    port = str(spec.port.target_port)
    if not is_label(port) or (port.isdigit() and not 0 < int(port) < 2**16):
        raise Rejected("InvalidBackend", f"spec.port.targetPort: {quoted(port)} is no port's name or number")
    return port
