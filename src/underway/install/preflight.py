"""This module inspects a cluster before an install. It only reads."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from underway.api import CLUSTER, GROUP, SUBDOMAIN, TOPOLOGY, Object, crds, names
from underway.core import Refused
from underway.core.kube import (
    CLAIM,
    CRD,
    NAMESPACE,
    NODE,
    STORAGE_CLASS,
    Kube,
    Manifest,
    list_if_known,
)
from underway.install import findings
from underway.install.findings import Finding, HelmRelease
from underway.install.hooks import runs_operators
from underway.install.reading import GivenValues, subdomain_entries
from underway.install.rights import group_and_plural, missing_rights
from underway.releases.controllers import HelmChart, find_controllers, owning_chart


@dataclass(frozen=True)
class Preflight:
    kube: Kube
    everywhere: Kube
    values: GivenValues | None
    """The values are None if the user has given none and nothing is installed."""
    manifests: Sequence[Manifest]
    """These are the chart's objects, rendered with the values."""
    release_name: str
    releases: Sequence[HelmRelease] | None
    """These are all Helm releases in the namespace, or None if the user may not list them."""

    async def findings(self) -> dict[str, Finding]:
        looks: dict[str, Callable[[], Awaitable[Finding]]] = {
            "Kubernetes": self._kubernetes,
            "rights": self._rights,
            "nodes": self._nodes,
            "storage": self._storage,
            "namespace": self._namespace,
            "release": self._release,
            "volumes": self._volumes,
            "CRDs": self._crds,
        }
        with contextlib.suppress(Refused):
            if chart := await owning_chart(self.everywhere, self.release_name, self.kube.namespace):
                looks["owner"] = partial(self._owner, chart)
        if self._release_values.get("enabled"):
            looks["controllers"] = self._controllers
        if any(entry.get("perCluster") for entry in self._entries or ()):
            looks["clusters"] = self._clusters
        if self._foreign_crds:
            looks["other kinds"] = self._foreign_kinds
        return dict(zip(looks, await asyncio.gather(*map(_if_allowed, looks.values())), strict=True))

    async def running(self) -> list[str]:
        """Return the names of the sub-domains that run, whether the installed topology has them or not."""
        subdomains = await list_if_known(self.kube, SUBDOMAIN.read_as(Object))
        return sorted({*await self.listed(), *(each.name for each in subdomains)})

    async def listed(self) -> dict[str, bool]:
        """Map each sub-domain of the installed topology to whether it is protected."""
        topologies = await list_if_known(self.kube, TOPOLOGY)
        return {entry.name: entry.protect for each in topologies for entry in each.spec.subdomains}

    @property
    def _entries(self) -> list[dict[str, Any]] | None:
        return None if self.values is None else subdomain_entries(self.values)

    @property
    def _release_values(self) -> dict[str, Any]:
        return (self.values or {}).get("releases") or {}

    @property
    def _foreign_crds(self) -> list[str]:
        kinds = {group_and_plural(each) for each in self.manifests}
        return sorted(
            f"{plural}.{group}"
            for group, plural in kinds
            if "." in group and group != GROUP and not group.endswith(".k8s.io")
        )

    async def _kubernetes(self) -> Finding:
        return findings.of_kubernetes(await self.kube.list(NODE))

    async def _rights(self) -> Finding:
        try:
            is_new = await self.kube.get(NAMESPACE, self.kube.namespace) is None
        except Refused:
            is_new = False
        return findings.of_rights(await missing_rights(self.kube, self.manifests, is_new))

    async def _nodes(self) -> Finding:
        return findings.of_nodes(await self.kube.list(NODE), self.values or {})

    async def _clusters(self) -> Finding:
        members = [each.name for each in await list_if_known(self.kube, CLUSTER)]
        return findings.of_clusters(members, self._entries or ())

    async def _storage(self) -> Finding:
        classes, claims = await self.kube.list(STORAGE_CLASS), await self.kube.list(CLAIM, names.MANAGED_BY)
        return findings.of_storage(classes, claims, self._entries)

    async def _namespace(self) -> Finding:
        name = self.kube.namespace
        return findings.of_namespace(name, await self.kube.get(NAMESPACE, name), self._entries or ())

    async def _release(self) -> Finding:
        if self.releases is None:
            raise Refused("Helm may not list its releases")
        operators_run = await runs_operators(self.kube)
        return findings.of_release(self.kube.namespace, self.release_name, self.releases, operators_run)

    async def _owner(self, chart: HelmChart) -> Finding:
        return findings.of_owner(chart, bool(self._release_values.get("enabled")))

    async def _volumes(self) -> Finding:
        claims = await self.kube.list(CLAIM, names.MANAGED_BY)
        return findings.of_volumes(claims, await self.running(), self._entries)

    async def _crds(self) -> Finding:
        present = [found for each in crds() if (found := await self.kube.get(CRD, each["metadata"]["name"]))]
        return findings.of_crds(present, all(each.name != self.release_name for each in self.releases or ()))

    async def _controllers(self) -> Finding:
        installed = await find_controllers(self.everywhere)
        system = await self.kube.get(NAMESPACE, "kube-system")
        return findings.of_controllers(installed, bool(self._release_values.get("executors")), system)

    async def _foreign_kinds(self) -> Finding:
        return findings.of_foreign_kinds([n for n in self._foreign_crds if not await self.kube.get(CRD, n)])


async def _if_allowed(look: Callable[[], Awaitable[Finding]]) -> Finding:
    try:
        return await look()
    except Refused as error:
        return Finding("warn", f"not checked: {str(error).rpartition(' is forbidden: ')[2]}")
