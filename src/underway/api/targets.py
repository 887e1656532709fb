"""This module defines a release's target: the environment that its manifests describe."""

from typing import Any

from underway.api.meta import Part


class ChartTarget(Part, frozen=True, kw_only=True):
    chart: str
    """The chart's name is also that of its Helm release, and of its HelmChart."""
    version: str
    namespace: str | None = None
    repository: str | None = None
    """The repository is an HTTP or `oci://` URL."""
    values: dict[str, Any] = {}
    depends_on: tuple[str, ...] = ()
    """A chart depends only on charts of the same target."""

    def __repr__(self) -> str:
        return f"ChartTarget({self.chart}, {self.version})"


class Target(Part, frozen=True, kw_only=True):
    os_image: str
    kubernetes: str | None = None
    charts: tuple[ChartTarget, ...] = ()
    """The charts are in the order of their upgrade."""
    extensions: tuple[str, ...] = ()
    """These are the names of systemd extensions. They come with the OS, and no phase installs them."""


def same_kubernetes(one: str, other: str) -> bool:
    """Return whether two versions are the same. A manifest may omit the `v`, or spell `+` as a tag does."""
    return one.removeprefix("v").replace("+", "-") == other.removeprefix("v").replace("+", "-")
