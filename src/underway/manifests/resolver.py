"""From a Release's spec to its target."""

from dataclasses import dataclass

from underway.api.release import ReleaseSpec
from underway.api.targets import Target
from underway.core import Unavailable
from underway.kube import Kube


@dataclass(frozen=True)
class Resolved:
    target: Target
    digest: str


async def resolve(kube: Kube, spec: ReleaseSpec) -> Resolved:
    raise Unavailable("manifests cannot be read yet")
