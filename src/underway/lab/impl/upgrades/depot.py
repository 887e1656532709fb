"""The depot is an OCI registry and a chart repository, in a network namespace linked to every gateway."""

import json
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.cgroups import Cgroup
from underway.lab.impl.credentials import write_server_credentials
from underway.lab.impl.daemon import Daemon
from underway.lab.impl.images import TAG, Images
from underway.lab.impl.layout import CHARTS_PORT, DEPOT_ADDRESS, REGISTRY, REGISTRY_PORT, Cluster
from underway.lab.impl.network import Namespace
from underway.lab.impl.oci import Image
from underway.lab.impl.shell import Argv, run, wait_until
from underway.lab.impl.upgrades.images import OS_TAGS
from underway.lab.impl.upgrades.node_files import OS_REPOSITORY
from underway.lab.impl.upgrades.storage import store_image

_NAME = re.compile(rf"[a-z0-9]+([./_-][a-z0-9]+)*:{TAG.pattern}", re.ASCII)


@dataclass(frozen=True)
class Depot:
    """All pods, nodes and `lab exec` can reach the depot."""

    folder: Path
    cgroup: Cgroup
    images: Images

    registry = REGISTRY
    """This is the registry's host and port. The registry speaks TLS, and asks for no password."""
    charts_url = f"http://{DEPOT_ADDRESS}:{CHARTS_PORT}"
    """This is the URL of the chart repository, which speaks plain HTTP."""

    @property
    def ca(self) -> str:
        """This is the authority that signed the registry's certificate, in PEM."""
        return (self._pki / "ca.crt").read_text()

    def os_image(self, tag: str) -> str:
        """Return the reference of OS image `1`, `2`, `3`, `broken` or `unbootable`. Nodes start with `1`."""
        if tag not in OS_TAGS:
            raise LabError(f"The lab has no OS image {tag!r}. It has {', '.join(map(repr, OS_TAGS))}.")
        return f"{REGISTRY}/{OS_REPOSITORY}:{tag}"

    def publish_files(self, folder: Path, name: str) -> str:
        """Publish an image such as `prices:1`, with the folder's files at its root. Return its reference."""
        if not _NAME.fullmatch(name):
            raise LabError(f"{name!r} is not a repository with a tag, such as releases/core:1.0.0.")
        with self.images.of_files(folder, name, on_operator=False) as image:
            store_image(self._storage, image)
        return f"{REGISTRY}/{name}"

    def publish_chart(self, folder: Path, version: str) -> None:
        """Publish the chart in the folder under that version. Its appVersion stays as it is."""
        with self.images.cache.locked("charts", timeout=120):
            flags = f"--version={version}", f"--destination={self._charts}"
            helm = self.images.programs.path("helm")
            run([helm, "package", *flags, folder.absolute()], f"package the chart in {folder}")
            self._index_charts()

    def stock(self, images: Sequence[Image]) -> None:
        write_server_credentials(self._pki, DEPOT_ADDRESS)
        for image in images:
            store_image(self._storage, image)
        self._charts.mkdir()
        self._index_charts()

    def start(self, clusters: Sequence[Cluster]) -> None:
        programs = self.images.programs
        self._network.create()
        for cluster in clusters:
            self._link(cluster)
        settings = self.folder / "registry.json"
        settings.write_text(json.dumps(self._registry_settings()))
        busybox = programs.image_system().executable("busybox")
        self._serve(
            "charts", CHARTS_PORT, [busybox, "httpd", "-f", "-p", str(CHARTS_PORT), "-h", self._charts]
        )
        self._serve("registry", REGISTRY_PORT, [programs.registry(), "serve", settings])

    @property
    def _pki(self) -> Path:
        return self.folder / "pki"

    @property
    def _charts(self) -> Path:
        return self.folder / "charts"

    @property
    def _storage(self) -> Path:
        return self.folder / "images"

    @property
    def _network(self) -> Namespace:
        return Namespace(Daemon("network", self.folder, self.cgroup.child("network")))

    def _index_charts(self) -> None:
        helm = self.images.programs.path("helm")
        run([helm, "repo", "index", f"--url={self.charts_url}", self._charts], "index the charts")

    def _link(self, cluster: Cluster) -> None:
        ip, purpose = self.images.programs.path("ip"), f"link {cluster.name} to the depot"
        Namespace.of(cluster).run_ip(
            ip,
            purpose,
            f"link add depot type veth peer name {cluster.name} netns {self._network.holder.require()}",
            f"address add {cluster.gateway} peer {DEPOT_ADDRESS} dev depot",
            "link set depot up",
        )
        behind_gateway = (each for node in cluster.nodes for each in (node.address, node.pod_range))
        self._network.run_ip(
            ip,
            purpose,
            "link set lo up",
            f"address add {DEPOT_ADDRESS} peer {cluster.gateway} dev {cluster.name}",
            f"link set {cluster.name} up",
            *(f"route add {each} via {cluster.gateway}" for each in behind_gateway),
        )

    def _registry_settings(self) -> dict[str, object]:
        tls = {"certificate": str(self._pki / "server.crt"), "key": str(self._pki / "server.key")}
        return {
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": str(self._storage)}},
            # Over HTTP/2 a layer takes much more CPU time.
            "http": {"addr": REGISTRY, "tls": tls, "http2": {"disabled": True}},
        }

    def _serve(self, name: str, port: int, argv: Argv) -> None:
        daemon = Daemon(name, self.folder, self.cgroup.child("servers"))
        daemon.start([*self._network.entering(), *argv])
        with self._network.entered():
            wait_until(partial(_listens, daemon, port), f"the depot's {name}")


def _listens(daemon: Daemon, port: int) -> bool:
    daemon.require()
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((DEPOT_ADDRESS, port)) == 0
