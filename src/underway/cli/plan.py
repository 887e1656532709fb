"""This module implements `underway plan`: it reads the change, and gathers what its simulation needs."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from underway import __version__
from underway.api import RELEASE, TOPOLOGY, Release, TopologySpec, names
from underway.cli.helm import Helm, require_helm
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Files, Options
from underway.cli.plan_text import plan_text
from underway.cli.planning import Plan, Step, plan_release, plan_topology
from underway.cli.releases import unfinished, visible_releases
from underway.cli.validate import documents_if_objects
from underway.core import Refused, some
from underway.core.kube import CONFIG_MAP_METADATA, Manifest
from underway.core.yaml import merged
from underway.drivers import all_drivers
from underway.ingress.routes import read_content
from underway.install import GivenValues, next_values, read_given, read_release, values_in
from underway.masters.topology import Outlook
from underway.releases.operator import OWN_CHART, Cleared

_NEW_PODS = {
    "underway-router": "one at a time; the clients of each reconnect",
    "underway-ingress": "one at a time; the clients of each reconnect",
    names.MASTERS: "there is no failover for a few seconds",
    names.AGENT: "there is no failover for a few seconds",
}


async def plan(*, file: Files = (), options: Options = DEFAULTS) -> None:
    """Show the steps that new values or a Release would set off, in order. It changes nothing.

    It fails if the change would be refused, or would get stuck.

    Example: `underway plan -f values.yaml`

    Args:
        file: A Release, or the whole values, as for `install`. Give it again for more files of values.
    """
    change = _read_change(file)
    async with installation(options) as underway:
        helm_release = (await underway.topology()).name
        outlook = await underway.ask_masters("/v1/outlook", Outlook)
        planner = _Planner(underway, Helm(underway.kube, options.context), helm_release, outlook)
        if isinstance(change, Release):
            found, notes = await planner.of_release(change)
        else:
            found, notes = await planner.of_values(change)
    if outlook.version != __version__:
        notes.append(f"This is what Underway {__version__} would do, and the masters are {outlook.version}.")
    options.emit(asdict(found) | {"notes": notes}, plan_text(found, notes))
    if found.stops:
        sys.exit(1)


@dataclass(frozen=True)
class _Planner:
    """A planner returns the plan for a change of one installation, with notes on what the plan leaves out."""

    underway: Installation
    helm: Helm
    helm_release: str
    outlook: Outlook

    async def of_values(self, given: GivenValues) -> tuple[Plan, list[str]]:
        values = next_values(await self._installed_values(), given, {})
        objects, notes = await self._render(values), []
        topology = _topology_in(objects)
        try:
            installed = await self.helm.installed(self.helm_release)
        except Refused:
            # A tool that only renders the chart leaves no record.
            installed = []
            notes.append(
                f"Helm has no record of {self.helm_release}, so changes to Underway's own pods are not shown."
            )
        if topology.operator_version != self.outlook.version:
            notes.append(
                "Where the new Underway would run an engine differently, it waits for `underway approve`."
            )
        listed = {entry.name for entry in topology.subdomains}
        if kept := [
            each.name
            for each in self.outlook.subdomains
            if each.owned and each.spec.protect and each.name not in listed
        ]:
            notes.append(f"The values lack {some(kept)}, which `protect` keeps running.")
        first = list(_new_pods(_pod_templates(installed), _pod_templates(objects))) if installed else []
        missing = await self._missing_config_maps(topology)
        return plan_topology(self.outlook, topology, all_drivers(), missing, first), notes

    async def of_release(self, given: Release) -> tuple[Plan, list[str]]:
        if given.metadata.namespace not in ("", self.underway.kube.namespace):
            raise Refused(f"the Release is for namespace {given.metadata.namespace}; give that with -n")
        present = await self.underway.kube.get(RELEASE, given.name)
        release = replace(present, spec=given.spec) if present else given
        cleared = await self.underway.ask_masters("/v1/releases/check", Cleared, release)
        topology = await self._topology_after(cleared)
        missing = await self._missing_config_maps(topology)
        others = [each.name for each in await visible_releases(self.underway.kube) if unfinished(each)]
        notes = list(_release_notes(release, cleared, [name for name in others if name != release.name]))
        return plan_release(self.outlook, release, cleared, topology, all_drivers(), missing), notes

    async def _topology_after(self, cleared: Cleared) -> TopologySpec | None:
        values: dict[str, Any] = next((c.values for c in cleared.target.charts if c.chart == OWN_CHART), {})
        if "topology" not in values:
            return None
        # Take only these values, since the others may be for a chart newer than the one in this package.
        values = merged(await self._installed_values(), {"topology": values["topology"]})
        return _topology_in(await self._render(values))

    async def _installed_values(self) -> GivenValues:
        try:
            return await self.helm.ask_json("get", "values", self.helm_release) or {}
        except Refused:
            return {}

    async def _render(self, values: GivenValues) -> list[Manifest]:
        """Render the chart against the cluster, so that it refuses what an upgrade would refuse."""
        require_helm()
        flags = "--dry-run=server", "--is-upgrade", "--no-hooks", f"--api-versions={TOPOLOGY.api_version}"
        return await self.helm.render(self.helm_release, values, *flags)

    async def _missing_config_maps(self, topology: TopologySpec | None) -> set[str]:
        entries = topology.subdomains if topology else ()
        sources = (each.source for entry in entries for each in entry.datasets.values())
        if not (wanted := {source.config_map for source in sources if source.config_map}):
            return set()
        return wanted - {each.name for each in await self.underway.kube.list(CONFIG_MAP_METADATA)}


def _pod_templates(objects: Sequence[Manifest]) -> dict[str, object]:
    deployments = (each for each in objects if each["kind"] == "Deployment")
    return {each["metadata"]["name"]: each["spec"]["template"] for each in deployments}


def _new_pods(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[Step]:
    for name in sorted({*old, *new}):
        if name not in old:
            yield Step(action="deploy", subject=name, text=f"{name} is added", cluster=names.HUB)
        elif name not in new:
            yield Step(action="deploy", subject=name, text=f"{name} is removed", cluster=names.HUB)
        elif old[name] != new[name]:
            text = f"{name} gets new pods" + (f": {_NEW_PODS[name]}" if name in _NEW_PODS else "")
            yield Step(action="deploy", subject=name, text=text, cluster=names.HUB)


def _topology_in(objects: Sequence[Manifest]) -> TopologySpec:
    for each in objects:
        if each["kind"] == TOPOLOGY.name:
            return msgspec.convert(each["spec"], TopologySpec)
    raise Refused("these values make no topology: they are a member's, or for the ingress alone")


def _release_notes(release: Release, cleared: Cleared, ahead: list[str]) -> Iterator[str]:
    if ahead:
        yield f"It first waits for the Release {ahead[0]}, whose steps are not shown."
    if release.spec.paused:
        yield f"It is paused, and begins with `underway resume {release.name}`."
    if window := release.spec.window:
        days = f" on {', '.join(window.days)}" if window.days else ""
        hours = f"from {window.start_time} to {window.end_time} {window.time_zone}"
        yield f"Nodes and charts begin only {hours}{days}."
    if extensions := ", ".join(cleared.target.extensions):
        yield f"These systemd extensions are not installed: {extensions}."


def _read_change(files: Sequence[Path]) -> Release | GivenValues:
    """Read the files, which hold either values or one Release."""
    if not files:
        raise Refused("name the new values or a Release with -f")
    if files[1:] or not files[0].exists():
        return read_given(files)
    (file,) = files
    try:
        content = read_content(file)
        if release := _release_in(content, file):
            return release
    except Refused as error:
        raise Refused(f"{file}: {error}") from None
    if file.is_file():
        return read_given(files)
    # A pipe gives its content only once.
    return read_given(files, lambda _: values_in(content))


def _release_in(content: str, file: Path) -> Release | None:
    documents = documents_if_objects(content, file)
    releases = [each for each in documents if each.kind.lower() == RELEASE.name.lower()]
    if len(releases) > 1:
        raise Refused(f"it has {len(releases)} Releases; plan one at a time")
    return read_release(releases[0].body) if releases else None
