"""This module finds names in the kubeconfig and the cluster for completion. A failure only omits some."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from underway.api import CLUSTER, TOPOLOGY
from underway.cli.installation import Installation, installation
from underway.cli.options import Options
from underway.cli.releases import visible_releases
from underway.core import Refused, Unavailable
from underway.core.kube import context_names

_PATIENCE_S = 2


def known_names(kinds: Sequence[str], context: str | None, namespace: str | None) -> dict[str, str]:
    """Return the names of those kinds, each mapped to its kind."""
    found: dict[str, str] = {}

    async def ask() -> None:
        async with asyncio.timeout(_PATIENCE_S), installation(Options(context, namespace)) as underway:
            async for name, kind in _in_cluster(underway, kinds):
                if kind in kinds:
                    found[name] = kind

    with contextlib.suppress(Refused, Unavailable, TimeoutError):
        if "context" in kinds:
            return dict.fromkeys(context_names(), "context")
        asyncio.run(ask())
    return found


async def _in_cluster(underway: Installation, kinds: Sequence[str]) -> AsyncIterator[tuple[str, str]]:
    if "namespace" in kinds:
        for topology in await underway.everywhere.list(TOPOLOGY):
            yield topology.metadata.namespace, "namespace"
    for each in await underway.subdomains() if {"subdomain", "engine"}.intersection(kinds) else ():
        yield each.name, "subdomain"
        for engine in each.status.engines:
            yield engine.name, "engine"
        for dataset in each.spec.datasets:
            yield f"{each.name}/{dataset}", "dataset"
    for release in await visible_releases(underway.kube) if "release" in kinds else ():
        yield f"release/{release.name}", "release"
    for cluster in await underway.kube.list(CLUSTER) if "cluster" in kinds else ():
        yield cluster.name, "cluster"
