"""These types hold what the router serves. Their text has passed admission, so is fit for a configuration."""

from collections.abc import Mapping
from typing import Literal, Self

from msgspec import Struct, structs

Termination = Literal["", "edge", "reencrypt", "passthrough"]
InsecurePolicy = Literal["", "None", "Allow", "Redirect"]

ALLOWLISTS = ("haproxy.router.openshift.io/ip_allowlist", "haproxy.router.openshift.io/ip_whitelist")
NO_SERVICE = "closed.invalid"
"""A rejected route with an allowlist leads to this name, which no Service can have."""


class Endpoint(Struct, frozen=True, gc=False):
    id: str
    """The ID is `pod:<pod>:<service>:<port name>:<ip>:<port>`. Without a pod, it starts `ept:<service>`."""
    ip: str
    """An IPv6 address is in brackets."""
    port: int
    target_name: str
    port_name: str = ""
    app_protocol: str = ""


class Header(Struct, frozen=True, gc=False):
    name: str
    action: Literal["Set", "Delete"]
    value: str = ""
    """The value is not quoted. It is in HAProxy's log format, with only the allowed `%[…]` expressions."""


class AdmittedRoute(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    host: str
    weights: Mapping[str, int]
    """This maps each service key, `namespace/name`, to the Route's weight for it. The primary is first."""
    path: str = ""
    wildcard: bool = False
    target_port: str = ""
    termination: Termination = ""
    insecure_policy: InsecurePolicy = ""
    certificate: str = ""
    """This field and the next three hold PEM that was encoded anew."""
    private_key: str = ""
    ca_certificate: str = ""
    destination_ca: str = ""
    annotations: Mapping[str, str] = {}
    """The annotations that we know have valid values. Any other is one line of printable text."""
    request_headers: tuple[Header, ...] = ()
    response_headers: tuple[Header, ...] = ()

    def __repr__(self) -> str:
        return f"AdmittedRoute({self.key})"

    @property
    def key(self) -> str:
        return f"{self.namespace}:{self.name}"

    @property
    def allowlist(self) -> str:
        return next(filter(None, map(self.annotations.get, ALLOWLISTS)), "")


class Routing(Struct, frozen=True):
    """A Routing holds all that is served."""

    routes: Mapping[str, AdmittedRoute] = {}
    endpoints: Mapping[str, tuple[Endpoint, ...]] = {}
    """This maps the key of every service that a route names to its endpoints on all ports."""


class Change(Struct, frozen=True):
    """A Change is the difference between two routings. None means that the route or service is gone."""

    routes: Mapping[str, AdmittedRoute | None] = {}
    endpoints: Mapping[str, tuple[Endpoint, ...] | None] = {}


class Verdict(Struct, frozen=True, kw_only=True, gc=False):
    """A Verdict is the router's decision on one Route. All text in it is safe to print."""

    namespace: str
    name: str
    host: str
    """The host is empty if the Route has no valid one."""
    wildcard_policy: Literal["None", "Subdomain"]
    admitted: bool
    reason: str = ""
    message: str = ""
    ignored_annotations: tuple[str, ...] = ()
    split: Mapping[str, float] = {}
    """This maps each service's name to the share of new connections that it really gets, from 0 to 1."""

    @property
    def key(self) -> str:
        """Return the key that the route has in a `Routing`."""
        return f"{self.namespace}:{self.name}"

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"

    def refused(self, why: str) -> Self:
        """Return the verdict for an admitted route that HAProxy cannot take."""
        return structs.replace(self, admitted=False, reason="ConfigurationRefused", message=why, split={})


def is_true(text: str) -> bool:
    """Read a setting or an annotation as OpenShift's router does, by Go's rules for a boolean."""
    return text in ("1", "t", "T", "true", "True", "TRUE")
