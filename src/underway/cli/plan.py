"""This module implements `underway plan`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from msgspec.structs import replace

from underway import __version__
from underway.api import RELEASE, Release, TopologySpec, names
from underway.cli.installation import Installation, installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.plan_file import read_change
from underway.cli.plan_text import plan_text
from underway.cli.planning import Plan, Step, plan_release, plan_topology
from underway.cli.releases import unfinished, visible_releases
from underway.cli.rendering import Chart, pod_templates, topology_in
from underway.core import Refused
from underway.core.kube import CONFIG_MAP_METADATA
from underway.drivers import all_drivers
from underway.install import GivenValues, merged, next_values
from underway.masters.topology import Outlook
from underway.releases.operator import OWN_CHART, Cleared

_NEW_PODS = {
    "underway-router": "one at a time; the clients of each reconnect",
    "underway-ingress": "one at a time; the clients of each reconnect",
    names.MASTERS: "there is no failover for a few seconds",
    names.AGENT: "there is no failover for a few seconds",
}


async def plan(
    *, file: Annotated[Sequence[Path], Parameter(alias="-f", negative="")] = (), options: Options = DEFAULTS
) -> None:
    """Show the steps that new values or a Release would set off, in order. It changes nothing.

    It fails if the change would be refused, or would get stuck.

    Example: `underway plan -f values.yaml`

    Args:
        file: A Release, or the whole values, as for `install`. Give it again for more files of values.
    """
    change = read_change(file)
    async with installation(options) as underway:
        chart = Chart((await underway.topology()).name, options.context, underway.kube)
        outlook = await underway.ask_masters("/v1/outlook", Outlook)
        if isinstance(change, Release):
            found, notes = await _of_release(underway, chart, outlook, change)
        else:
            found, notes = await _of_values(underway, chart, outlook, change)
    if outlook.version != __version__:
        notes.append(f"This is what Underway {__version__} would do, and the masters are {outlook.version}.")
    options.emit(asdict(found) | {"notes": notes}, plan_text(found, notes))
    if found.stops:
        sys.exit(1)


async def _of_values(
    underway: Installation, chart: Chart, outlook: Outlook, given: GivenValues
) -> tuple[Plan, list[str]]:
    values = next_values(await chart.values(), given, {})
    objects, installed = await chart.render(values), await chart.installed()
    topology, notes = topology_in(objects), []
    if installed is None:
        notes.append(f"Helm has no record of {chart.name}, so changes to Underway's own pods are not shown.")
    if topology.operator_version != outlook.version:
        notes.append(
            "Where the new Underway would run an engine differently, it waits for `underway approve`."
        )
    first = list(_new_pods(pod_templates(installed), pod_templates(objects))) if installed else []
    missing = await _missing_config_maps(underway, topology)
    return plan_topology(outlook, topology, all_drivers(), missing, first), notes


def _new_pods(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[Step]:
    for name in sorted({*old, *new}):
        if name not in old:
            yield Step(action="deploy", subject=name, text=f"{name} is added", cluster=names.HUB)
        elif name not in new:
            yield Step(action="deploy", subject=name, text=f"{name} is removed", cluster=names.HUB)
        elif old[name] != new[name]:
            text = f"{name} gets new pods" + (f": {_NEW_PODS[name]}" if name in _NEW_PODS else "")
            yield Step(action="deploy", subject=name, text=text, cluster=names.HUB)


async def _of_release(
    underway: Installation, chart: Chart, outlook: Outlook, given: Release
) -> tuple[Plan, list[str]]:
    if given.metadata.namespace not in ("", underway.kube.namespace):
        raise Refused(f"the Release is for namespace {given.metadata.namespace}; give that with -n")
    present = await underway.kube.get(RELEASE, given.name)
    release = replace(present, spec=given.spec) if present else given
    cleared = await underway.ask_masters("/v1/releases/check", Cleared, release)
    topology = await _topology_after(chart, cleared)
    missing = await _missing_config_maps(underway, topology)
    others = [each.name for each in await visible_releases(underway.kube) if unfinished(each)]
    notes = list(_release_notes(release, cleared, [name for name in others if name != release.name]))
    return plan_release(outlook, release, cleared, topology, all_drivers(), missing), notes


async def _topology_after(chart: Chart, cleared: Cleared) -> TopologySpec | None:
    values: dict[str, Any] = next((c.values for c in cleared.target.charts if c.chart == OWN_CHART), {})
    if "topology" not in values:
        return None
    # Take only these values, since the others may be for a chart newer than the one in this package.
    return topology_in(await chart.render(merged(await chart.values(), {"topology": values["topology"]})))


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


async def _missing_config_maps(underway: Installation, topology: TopologySpec | None) -> set[str]:
    sources = (
        (each.source for entry in topology.subdomains for each in entry.datasets.values()) if topology else ()
    )
    if not (wanted := {source.config_map for source in sources if source.config_map}):
        return set()
    return wanted - {each.name for each in await underway.kube.list(CONFIG_MAP_METADATA)}
