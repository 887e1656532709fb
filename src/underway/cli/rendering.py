"""This module has the user's Helm render the packaged chart with given values, against the cluster."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import yaml

from underway.api import TOPOLOGY, TopologySpec
from underway.cli.helm import ask_helm, require_helm
from underway.core import Refused
from underway.core.kube import Kube
from underway.install import chart_folder


@dataclass(frozen=True)
class Chart:
    """A `Chart` stands for one Helm release of Underway."""

    name: str
    context: str | None
    kube: Kube

    async def render(self, values: Mapping[str, object]) -> list[dict[str, Any]]:
        """Return the objects for these values. The chart's own checks refuse what an upgrade would refuse."""
        how = ["--dry-run=server", "--is-upgrade", "--no-hooks", f"--api-versions={TOPOLOGY.api_version}"]
        return _objects(
            await self._helm(["template", self.name, str(chart_folder()), "--values=-", *how], values)
        )

    async def installed(self) -> list[dict[str, Any]] | None:
        """Return the installed objects, or None if Helm has no record, as under a tool that only renders."""
        with contextlib.suppress(Refused):
            return _objects(await self._helm(["get", "manifest", self.name]))
        return None

    async def values(self) -> dict[str, Any]:
        with contextlib.suppress(Refused):
            return json.loads(await self._helm(["get", "values", self.name, "--output=json"])) or {}
        return {}

    async def _helm(self, arguments: Sequence[str], values: Mapping[str, object] | None = None) -> str:
        require_helm()
        return await ask_helm(arguments, self.context, self.kube, values)


def topology_in(objects: Sequence[Mapping[str, Any]]) -> TopologySpec:
    for each in objects:
        if each["kind"] == TOPOLOGY.name:
            return msgspec.convert(each["spec"], TopologySpec)
    raise Refused("these values make no topology: they are a member's, or for the ingress alone")


def pod_templates(objects: Sequence[Mapping[str, Any]]) -> dict[str, object]:
    """Return the pod template of each Deployment, by the Deployment's name."""
    return {
        each["metadata"]["name"]: each["spec"]["template"] for each in objects if each["kind"] == "Deployment"
    }


def _objects(manifest: str) -> list[dict[str, Any]]:
    return list(filter(None, yaml.load_all(manifest, yaml.CSafeLoader)))
