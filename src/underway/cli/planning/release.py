"""This module simulates the release-operator on nodes and charts whose upgrades all succeed."""

from collections.abc import Set
from datetime import UTC, datetime

from msgspec.structs import replace

from underway.api import ChartTarget, Release, ReleaseStatus, TopologySpec, Wait, names
from underway.cli.planning.inventory import Inventory
from underway.cli.planning.plan import Plan, Step, Stop
from underway.cli.planning.subdomain import ENDLESS
from underway.clusters.link.upgrades import (
    AdmitNode,
    ChartCall,
    MarkNode,
    NodeCall,
    NodesReport,
    NodeWork,
    Outcome,
    ReturnNode,
    UpgradeChart,
)
from underway.drivers import Drivers
from underway.masters.topology import Outlook
from underway.releases.operator import (
    OWN_CHART,
    Ask,
    Cleared,
    NodeStage,
    Reserve,
    Situation,
    decide,
    present_stage,
)

_DECISIONS_PER_SUBJECT = 20


def plan_release(
    outlook: Outlook,
    release: Release,
    cleared: Cleared,
    topology: TopologySpec | None,
    drivers: Drivers,
    missing_config_maps: Set[str] = frozenset(),
) -> Plan:
    """Return the plan for a Release. `topology` is the one that Underway's own chart brings.

    A pause or a window only delays the steps, so the plan ignores both.
    """
    inventory = Inventory(outlook, drivers, missing_config_maps)
    inventory.settle()
    free = Release(
        metadata=replace(release.metadata, annotations={}, deletion_timestamp=None),
        spec=replace(release.spec, paused=False, window=None),
        status=ReleaseStatus(),
    )
    wait = _SimulatedRelease(outlook, free, cleared, topology, inventory).run()
    return inventory.plan(Stop.at(f"release/{release.name}", wait)) if wait else inventory.plan()


class _SimulatedRelease:
    def __init__(
        self,
        outlook: Outlook,
        release: Release,
        cleared: Cleared,
        topology: TopologySpec | None,
        inventory: Inventory,
    ) -> None:
        self._outlook = outlook
        self._release = release
        self._target = cleared.target
        self._topology = topology
        self._inventory = inventory
        self._run = replace(cleared.run, retried="")
        # A node that is being upgraded at this moment is planned from its beginning.
        self._nodes = {
            cluster: {node.name: replace(node, stage=None, phase=None) for node in seen.nodes}
            for cluster, seen in cleared.nodes.items()
        }

    def run(self) -> Wait | None:
        subjects = sum(len(each.nodes) + len(each.charts) + 1 for each in self._run.clusters)
        for _ in range(_DECISIONS_PER_SUBJECT * subjects):
            if self._run.outcome:
                return None
            step = decide(self._situation())
            if isinstance(step, Reserve):
                self._inventory.reserve(self._release.name, step.wanted)
                continue
            if isinstance(step, Ask):
                self._run = step.first.run if step.first else self._run
                self._obey(step.cluster, step.call)
                result = step.judge(Outcome("Succeeded")) if step.judge else step.then
            else:
                result = step
            if isinstance(result, Wait):
                return result
            self._run = result.run if result else self._run
        return ENDLESS

    def _situation(self) -> Situation:
        stage, fates = present_stage(self._run), self._outlook.fates
        nodes = self._nodes[stage.cluster.name] if isinstance(stage, NodeStage) else None
        return Situation(
            release=self._release,
            run=self._run,
            target=self._target,
            nodes=None if nodes is None else NodesReport(nodes=tuple(nodes.values())),
            tenants=self._inventory.tenants(),
            unapplied=None,
            clusters={cluster for cluster, fate in fates.items() if fate != "forgotten"},
            connected=set(self._outlook.connected),
            departing={cluster for cluster, fate in fates.items() if fate in ("leaving", "terminating")},
            date=datetime.now(UTC),
        )

    def _obey(self, cluster: str, call: NodeCall | ChartCall) -> None:
        match call:
            case MarkNode(node=node, work=work):
                self._change(cluster, node, stage="Marked", phase=work.phase)
                self._inventory.steps.append(Step(action="cordon", subject=node, text=node, cluster=cluster))
                self._inventory.mark(cluster, node, True)
            case AdmitNode(node=node, work=work):
                self._upgrade_node(cluster, node, work)
            case ReturnNode(node=node):
                self._change(cluster, node, stage=None, phase=None)
                self._inventory.mark(cluster, node, False)
            case UpgradeChart(target=chart):
                self._upgrade_chart(cluster, chart)

    def _upgrade_node(self, cluster: str, name: str, work: NodeWork) -> None:
        if work.phase == "os":
            text, final = f"{name} to {work.goal}, and a reboot", "no Release takes an OS back"
            self._change(cluster, name, stage="Upgraded", os_image=work.goal)
        else:
            text = f"{name} from {self._nodes[cluster][name].kubelet} to {work.goal}"
            final = "no Release takes Kubernetes back"
            self._change(cluster, name, stage="Upgraded", kubelet=work.goal)
        self._inventory.steps.append(
            Step(action=work.phase, subject=name, text=text, cluster=cluster, irreversible=final)
        )
        self._inventory.reboot(cluster, name)

    def _upgrade_chart(self, cluster: str, chart: ChartTarget) -> None:
        text = f"{chart.chart} to {chart.version}"
        self._inventory.steps.append(Step(action="chart", subject=chart.chart, text=text, cluster=cluster))
        if (chart.chart, cluster) == (OWN_CHART, names.HUB):
            self._inventory.settle(self._topology)

    def _change(self, cluster: str, node: str, **changes: object) -> None:
        self._nodes[cluster][node] = replace(self._nodes[cluster][node], **changes)
