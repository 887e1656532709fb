"""This module is the handle on a lab that is up. The handle holds no state, so any process can make one."""

import os
import sysconfig
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.faults.dispatch import Faults
from underway.lab.impl.images import Images
from underway.lab.impl.layout import Cluster
from underway.lab.impl.machine import Machine
from underway.lab.impl.network import Namespace, entered
from underway.lab.impl.oci import Image, write_archive
from underway.lab.impl.pods import find_pod
from underway.lab.impl.upgrades.depot import RunningDepot
from underway.lab.interface import FaultKind

# A proxy cannot be reached from inside, and the others would lead Helm away from the lab.
_DROPPED_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "HELM_KUBE")


@dataclass(frozen=True)
class RunningLab:
    folder: Path
    layout: tuple[Cluster, ...]
    images: Images
    faults: Faults
    _depot: RunningDepot | None

    @property
    def upgradable(self) -> bool:
        return self._depot is not None

    @property
    def depot(self) -> RunningDepot:
        if self._depot is None:
            raise LabError("This lab has no depot. `underway lab up --upgradable` starts one that has.")
        return self._depot

    @property
    def clusters(self) -> dict[str, list[str]]:
        return {cluster.name: [node.name for node in cluster.nodes] for cluster in self.layout}

    def command(self, argv: Sequence[str], cluster: str | None = None) -> list[str]:
        return [*Namespace.of(self._cluster(cluster)).entering(), *argv]

    def environment(self, cluster: str | None = None) -> dict[str, str]:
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
        return self._cluster(cluster).kubeconfig

    def entered(self, cluster: str | None = None) -> AbstractContextManager[None]:
        return Namespace.of(self._cluster(cluster)).entered()

    def entered_node(self, name: str) -> AbstractContextManager[None]:
        nodes = {node.name: node for cluster in self.layout for node in cluster.nodes}
        if name not in nodes:
            raise LabError(f"The lab has no node {name!r}. It has {', '.join(nodes)}.")
        return Namespace.of(nodes[name]).entered()

    def entered_pod(
        self, namespace: str, pod: str, cluster: str | None = None
    ) -> AbstractContextManager[None]:
        home = self._cluster(cluster)
        found = find_pod((Machine(home, node) for node in home.nodes), namespace, pod)
        if found is None:
            raise LabError(f"No node of {home.name} runs a pod {pod!r} in the namespace {namespace!r}.")
        return entered(found.network)

    def fault(
        self, kind: FaultKind, name: str, namespace: str | None = None, cluster: str | None = None
    ) -> None:
        self.faults.apply(kind, name, namespace, self.layout if cluster is None else [self._cluster(cluster)])

    def load_operator_image(self, source: Path, tag: str) -> str:
        image = self.images.operator(source, tag)
        self._on_every_node(lambda machine: machine.update_image(image))
        return image.name

    def load_files_image(self, folder: Path, name: str, *, on_operator: bool = False) -> None:
        with self.images.of_files(folder, name, on_operator) as image:
            self._on_every_node(lambda machine: machine.update_image(image))

    def load_image_archive(self, archive: Path) -> None:
        self._on_every_node(lambda machine: machine.import_images(archive))

    def load_helm_image(self) -> str:
        image = self.images.helm()
        self._on_every_node(lambda machine: machine.update_image(image))
        return image.name

    def preload(self, images: Sequence[Image]) -> None:
        archive = self.folder / "images.tar"
        write_archive(images, archive)
        self.load_image_archive(archive)
        archive.unlink()

    def _on_every_node(self, action: Callable[[Machine], None]) -> None:
        machines = [Machine(cluster, node) for cluster in self.layout for node in cluster.nodes]
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, machines))

    def _cluster(self, name: str | None) -> Cluster:
        for cluster in self.layout:
            if name in (None, cluster.name):
                return cluster
        raise LabError(f"The lab has no cluster {name!r}. It has {', '.join(self.clusters)}.")
