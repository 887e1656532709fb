"""This module defines the values that let Releases upgrade a cluster."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta

from underway.api import Part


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


def release_problems(values: dict[str, Any]) -> Iterator[str]:
    """Yield the faults under `releases` that the schema cannot express, for values that have passed it."""
    releases = values.get("releases") or {}
    if releases.get("executors") and not releases.get("enabled"):
        yield "releases.executors: it needs releases.enabled"
    if releases.get("enabled") and (values.get("routes") or {}).get("alone"):
        yield "releases.enabled: it needs an agent, which routes.alone leaves out"
