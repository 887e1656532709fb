"""This module decides a cluster's OS and Kubernetes phases: one node at a time, and its engines first."""

from msgspec.structs import replace

from underway.api import NodeProgress, Progress, Run, Wait
from underway.clusters.link.upgrades import (
    AdmitNode,
    DropPlans,
    LookAtPackaged,
    MarkNode,
    NodeReport,
    NodesReport,
    NodeWork,
    Outcome,
    ReturnNode,
)
from underway.releases.operator.checks import engine_objections, version_objections
from underway.releases.operator.gates import aborted, cannot_upgrade, gate, halt, until_gone
from underway.releases.operator.situation import Ask, Note, Situation, Step, failing
from underway.releases.operator.spares import reserve
from underway.releases.operator.stages import DONE, TITLES, NodeStage, with_cluster
from underway.releases.operator.tenants import actives_on, why_needed
from underway.releases.operator.work import is_due, node_work

VACATE_S = 600
PACKAGED_S = 900
_MARK_S = 120
_UPGRADE_S = 3600


def next_for_nodes(situation: Situation, stage: NodeStage, seen: NodesReport) -> Step:
    run, cluster = situation.run, stage.cluster.name
    work = node_work(situation.release.spec, situation.target, stage.phase) if situation.target else None
    if situation.target and (observed := _observed(run, stage, seen, work)) != run:
        return Note(observed)
    if marked := next((node for node in seen.nodes if node.stage), None):
        return _attend(situation, stage, marked, work, seen)
    if note := aborted(situation):
        return Ask(cluster, DropPlans(), then=note)
    if wait := halt(situation):
        return wait
    if stage.phase == "kubernetes" and any(each.os == "Pending" for each in stage.cluster.nodes):
        return Note(NodeStage(stage.cluster, "os").noting(run, "InProgress"))
    due = [node for node in seen.nodes if stage.state_of(node.name) not in DONE]
    if work is None or not due:
        return _conclude(situation, stage)
    # A node whose active has moved to an upgraded one costs no second switchover.
    node = min(
        due, key=lambda n: (not n.control_plane, actives_on(situation.tenants, cluster, n.name), n.name)
    )
    if wait := gate(situation) or _unfit(situation, cluster, node, work, seen):
        return wait
    if step := reserve(situation, (cluster, node.name)):
        return step
    # The state is stored first, so that an abort knows that there may be something to clean up.
    if stage.state != "InProgress":
        return Note(stage.noting(run, "InProgress"))
    return _mark(situation, stage, node.name, work)


def _mark(situation: Situation, stage: NodeStage, node: str, work: NodeWork) -> Ask:
    run, cluster = situation.run, stage.cluster.name

    def judge(outcome: Outcome) -> Note | Wait:
        if outcome.state == "Succeeded":
            message = f"clearing {node} in {cluster} for {TITLES[stage.phase]}"
            return Note(stage.noting_node(run, node, "InProgress"), "NodeMarked", message)
        cause = f"it cannot be marked: {outcome.message}"
        wait = Wait("Marking", f"{node} in {cluster}: {cause}", f"kubectl describe node {node}", _MARK_S)
        failed = failing(stage.noting_node(run, node, "Failed"), cluster, node, cause)
        return failed if situation.overdue(wait) else wait

    return Ask(cluster, MarkNode(node, work), judge=judge)


def _observed(run: Run, stage: NodeStage, seen: NodesReport, work: NodeWork | None) -> Run:
    """Update the run from the nodes as they are. Nodes come and go, and someone else may upgrade one."""

    def state(node: NodeReport) -> Progress:
        known = stage.state_of(node.name)
        if known in ("Succeeded", "Failed") or (known == "InProgress" and node.stage):
            return known
        return "Pending" if is_due(node, work) else "Skipped"

    before = {each.name: each for each in stage.cluster.nodes}
    nodes = tuple(
        replace(
            before.get(node.name) or NodeProgress(name=node.name, os="Pending", kubernetes="Pending"),
            **{stage.phase: state(node)},
        )
        for node in sorted(seen.nodes, key=lambda node: node.name)
    )
    return with_cluster(run, replace(stage.cluster, nodes=nodes, foreign_plans=seen.foreign_plans))


