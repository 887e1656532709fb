"""What the router serves. All text in it has passed admission, and so is fit for a configuration."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Termination = Literal["", "edge", "reencrypt", "passthrough"]
InsecurePolicy = Literal["", "None", "Allow", "Redirect"]

ALLOWLISTS = ("haproxy.router.openshift.io/ip_allowlist", "haproxy.router.openshift.io/ip_whitelist")
NO_SERVICE = "closed.invalid"
"""Where a rejected route with an allowlist leads. No Service can have this name."""


class Endpoint(Struct, frozen=True, gc=False):
    id: str
    """`pod:<pod>:<service>:<port name>:<ip>:<port>`, or `ept:` and no pod."""
    ip: str
    """IPv6 is in brackets."""
    port: int
    target_name: str
    port_name: str = ""
    app_protocol: str = ""


class Header(Struct, frozen=True, gc=False):
    name: str
    action: Literal["Set", "Delete"]
    value: str = ""
    """Not quoted. It is in HAProxy's log format, with only the allowed `%[…]` expressions."""


class AdmittedRoute(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    host: str
    weights: Mapping[str, int]
    """By service key, `namespace/name`, as the Route gives them. The first is the primary service."""
    path: str = ""
    wildcard: bool = False
    target_port: str = ""
    termination: Termination = ""
    insecure_policy: InsecurePolicy = ""
    certificate: str = ""
    """PEM, encoded anew, as are the next three."""
    private_key: str = ""
    ca_certificate: str = ""
    destination_ca: str = ""
    annotations: Mapping[str, str] = {}
    """Those that we know have valid values. Any other is one line of printable text."""
    request_headers: tuple[Header, ...] = ()
    response_headers: tuple[Header, ...] = ()

    def __repr__(self) -> str:
        return f"AdmittedRoute({self.key})"

    @property
    def key(self) -> str:
        return f"{self.namespace}:{self.name}"


class Routing(Struct, frozen=True):
    """All that is served."""

    routes: Mapping[str, AdmittedRoute] = {}
    endpoints: Mapping[str, tuple[Endpoint, ...]] = {}
    """By service key, for every service that a route names, and for all of its ports."""


class Change(Struct, frozen=True):
    """The difference between two routings. None means that it is gone."""

    routes: Mapping[str, AdmittedRoute | None] = {}
    endpoints: Mapping[str, tuple[Endpoint, ...] | None] = {}


class Verdict(Struct, frozen=True, kw_only=True, gc=False):
    """What the router makes of one Route. All text in it is safe to print."""

    namespace: str
    name: str
    host: str
    """Empty if it has no valid one."""
    wildcard_policy: Literal["None", "Subdomain"]
    admitted: bool
    reason: str = ""
    message: str = ""
    ignored_annotations: tuple[str, ...] = ()
    split: Mapping[str, float] = {}
    """By service name: the share of new connections that it really gets, from 0 to 1."""

    @property
    def key(self) -> str:
        """That of its route in a `Routing`."""
        return f"{self.namespace}:{self.name}"

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"
