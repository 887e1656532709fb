"""This module makes the checks that come before anything is touched, and builds the run from them."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from underway.api import (
    ChartProgress,
    ChartTarget,
    ClusterProgress,
    NodeProgress,
    Progress,
    Release,
    Run,
    Target,
    names,
)
from underway.clusters.link.upgrades import NodeReport, NodesReport, NodeWork, Outcome
from underway.releases.manifests import kubernetes_objection, os_objection, version_key
from underway.releases.operator.gates import window_problem
from underway.releases.operator.situation import retry_request
from underway.releases.operator.stages import OWN_CHART, NodePhase
from underway.releases.operator.tenants import Tenant, actives_in, why_shared
from underway.releases.operator.work import is_due, node_work

_PHASES: tuple[NodePhase, ...] = "os", "kubernetes"


@dataclass(frozen=True)
class Survey:
    """A survey describes one cluster before the release."""

    nodes: NodesReport
    charts: Mapping[str, Outcome]


@dataclass(frozen=True)
class Cleared:
    """This describes a release that has passed its checks."""

    run: Run
    target: Target
    nodes: Mapping[str, NodesReport]
    """The reports are keyed by cluster."""


def spec_objection(release: Release, clusters: Set[str]) -> str | None:
    spec, applied = release.spec, release.status.version
    if unknown := sorted(set(spec.clusters) - clusters):
        return f"there is no cluster {unknown[0]}; there are {', '.join(sorted(clusters))}"
    wanted, present = version_key(spec.version), version_key(applied or "")
    if wanted is not None and present is not None and wanted < present:
        return f"{spec.version} is earlier than {applied}, which has been applied"
    return window_problem(spec.window) if spec.window else None


def work_due(release: Release, target: Target, nodes: Sequence[NodeReport]) -> list[NodeWork]:
    works = (node_work(release.spec, target, phase) for phase in _PHASES)
    return [work for work in works if work and any(is_due(node, work) for node in nodes)]


def cluster_objections(
    release: Release, target: Target, cluster: str, survey: Survey, tenants: Sequence[Tenant]
) -> Iterator[str]:
    due = work_due(release, target, survey.nodes.nodes)
    if survey.nodes.problem and (due or not survey.nodes.nodes):
        yield f"{cluster}: {survey.nodes.problem}"
    for node in survey.nodes.nodes:
        yield from version_objections(target, cluster, node)
        if work := next((work for work in due if is_due(node, work)), None):
            yield from engine_objections(work, cluster, node, survey.nodes, tenants)
    for chart, outcome in survey.charts.items():
        if outcome.state == "Failed":
            yield f"{chart} in {cluster}: {outcome.message}"
    for each in target.charts:
        if (found := survey.charts.get(each.chart)) and found.state == "Pending":
            yield from values_objections(each, cluster, tenants)
        elif found and found.state == "Skipped" and found.difference is None and each.values:
            cure = f"`underway join {cluster}` upgrades it"
            yield f"the agent of {cluster} does not compare the values of {each.chart}; {cure}"


def values_objections(chart: ChartTarget, cluster: str, tenants: Sequence[Tenant]) -> Iterator[str]:
    """Object if the manifest's values for Underway's own chart would stop a sub-domain.

    A list replaces the present one, so a sub-domain that the manifest does not know would be stopped.
    """
    if (chart.chart, cluster) != (OWN_CHART, names.HUB) or "topology" not in chart.values:
        return
    topology = chart.values["topology"]
    if isinstance(topology, dict) and "subdomains" not in topology:
        return
    entries = topology["subdomains"] if isinstance(topology, dict) else None
    named = (
        [each.get("name") for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []
    )
    if dropped := [each.name for each in tenants if each.name not in named]:
        yield (
            f"the manifest's values for {OWN_CHART} would stop {', '.join(dropped)}; name every sub-domain "
            "there, or stop them first with `underway install --prune`"
        )


def version_objections(target: Target, cluster: str, node: NodeReport) -> Iterator[str]:
    if target.kubernetes and (objection := kubernetes_objection(node.kubelet, target.kubernetes)):
        yield f"{node.name} in {cluster}: {objection}"
    if node.os_image and (objection := os_objection(node.os_image, target.os_image)):
        yield f"{node.name} in {cluster}: {objection}"


def engine_objections(
    work: NodeWork, cluster: str, node: NodeReport, seen: NodesReport, tenants: Sequence[Tenant]
) -> Iterator[str]:
    if shared := why_shared(tenants, cluster, node.name):
        yield shared
    engines = [engine for each in tenants for engine in each.on(cluster, node.name)]
    group_size = sum(each.control_plane == node.control_plane for each in seen.nodes)
    if engines and node.cordoned and work.drains(group_size):
        yield (
            f"{node.name} in {cluster} is cordoned, so {engines[0]} could not return to it after the drain; "
            "uncordon it, or set disableDrain"
        )


def first_run(
    release: Release, target: Target, digest: str, surveys: Mapping[str, Survey], tenants: Sequence[Tenant]
) -> Run:
    """Return a new run.

    The clusters with the fewest actives go first, so that an active that must move finds a cluster that is
    done.
    """
    order = sorted(surveys, key=lambda cluster: (actives_in(tenants, cluster), cluster))
    return Run(
        version=release.spec.version,
        source=release.spec.source,
        selection=release.spec.clusters,
        digest=digest,
        clusters=tuple(_progress(release, target, cluster, surveys[cluster]) for cluster in order),
        retried=retry_request(release),
        attempt=release.metadata.resource_version,
    )


def _progress(release: Release, target: Target, cluster: str, survey: Survey) -> ClusterProgress:
    def state(phase: NodePhase, *nodes: NodeReport) -> Progress:
        work = node_work(release.spec, target, phase)
        return "Pending" if any(is_due(node, work) for node in nodes) else "Skipped"

    nodes = sorted(survey.nodes.nodes, key=lambda node: node.name)
    return ClusterProgress(
        name=cluster,
        os=state("os", *nodes),
        # An earlier run may have been given up between the last node and the packaged components.
        kubernetes="Pending" if target.kubernetes else "Skipped",
        nodes=tuple(
            NodeProgress(name=node.name, os=state("os", node), kubernetes=state("kubernetes", node))
            for node in nodes
        ),
        charts=tuple(
            ChartProgress(
                chart=chart.chart,
                version=chart.version,
                state="Skipped" if survey.charts[chart.chart].state == "Skipped" else "Pending",
                message=survey.charts[chart.chart].message,
            )
            for chart in target.charts
        ),
        foreign_plans=survey.nodes.foreign_plans,
    )
