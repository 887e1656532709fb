"""What a release's manifests come to: the environment after the upgrade."""

from typing import Any

from underway.api.meta import Part


class ChartTarget(Part, frozen=True, kw_only=True):
    chart: str
    """Also the name of its Helm release, and of its HelmChart."""
    version: str
    namespace: str | None = None
    repository: str | None = None
    """A URL, of HTTP or `oci://`."""
    values: dict[str, Any] = {}
    depends_on: tuple[str, ...] = ()
    """Only charts of the same target."""

    def __repr__(self) -> str:
        return f"ChartTarget({self.chart}, {self.version})"


class Target(Part, frozen=True, kw_only=True):
    os_image: str
    kubernetes: str | None = None
    charts: tuple[ChartTarget, ...] = ()
    """In the order of their upgrade."""
    extensions: tuple[str, ...] = ()
    """The names of systemd extensions. They come with the OS, and no phase installs them."""


def same_kubernetes(one: str, other: str) -> bool:
    """A manifest may leave out the `v`, or spell the `+` as an image's tag does."""
    return one.removeprefix("v").replace("+", "-") == other.removeprefix("v").replace("+", "-")
