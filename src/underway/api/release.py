"""This module defines the Release: the whole environment after an upgrade, and each cluster's progress."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.cluster import CLUSTER_NAME
from underway.api.meta import API_VERSION, Kind, Object, Part, Status
from underway.api.names import MAX_CLUSTERS
from underway.api.schema import rule, rules
from underway.api.subdomain import Waiting

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
Progress = Literal["Pending", "InProgress", "Succeeded", "Skipped", "Failed"]

_TIME = "^([01][0-9]|2[0-3]):[0-5][0-9]$"
_Name = Annotated[str, Meta(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]
_Image = Annotated[str, Meta(pattern=r"^[^\s]+$", max_length=512)]


class Window(Part, frozen=True, kw_only=True):
    """When a node or a chart may be begun. One that is under way is finished."""

    days: Annotated[tuple[Day, ...], Meta(description="The days on which it opens; empty for all.")] = ()
    start_time: Annotated[str, Meta(description='When it opens, such as "22:00".', pattern=_TIME)]
    end_time: Annotated[
        str, Meta(description="When it closes; on the next day unless that is later.", pattern=_TIME)
    ]
    time_zone: Annotated[str, Meta(description="Such as Europe/Berlin.", max_length=64)] = "UTC"


class Upgrader(Part, frozen=True, kw_only=True):
    """The container that upgrades a node, where it is not the default."""

    image: Annotated[_Image | None, Meta(description="Without a tag, it gets the version.")] = None
    command: Annotated[tuple[str, ...], Meta(description="It is run again after a reboot.")] = ()


class KubernetesUpgrader(Upgrader, frozen=True, kw_only=True):
    """The container that upgrades a node's Kubernetes, where it is not the default."""

    distribution: Annotated[Literal["rke2", "k3s"], Meta(description="Whose upgrade image it is.")] = "rke2"


class ReleaseSpec(Part, frozen=True, kw_only=True):
    """Where the manifest is, and how the clusters are taken there."""

    version: Annotated[
        str,
        Meta(
            description="Also the manifest's tag, with - in place of +.",
            pattern=r"^v?[0-9]+(\.[0-9]+)*(-[-.0-9A-Za-z]+)?(\+[-.0-9A-Za-z]+)?$",
            max_length=63,
        ),
    ]
    registry: Annotated[_Image | None, Meta(description="The manifest's image, without a tag.")] = None
    config_map: Annotated[_Name | None, Meta(description="Holds the manifests, in place of a registry.")] = (
        None
    )
    pull_secret: Annotated[_Name | None, Meta(description="The pull Secret for the manifests.")] = None
    ca_config_map: Annotated[_Name | None, Meta(description="Holds the registry's CA, as ca.crt.")] = None
    disable_drain: Annotated[bool, Meta(description="Nodes are only cordoned. Actives still move.")] = False
    clusters: Annotated[
        tuple[Annotated[str, Meta(pattern=CLUSTER_NAME)], ...],
        Meta(
            description="The clusters to upgrade; empty for all. The hub is named hub.",
            max_length=MAX_CLUSTERS + 1,
            extra_json_schema={"x-kubernetes-list-type": "set"},
        ),
    ] = ()
    paused: Annotated[bool, Meta(description="What is under way is finished, and nothing is begun.")] = False
    window: Window | None = None
    os: Upgrader = Upgrader()
    kubernetes: KubernetesUpgrader = KubernetesUpgrader()

    @property
    def source(self) -> str:
        """The source tells one manifest from another before either has been read."""
        return f"{self.registry or f'configmap/{self.config_map}'}:{self.version}"


class NodeProgress(Part, frozen=True, kw_only=True):
    """One node."""

    name: Annotated[str, Meta(description="The node's name.")]
    os: Annotated[Progress, Meta(description="Of its operating system.")]
    kubernetes: Annotated[Progress, Meta(description="Of its Kubernetes.")]


class ChartProgress(Part, frozen=True, kw_only=True):
    """One chart in one cluster."""

    chart: Annotated[str, Meta(description="The Helm release.")]
    version: Annotated[str, Meta(description="The version that the manifest names.")]
    state: Annotated[Progress, Meta(description="Skipped where it is absent, or at that version.")]
    message: Annotated[str, Meta(description="Why.")] = ""


class ClusterProgress(Part, frozen=True, kw_only=True):
    """One cluster."""

    name: Annotated[str, Meta(description="The cluster's name.")]
    os: Annotated[Progress, Meta(description="Of the first phase.")]
    kubernetes: Annotated[Progress, Meta(description="Of the second, with the packaged components.")]
    packaged: Annotated[Progress, Meta(description="Of those components.")] = "Pending"
    nodes: Annotated[tuple[NodeProgress, ...], Meta(description="Its nodes, as last seen.")] = ()
    charts: Annotated[tuple[ChartProgress, ...], Meta(description="The third phase, in order.")] = ()
    foreign_plans: Annotated[tuple[str, ...], Meta(description="Plans there that are not Underway's.")] = ()


class Failure(Part, frozen=True, kw_only=True):
    """What has stopped the release."""

    cluster: Annotated[str, Meta(description="Where.")]
    subject: Annotated[str, Meta(description="The node or the chart.")]
    message: Annotated[str, Meta(description="What went wrong.")]
    log: Annotated[str, Meta(description="The end of its Job's log.")] = ""

    @property
    def sentence(self) -> str:
        return f"{self.subject} in {self.cluster}: {self.message}"


class Run(Part, frozen=True, kw_only=True):
    """The way to one version, from the moment that all checks have passed."""

    version: Annotated[str, Meta(description="The version.")]
    source: Annotated[str, Meta(description="Where its manifest was read.")]
    selection: Annotated[tuple[str, ...], Meta(description="The clusters that the spec named.")] = ()
    digest: Annotated[str, Meta(description="Of the manifest. Its copy is in a ConfigMap named after this.")]
    clusters: Annotated[tuple[ClusterProgress, ...], Meta(description="In the order of their upgrade.")]
    failure: Failure | None = None
    retried: Annotated[str, Meta(description="The last request to retry that was heeded.")] = ""
    attempt: Annotated[str, Meta(description="A chart that has failed is tried once for each.")] = ""
    outcome: Annotated[
        Literal["Applied", "Aborted"] | None, Meta(description="Absent until it has ended and cleaned up.")
    ] = None


class ReleaseStatus(Status, frozen=True, kw_only=True):
    """How far the release has got."""

    version: Annotated[str | None, Meta(description="The last version that was applied in full.")] = None
    run: Run | None = None
    waiting: Waiting | None = None


_ONE_SOURCE = rules(rule("has(self.registry) != has(self.configMap)", "give either registry or configMap"))


class Release(Object, frozen=True, kw_only=True):
    """The environment after an upgrade: node OS, Kubernetes and Helm charts."""

    spec: Annotated[ReleaseSpec, Meta(extra_json_schema=_ONE_SOURCE)]
    status: ReleaseStatus = ReleaseStatus()


RELEASE = Kind(API_VERSION, "Release", "releases", Release)
