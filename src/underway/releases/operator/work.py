"""This module works out what a Release and its manifest ask of a node or a chart."""

from msgspec.structs import replace

from underway.api import ChartTarget, ReleaseSpec, Target, image_tag, names, same_kubernetes
from underway.clusters.link.upgrades import NodeReport, NodeWork
from underway.releases.controllers import plan_version
from underway.releases.operator.stages import OWN_CHART, NodePhase


def node_work(spec: ReleaseSpec, target: Target, phase: NodePhase) -> NodeWork | None:
    """Return the work of a phase on a node, or None if the manifest leaves that phase out."""
    if phase == "os":
        goal, upgrader, tag = target.os_image, spec.os, image_tag(target.os_image)
        image = upgrader.image or goal
    elif target.kubernetes:
        goal, upgrader, tag = target.kubernetes, spec.kubernetes, plan_version(target.kubernetes)
        image = upgrader.image or f"rancher/{spec.kubernetes.distribution}-upgrade"
    else:
        return None
    if tag and not image_tag(image) and "@" not in image:
        image = f"{image}:{tag}"
    return NodeWork(
        phase=phase, goal=goal, image=image, command=upgrader.command, disable_drain=spec.disable_drain
    )


def is_due(node: NodeReport, work: NodeWork | None) -> bool:
    if work is None:
        return False
    if work.phase == "os":
        return node.os_image != work.goal
    return not same_kubernetes(node.kubelet, work.goal)


def chart_for(cluster: str, chart: ChartTarget) -> ChartTarget:
    """Return the chart as a cluster gets it. Only the hub gets the sub-domains in Underway's own chart."""
    if chart.chart != OWN_CHART or cluster == names.HUB:
        return chart
    return replace(chart, values={key: value for key, value in chart.values.items() if key != "topology"})
