"""This module treats a run as a line of stages, of which only the first unfinished one is worked on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from underway.api import ClusterProgress, Progress, Run, names

NodePhase = Literal["os", "kubernetes"]

OWN_CHART = "underway"
DONE = "Succeeded", "Skipped"
TITLES = {"os": "the OS", "kubernetes": "Kubernetes"}


@dataclass(frozen=True)
class NodeStage:
    cluster: ClusterProgress
    phase: NodePhase

    @property
    def state(self) -> Progress:
        return self.cluster.os if self.phase == "os" else self.cluster.kubernetes

    def state_of(self, node: str) -> Progress:
        for each in self.cluster.nodes:
            if each.name == node:
                return each.os if self.phase == "os" else each.kubernetes
        return "Pending"

    def noting(self, run: Run, state: Progress) -> Run:
        return with_cluster(run, replace(self.cluster, **{self.phase: state}))

    def noting_node(self, run: Run, node: str, state: Progress) -> Run:
        nodes = (replace(n, **{self.phase: state}) if n.name == node else n for n in self.cluster.nodes)
        own = "Failed" if state == "Failed" else "InProgress"
        return with_cluster(run, replace(self.cluster, nodes=tuple(nodes), **{self.phase: own}))


@dataclass(frozen=True)
class ChartStage:
    cluster: ClusterProgress
    chart: str
    state: Progress

    def noting(self, run: Run, state: Progress, message: str = "") -> Run:
        charts = (
            replace(each, state=state, message=message) if each.chart == self.chart else each
            for each in self.cluster.charts
        )
        return with_cluster(run, replace(self.cluster, charts=tuple(charts)))


Stage = NodeStage | ChartStage


def with_cluster(run: Run, cluster: ClusterProgress) -> Run:
    clusters = (cluster if each.name == cluster.name else each for each in run.clusters)
    return replace(run, clusters=tuple(clusters))


def stages(run: Run) -> Iterator[Stage]:
    """Yield the stages cluster by cluster.

    Underway's own chart and those after it come last, and the hub's come first among them. An agent may be
    one version behind the masters, but never ahead.
    """
    for cluster in run.clusters:
        yield NodeStage(cluster, "os")
        yield NodeStage(cluster, "kubernetes")
        yield from _charts(cluster)[: _own_place(cluster)]
    for cluster in sorted(run.clusters, key=lambda each: each.name != names.HUB):
        yield from _charts(cluster)[_own_place(cluster) :]


def present_stage(run: Run) -> Stage | None:
    return next((stage for stage in stages(run) if stage.state not in DONE), None)


def for_retry(run: Run, request: str) -> Run:
    """Return the run with everything that has failed set to be tried again."""

    def again(state: Progress) -> Progress:
        return "Pending" if state == "Failed" else state

    def resumed(state: Progress) -> Progress:
        """Set a failed phase to InProgress, not Pending, since its Plans and perhaps a mark remain."""
        return "InProgress" if state == "Failed" else state

    clusters = tuple(
        replace(
            cluster,
            os=resumed(cluster.os),
            kubernetes=resumed(cluster.kubernetes),
            nodes=tuple(replace(n, os=again(n.os), kubernetes=again(n.kubernetes)) for n in cluster.nodes),
            charts=tuple(replace(each, state=again(each.state)) for each in cluster.charts),
        )
        for cluster in run.clusters
    )
    return replace(run, clusters=clusters, failure=None, retried=request, attempt=f"retry {request}")


def _charts(cluster: ClusterProgress) -> list[ChartStage]:
    return [ChartStage(cluster, each.chart, each.state) for each in cluster.charts]


def _own_place(cluster: ClusterProgress) -> int:
    charts = [each.chart for each in cluster.charts]
    return charts.index(OWN_CHART) if OWN_CHART in charts else len(charts)
