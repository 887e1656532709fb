"""This module derives the names, addresses and folders of everything in a lab from its size alone."""

from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cgroups import Cgroup

MOST_CLUSTERS = 9
MOST_NODES = 9
SERVICE_RANGE = "10.96.0.0/16"
EXPOSED_RANGE = "10.78.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
API_PORT = 6443
DNS_DOMAIN = "cluster.local"
VOLUMES_ON_NODE = "var/lib/volumes"
DEPOT_ADDRESS = "10.80.0.1"
REGISTRY_PORT = 5000
REGISTRY = f"{DEPOT_ADDRESS}:{REGISTRY_PORT}"
CHARTS_PORT = 8080


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    pod_range: str
    folder: Path
    cgroup: Cgroup


@dataclass(frozen=True)
class Cluster:
    name: str
    number: int
    gateway: str
    """The bridge, the API server and DNS have this address."""
    folder: Path
    cgroup: Cgroup
    nodes: tuple[Node, ...]
    upgradable: bool

    @property
    def api_name(self) -> str:
        """A fault addresses the cluster's control plane by this name."""
        return f"{self.name}-api"

    @property
    def exposed_prefix(self) -> str:
        """The addresses of the cluster's load balancers begin with this prefix."""
        return f"10.78.{self.number}"

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def pki(self) -> Path:
        return self.folder / "pki"


def lay_out(
    folder: Path, cgroup: Cgroup, clusters: int, nodes: int, *, upgradable: bool
) -> tuple[Cluster, ...]:
    """Lay out the clusters. No node or pod address repeats between them, so that they can be linked."""
    if not 1 <= clusters <= MOST_CLUSTERS:
        raise LabError(f"A lab has 1 to {MOST_CLUSTERS} clusters, not {clusters}.")
    if not 1 <= nodes <= MOST_NODES:
        raise LabError(f"A cluster has 1 to {MOST_NODES} nodes, not {nodes}.")

    def node(c: int, n: int) -> Node:
        name = f"c{c}-n{n}"
        address, pod_range = f"10.77.{c}.{10 + n}", f"10.{200 + c}.{n}.0/24"
        return Node(name, address, pod_range, folder / f"c{c}" / name, cgroup.child(name))

    def cluster(c: int) -> Cluster:
        members = tuple(node(c, n) for n in range(1, nodes + 1))
        gateway = cgroup.child(f"c{c}-gateway")
        return Cluster(f"c{c}", c, f"10.77.{c}.1", folder / f"c{c}", gateway, members, upgradable)

    return tuple(cluster(c) for c in range(1, clusters + 1))
