"""This module holds what the commands and the tests can do with a lab."""

import os
import sysconfig
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.faults.dispatch import FaultKind, apply_fault
from underway.lab.impl.images import Images
from underway.lab.impl.layout import Cluster
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import Namespace, entered
from underway.lab.impl.oci import Image, write_archive
from underway.lab.impl.pods import find_pod
from underway.lab.impl.upgrades.depot import Depot

# A proxy cannot be reached from inside, and the others would lead Helm away from the lab.
_DROPPED_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "HELM_KUBE")


@dataclass(frozen=True)
class Lab:
    """A `Lab` is the handle on a running lab. It holds no state, so any process can make one.

    Wherever `cluster` is None, the first cluster is meant.
    """

    folder: Path
    layout: tuple[Cluster, ...]
    images: Images
    _depot: Depot | None

    @property
    def upgradable(self) -> bool:
        """An upgradable lab's nodes start at earlier versions, can reboot, and pull from a depot."""
        return self._depot is not None

    @property
    def depot(self) -> Depot:
        """Only an upgradable lab has a depot."""
        if self._depot is None:
            raise LabError("This lab has no depot. `underway lab up --upgradable` starts one that has.")
        return self._depot

    @property
    def clusters(self) -> dict[str, list[str]]:
        """This maps each cluster's name to the names of its nodes."""
        return {cluster.name: [node.name for node in cluster.nodes] for cluster in self.layout}

    def command(self, argv: Sequence[str], cluster: str | None = None) -> list[str]:
        """Return the argv that runs the given command in the cluster's network namespace."""
        return [*Namespace.of(self._cluster(cluster)).entering(), *argv]

    def environment(self, cluster: str | None = None) -> dict[str, str]:
        """Return this process's environment, with KUBECONFIG set, and kubectl and helm on PATH."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(_DROPPED_VARIABLES)
        }
        # Last comes the folder of `underway` itself, whose environment need not be active.
        path = str(self.folder / "bin"), os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")
        return kept | {
            "KUBECONFIG": str(self.kubeconfig(cluster)),
            "KUBECACHEDIR": str(self._cluster(cluster).folder / "kubectl-cache"),
            "PATH": os.pathsep.join(path),
            "HELM_CACHE_HOME": str(self.folder / "helm/cache"),
            "HELM_CONFIG_HOME": str(self.folder / "helm/config"),
            "HELM_DATA_HOME": str(self.folder / "helm/data"),
        }

    def kubeconfig(self, cluster: str | None = None) -> Path:
        """Return an administrator's kubeconfig. Its server can be reached only from inside the lab."""
        return self._cluster(cluster).kubeconfig

    def entered(self, cluster: str | None = None) -> AbstractContextManager[None]:
        """Move the calling thread into the cluster's network namespace, and back afterwards.

        Threads and processes started meanwhile stay in that namespace.
        """
        return Namespace.of(self._cluster(cluster)).entered()

    def entered_node(self, name: str) -> AbstractContextManager[None]:
        """Enter a node's network namespace, as `entered` does for a cluster's."""
        nodes = {node.name: node for cluster in self.layout for node in cluster.nodes}
        if name not in nodes:
            raise LabError(f"The lab has no node {name!r}. It has {', '.join(nodes)}.")
        return Namespace.of(nodes[name]).entered()

    def entered_pod(
        self, namespace: str, pod: str, cluster: str | None = None
    ) -> AbstractContextManager[None]:
        """Enter a running pod's network namespace, as `entered` does. Kubernetes is not asked."""
        home = self._cluster(cluster)
        found = find_pod((Machine(home, node) for node in home.nodes), namespace, pod)
        if found is None:
            raise LabError(f"No node of {home.name} runs a pod {pod!r} in the namespace {namespace!r}.")
        return entered(found.network)

    def fault(
        self, kind: FaultKind, name: str, namespace: str | None = None, cluster: str | None = None
    ) -> None:
        """Give an engine, a node or a cluster a fault, or heal all of its faults.

        Here None means any namespace and any cluster, and a name that fits two engines is an error.
        """
        clusters = self.layout if cluster is None else [self._cluster(cluster)]
        apply_fault(self.images.programs, kind, name, namespace, clusters)

    def load_operator_image(self, source: Path, tag: str) -> str:
        """Build the operator's image from the package folder `source`, and return its name.

        Every node gets the image, in place of any with that tag. Running pods are left alone.
        """
        return self._load(self.images.operator(source, tag))

    def load_files_image(self, folder: Path, name: str, *, on_operator: bool = False) -> None:
        """Give every node the image `name`, such as `prices:1`, with the folder's files at its root.

        The image has nothing else or, with `on_operator`, lies on top of the operator's image and so has
        Python.
        """
        with self.images.of_files(folder, name, on_operator) as image:
            self._load(image)

    def load_image_archive(self, archive: Path) -> None:
        """Give every node the images in a file, as `docker save` writes it."""
        self._on_every_node(lambda machine: machine.import_images(archive))

    def load_helm_image(self) -> str:
        """Give every node `alpine/helm:3.19.0`, and return that name.

        The first use fetches Helm, which cannot be done from inside the lab's network.
        """
        return self._load(self.images.helm())

    def preload(self, images: Sequence[Image]) -> None:
        """Give the nodes their first images, while the lab starts."""
        archive = self.folder / "images.tar"
        write_archive(images, archive)
        self.load_image_archive(archive)
        archive.unlink()

    def _load(self, image: Image) -> str:
        self._on_every_node(lambda machine: machine.update_image(image))
        return image.name

    def _on_every_node(self, action: Callable[[Machine], None]) -> None:
        machines = [Machine(cluster, node) for cluster in self.layout for node in cluster.nodes]
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, machines))

    def _cluster(self, name: str | None) -> Cluster:
        for cluster in self.layout:
            if name in (None, cluster.name):
                return cluster
        raise LabError(f"The lab has no cluster {name!r}. It has {', '.join(self.clusters)}.")
