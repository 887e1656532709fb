"""This module defines the chart's values."""

from typing import Annotated, Literal

from msgspec import Meta, field

from underway.api import (
    CLUSTER_NAME,
    NamespaceName,
    Operators,
    Part,
    PullSecret,
    TopologySettings,
)

_Name = Annotated[str, Meta(pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$", max_length=253)]
_Key = Annotated[str, Meta(pattern=r"^[-._A-Za-z0-9]+$", max_length=253)]


class Image(Part, frozen=True, kw_only=True):
    """Underway's own image."""

    repository: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][-A-Za-z0-9._:/]*$")] = "underway"
    tag: Annotated[
        str, Meta(description="Empty for the chart's version.", pattern=r"^[-A-Za-z0-9._:@]*$")
    ] = ""
    pull_policy: Literal["IfNotPresent", "Always", "Never"] = "IfNotPresent"


class Hooks(Part, frozen=True, kw_only=True):
    """The Jobs that Helm runs before an install, an upgrade, a rollback and an uninstall."""

    deadline_seconds: Annotated[
        int,
        Meta(
            description="Keep it below Helm's --timeout, or a hook may act after Helm has given up.",
            ge=5,
            le=86_400,
        ),
    ] = 270


class Gateway(Part, frozen=True, kw_only=True):
    """The Service by which other clusters reach this one."""

    type: Annotated[
        Literal["ClusterIP", "LoadBalancer", "NodePort"] | None,
        Meta(description="The default is ClusterIP in the hub, and LoadBalancer in a member."),
    ] = None
    host: Annotated[
        str,
        Meta(
            description="Its name or address from outside. Empty for the load balancer's.",
            pattern=r"^[-A-Za-z0-9.:]*$",
        ),
    ] = ""
    annotations: dict[str, str] = {}


class Member(Part, frozen=True, kw_only=True):
    """Makes this a member, with an agent and routers only. `underway join` gives all but `bindings`."""

    name: Annotated[str, Meta(pattern=CLUSTER_NAME)] | None = None
    hub: (
        Annotated[str, Meta(description="The hub's gateway.", pattern=r"^[-A-Za-z0-9.:\[\]]+:[0-9]+$")] | None
    ) = None
    enrolment: Annotated[str, Meta(description="A new one restarts the pods.", pattern="^[0-9a-f]*$")] = ""
    bindings: Annotated[
        bool,
        Meta(description="Whether Bindings work in any namespace, while `bindings.namespaces` is empty."),
    ] = False


class Bindings(Part, frozen=True, kw_only=True):
    """Where the agent may take the rights that Bindings need, beside the values' `bindableFrom` lists."""

    namespaces: Annotated[
        tuple[NamespaceName, ...],
        Meta(description="For a member, and for Subdomains that the values do not have.", max_length=1000),
    ] = ()


class Router(Operators, frozen=True, kw_only=True):
    """The routers of this cluster."""

    replicas: Annotated[int, Meta(ge=1, le=100)] = 2
    drain_seconds: Annotated[
        int,
        Meta(description="How long one that is leaving waits for sessions that are not idle.", ge=5, le=3600),
    ] = 300
    tls_secret: Annotated[
        _Name, Meta(description="The Secret with tls.crt and tls.key, for sub-domains with clientTls.")
    ] = ""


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


class Routes(Operators, frozen=True, kw_only=True):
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


class Releases(Part, frozen=True, kw_only=True):
    """Upgrades of this cluster's nodes and charts. Either switch amounts to cluster-admin."""

    enabled: Annotated[bool, Meta(description="Gives the agent the rights that a Release needs.")] = False
    executors: Annotated[
        bool, Meta(description="Stand in for System Upgrade Controller and Helm Controller.")
    ] = False
    helm_image: Annotated[
        str,
        Meta(
            description="What the executors run Helm from. It needs sh and helm.",
            pattern=r"^[A-Za-z0-9][-A-Za-z0-9._:/@]*$",
            max_length=512,
        ),
    ] = "alpine/helm:3.19.0"


class Monitoring(Part, frozen=True, kw_only=True):
    """For the Prometheus Operator."""

    enabled: Annotated[bool, Meta(description="Adds a PodMonitor, and in the hub a PrometheusRule.")] = False
    labels: Annotated[dict[str, str], Meta(description="Those by which your Prometheus selects them.")] = {}


class Values(Part, frozen=True, kw_only=True):
    """The values of Underway's chart."""

    topology: TopologySettings = TopologySettings()
    gateway: Gateway = Gateway()
    member: Member | None = None
    image: Image = Image()
    image_pull_secrets: Annotated[tuple[PullSecret, ...], Meta(max_length=32)] = ()
    internal_tls: Annotated[
        bool, Meta(description="Whether Underway's parts use TLS with each other. Say false if a mesh does.")
    ] = True
    operators: Operators = Operators()
    bindings: Bindings = Bindings()
    hooks: Hooks = Hooks()
    router: Router = Router()
    routes: Routes = Routes()
    releases: Releases = Releases()
    monitoring: Monitoring = Monitoring()
