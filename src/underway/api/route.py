"""This module defines OpenShift's Route.

The limits here go into the CRD alone. Reading enforces none of them, so that a Route which got past another
CRD is rejected with a reason instead of being left out of the cache.
"""

import sys
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from underway.api.meta import Kind, Object, Part, Timestamp
from underway.api.schema import keyed_by, rule, rules

DEFAULT_WEIGHT = 100
MAX_WEIGHT = 256
MAX_ALTERNATES = 3
MAX_HEADER_ACTIONS = 20
MAX_HEADER_NAME = 255
MAX_HEADER_VALUE = 16384
HEADER_NAME = r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"
LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"

_LABEL = "[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?"
_HOST = rf"^{_LABEL}(\.{_LABEL})*$"


def _about(description: str | None = None, **schema: Any) -> Meta:
    return Meta(description=description, extra_json_schema=schema)


def _share(part: Struct, *fields: str) -> None:
    """Intern these fields, so that thousands of cached Routes share one copy of each repeated word."""
    for name in fields:
        force_setattr(part, name, sys.intern(getattr(part, name)))


class RouteBackend(Part, frozen=True, kw_only=True, gc=False):
    """A Service beside the Route, and its part of the traffic."""

    kind: Annotated[str, _about("Always Service.", enum=["Service", ""])] = "Service"
    name: Annotated[str, _about("The Service.", minLength=1)] = ""
    weight: Annotated[
        int | None,
        _about("Its part, relative to the others'.", format="int32", minimum=0, maximum=MAX_WEIGHT),
    ] = DEFAULT_WEIGHT

    def __post_init__(self) -> None:
        _share(self, "kind", "name")


class RoutePort(Part, frozen=True, kw_only=True, gc=False):
    """Which of the endpoints' ports to use. Without it, all are."""

    target_port: Annotated[int | str, _about("The Service port's name, or the pods' port number.")] = ""


class LocalSecret(Part, frozen=True, kw_only=True, gc=False):
    """A Secret of type kubernetes.io/tls beside the Route, in place of certificate and key."""

    name: Annotated[str, _about("Its name.")] = ""


class RouteTls(Part, frozen=True, kw_only=True, gc=False):
    """Where TLS ends, and with which certificates. All of them are PEM."""

    termination: Annotated[
        str,
        _about(
            "At the router, at both router and pod, or at the pod.", enum=["edge", "reencrypt", "passthrough"]
        ),
    ] = ""
    certificate: Annotated[str, _about("What clients are shown, in place of the router's default.")] = ""
    key: Annotated[str, _about("The certificate's private key.")] = ""
    ca_certificate: Annotated[str, _about("The certificate's issuers.")] = ""
    destination_ca: Annotated[str, _about("For reencrypt: who issued the pods' certificates.")] = field(
        name="destinationCACertificate", default=""
    )
    external_certificate: Annotated[LocalSecret | None, _about(**{"x-kubernetes-map-type": "atomic"})] = None
    insecure_policy: Annotated[
        str, _about("What becomes of plain HTTP.", enum=["Allow", "None", "Redirect", ""])
    ] = field(name="insecureEdgeTerminationPolicy", default="")

    def __post_init__(self) -> None:
        _share(self, "termination", "insecure_policy")

    def __repr__(self) -> str:
        return f"RouteTls({self.termination})"


class HeaderValue(Part, frozen=True, kw_only=True, gc=False):
    """What to set it to."""

    value: Annotated[
        str, _about("Text in HAProxy's log format.", minLength=1, maxLength=MAX_HEADER_VALUE)
    ] = ""


class HeaderAction(Part, frozen=True, kw_only=True, gc=False):
    """What to do with it."""

    type: Annotated[str, _about("Which of the two.", enum=["Set", "Delete"])] = ""
    set: Annotated[HeaderValue | None, _about(required=["value"])] = None


_SET_RULE = rule("(self.type == 'Set') == has(self.set)", "Set needs set, and Delete takes none")


class RouteHeader(Part, frozen=True, kw_only=True, gc=False):
    """A change to one header."""

    name: Annotated[
        str, _about("The header.", minLength=1, maxLength=MAX_HEADER_NAME, pattern=HEADER_NAME)
    ] = ""
    action: Annotated[HeaderAction, _about(None, required=["type"], **rules(_SET_RULE))] = HeaderAction()


