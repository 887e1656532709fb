from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Protocol

FaultKind = Literal["kill", "freeze", "cut", "heal"]


class Depot(Protocol):
    """The depot is an OCI registry and a chart repository. All pods, nodes and `lab exec` can reach it."""

    @property
    def registry(self) -> str:
        """This is the registry's host and port. The registry speaks TLS, and asks for no password."""

    @property
    def ca(self) -> str:
        """This is the authority that signed the registry's certificate, in PEM."""

    @property
    def charts_url(self) -> str:
        """This is the URL of the chart repository, which speaks plain HTTP."""

    def os_image(self, tag: str) -> str:
        """Return the reference of OS image `1`, `2`, `3`, `broken` or `unbootable`. Nodes start with `1`."""

    def publish_files(self, folder: Path, name: str) -> str:
        """Publish an image such as `prices:1`, with the folder's files at its root. Return its reference."""

    def publish_chart(self, folder: Path, version: str) -> None:
        """Publish the chart in the folder under that version. Its appVersion stays as it is."""


class Lab(Protocol):
    """A `Lab` is a running lab. Wherever `cluster` is None, the first cluster is meant."""

    @property
    def clusters(self) -> dict[str, list[str]]:
        """This maps each cluster's name to the names of its nodes."""

    @property
    def upgradable(self) -> bool:
        """An upgradable lab's nodes start at earlier versions, can reboot, and pull from a depot."""

    @property
    def depot(self) -> Depot:
        """Only an upgradable lab has a depot."""

    def command(self, argv: Sequence[str], cluster: str | None = None) -> list[str]:
        """Return the argv that runs the given command in the cluster's network namespace."""

    def environment(self, cluster: str | None = None) -> dict[str, str]:
        """Return this process's environment, with KUBECONFIG set, and kubectl and helm on PATH."""

    def kubeconfig(self, cluster: str | None = None) -> Path:
        """Return an administrator's kubeconfig. Its server can be reached only from inside the lab."""

    def entered(self, cluster: str | None = None) -> AbstractContextManager[None]:
        """Move the calling thread into the cluster's network namespace, and back afterwards.

        Threads and processes started meanwhile stay in that namespace.
        """

    def entered_node(self, name: str) -> AbstractContextManager[None]:
        """Enter a node's network namespace, as `entered` does for a cluster's."""

    def entered_pod(
        self, namespace: str, pod: str, cluster: str | None = None
    ) -> AbstractContextManager[None]:
        """Enter a running pod's network namespace, as `entered` does. Kubernetes is not asked."""

    def fault(
        self, kind: FaultKind, name: str, namespace: str | None = None, cluster: str | None = None
    ) -> None:
        """Give an engine, a node or a cluster a fault, or heal all of its faults.

        Here None means any namespace and any cluster, and a name that fits two engines is an error.
        """

    def load_operator_image(self, source: Path, tag: str) -> str:
        """Build the operator's image from the package folder `source`, and return its name.

        Every node gets the image, in place of any with that tag. Running pods are left alone.
        """

    def load_files_image(self, folder: Path, name: str, *, on_operator: bool = False) -> None:
        """Give every node the image `name`, such as `prices:1`, with the folder's files at its root.

        The image has nothing else or, with `on_operator`, lies on top of the operator's image and so has
        Python.
        """

    def load_image_archive(self, archive: Path) -> None:
        """Give every node the images in a file, as `docker save` writes it."""

    def load_helm_image(self) -> str:
        """Give every node `alpine/helm:3.19.0`, and return that name.

        The first use fetches Helm, which cannot be done from inside the lab's network.
        """