def _unfit(
    situation: Situation, cluster: str, node: NodeReport, work: NodeWork, seen: NodesReport
) -> Wait | None:
    """Return why the node may not be upgraded now.

    This is asked until the node is admitted, since much can change after the first checks.
    """
    if wait := until_gone(situation, cluster):
        return wait
    if seen.problem:
        return cannot_upgrade(f"{cluster}: {seen.problem}")
    if seen.busy:
        return Wait("ForeignPlan", f"{cluster}: {seen.busy}", "kubectl get plans -A", _UPGRADE_S)
    if down := next((each.name for each in seen.nodes if not each.ready), None):
        message = f"{down} in {cluster} is not Ready; mend it, or delete its Node"
        return Wait("NodeNotReady", message, f"kubectl describe node {down}", patience_s=300)
    objections = [
        *(version_objections(situation.target, cluster, node) if situation.target else ()),
        *engine_objections(work, cluster, node, seen, situation.tenants),
    ]
    return cannot_upgrade(objections[0]) if objections else None


def _attend(
    situation: Situation, stage: NodeStage, node: NodeReport, work: NodeWork | None, seen: NodesReport
) -> Step:
    run, cluster = situation.run, stage.cluster.name

    def failed(cause: str, log: str = "") -> Note:
        return failing(stage.noting_node(run, node.name, "Failed"), cluster, node.name, cause, log)

    if node.stage == "Upgrading":
        if node.between_tries and situation.ending:
            return Ask(cluster, ReturnNode(node.name))
        message = f"upgrading {TITLES[node.phase or stage.phase]} of {node.name} in {cluster}: {node.detail}"
        return Wait("Upgrading", message.removesuffix(": "), f"kubectl describe node {node.name}", _UPGRADE_S)
    if stage.state_of(node.name) != "InProgress":
        return Ask(cluster, ReturnNode(node.name))
    if node.stage == "Upgraded":
        message = f"upgraded {TITLES[stage.phase]} of {node.name} in {cluster}"
        done = Note(stage.noting_node(run, node.name, "Succeeded"), "NodeUpgraded", message)
        return Ask(cluster, ReturnNode(node.name), first=done)
    if node.stage == "Failed":
        return failed(node.detail, node.log)
    if situation.halted or work is None or _unfit(situation, cluster, node, work, seen):
        return Ask(cluster, ReturnNode(node.name))

    def waiting(why: str) -> Note | Wait:
        message = f"clearing {node.name} in {cluster}: {why}"
        wait = Wait("Clearing", message, f"kubectl describe node {node.name}", VACATE_S)
        late = f"it was not clear within {VACATE_S // 60} minutes: {why}"
        return failed(late) if situation.overdue(wait) else wait

    def judge(outcome: Outcome) -> Note | Wait:
        if outcome.state == "Succeeded":
            return Note(run, "NodeAdmitted", f"admitted {node.name} in {cluster} to its Plan")
        return failed(outcome.message) if outcome.state == "Failed" else waiting(outcome.message)

    if why := why_needed(situation.tenants, cluster, node.name):
        return waiting(why)
    return Ask(cluster, AdmitNode(node.name, work), judge=judge)


def _conclude(situation: Situation, stage: NodeStage) -> Step:
    run, cluster = situation.run, stage.cluster.name
    worked = any(stage.state_of(node.name) == "Succeeded" for node in stage.cluster.nodes)
    message = f"every node of {cluster} has {TITLES[stage.phase]} of this release"
    done = Note(stage.noting(run, "Succeeded" if worked else "Skipped"), "PhaseDone", message)
    if stage.phase == "os" or stage.cluster.packaged in DONE:
        return Ask(cluster, DropPlans(), then=done)

    def judge(outcome: Outcome) -> Note | Wait:
        if outcome.state in DONE:
            return Note(with_cluster(run, replace(stage.cluster, packaged=outcome.state)))
        message = f"waiting for the packaged components of {cluster}: {outcome.message}"
        wait = Wait("Packaged", message, "kubectl get helmcharts -n kube-system", PACKAGED_S)
        if outcome.state != "Failed" and not situation.overdue(wait):
            return wait
        failed = stage.noting(run, "Failed")
        return failing(failed, cluster, "the packaged components", outcome.message, outcome.log)

    return Ask(cluster, LookAtPackaged(), judge=judge)