_Headers = Annotated[
    tuple[Annotated[RouteHeader, _about(required=["action", "name"])], ...],
    _about("Carried out in this order.", maxItems=MAX_HEADER_ACTIONS, **keyed_by("name")),
]


class HeaderActions(Part, frozen=True, kw_only=True, gc=False):
    """For each direction."""

    request: _Headers = ()
    response: _Headers = ()


class HttpHeaders(Part, frozen=True, kw_only=True, gc=False):
    """Headers to set or delete."""

    actions: HeaderActions = HeaderActions()


_Backend = Annotated[RouteBackend, _about(required=["kind", "name"])]
_TLS_RULES = rules(
    rule("!has(self.certificate) || !has(self.externalCertificate)", "give only one of the two certificates")
)


class RouteSpec(Part, frozen=True, kw_only=True, gc=False):
    """Which requests, and where they go."""

    host: Annotated[str, _about("The name that clients ask for.", maxLength=253, pattern=_HOST)] = ""
    subdomain: Annotated[
        str, _about("Without a host: what goes before the router's domain.", maxLength=253, pattern=_HOST)
    ] = ""
    path: Annotated[str, _about("Only this path, and those below it.", pattern="^/")] = ""
    to: _Backend = RouteBackend()
    alternate_backends: Annotated[
        tuple[_Backend, ...],
        _about("Further Services.", maxItems=MAX_ALTERNATES, **keyed_by("name", "kind")),
    ] = ()
    port: Annotated[RoutePort | None, _about(required=["targetPort"])] = None
    wildcard_policy: Annotated[
        str, _about("Subdomain lets the host's first label be anything.", enum=["None", "Subdomain", ""])
    ] = "None"
    http_headers: HttpHeaders | None = None
    tls: Annotated[RouteTls | None, _about(None, required=["termination"], **_TLS_RULES)] = None

    def __post_init__(self) -> None:
        _share(self, "wildcard_policy")


class RouteCondition(Part, frozen=True, kw_only=True, gc=False):
    """One aspect of what a router made of the Route."""

    type: Annotated[str, _about("The aspect, such as Admitted.")] = ""
    status: Annotated[str, _about("Whether it holds.")] = ""
    reason: Annotated[str, _about("Why, in one word.")] = ""
    message: Annotated[str, _about("Why, in a sentence.")] = ""
    last_transition_time: Annotated[Timestamp | None, _about("When the status last changed.")] = None

    def __post_init__(self) -> None:
        _share(self, "type", "status", "reason")


class RouteIngress(Part, frozen=True, kw_only=True, gc=False):
    """What one router made of the Route."""

    router_name: Annotated[str, _about("The router.")] = ""
    host: Annotated[str, _about("The host that it goes by there.")] = ""
    wildcard_policy: Annotated[str, _about("The policy that was applied.")] = ""
    router_canonical_hostname: Annotated[str, _about("What a CNAME for the host should point to.")] = ""
    conditions: Annotated[
        tuple[Annotated[RouteCondition, _about(required=["status", "type"])], ...],
        _about("By aspect.", **keyed_by("type")),
    ] = ()

    def __post_init__(self) -> None:
        _share(self, "router_name", "wildcard_policy", "router_canonical_hostname")


class RouteStatus(Part, frozen=True, kw_only=True, gc=False):
    """What the routers made of it."""

    ingress: Annotated[
        tuple[RouteIngress, ...], _about("One entry for each router.", **{"x-kubernetes-list-type": "atomic"})
    ] = ()


_SPEC_RULES = rules(
    rule(
        "!has(self.tls) || self.tls.termination != 'passthrough'"
        " || !(has(self.path) || has(self.httpHeaders))",
        "with passthrough the router sees neither path nor headers",
    )
)


class Route(Object, frozen=True, kw_only=True):
    """Sends the requests for a host and path to Services, by weight."""

    spec: Annotated[RouteSpec, _about(None, required=["to"], **_SPEC_RULES)] = RouteSpec()
    status: RouteStatus = RouteStatus()

    def __post_init__(self) -> None:
        # This annotation is a second copy of the whole Route, private key included.
        self.metadata.annotations.pop(LAST_APPLIED_ANNOTATION, None)
        _share(self.metadata, "namespace")


ROUTE = Kind("route.openshift.io/v1", "Route", "routes", Route)
