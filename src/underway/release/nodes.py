"""The OS and Kubernetes phases of one cluster: one node at a time, and its engines first."""

from msgspec.structs import replace

from underway.api import NodeProgress, Progress, Run
from underway.availability import Wait
from underway.link import (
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
from underway.release.gates import gate, halt
from underway.release.legs import DONE, TITLES, NodeLeg, with_cluster
from underway.release.situation import Ask, Note, Situation, Step, failing
from underway.release.tenants import actives_on, why_needed, why_shared
from underway.release.work import is_due, node_work

VACATE_S = 600
PACKAGED_S = 900
_UPGRADE_S = 3600


def next_for_nodes(situation: Situation, leg: NodeLeg, seen: NodesReport) -> Step:
    run, cluster = situation.run, leg.cluster.name
    work = node_work(situation.release.spec, situation.target, leg.phase) if situation.target else None
    if situation.target and (observed := _observed(run, leg, seen, work)) != run:
        return Note(observed)
    if marked := next((node for node in seen.nodes if node.stage), None):
        return _attend(situation, leg, marked, work, seen)
    if why := situation.ending:
        return Ask(cluster, DropPlans(), then=Note(replace(run, outcome="Aborted"), "Aborted", why))
    if wait := halt(situation):
        return wait
    due = [node for node in seen.nodes if leg.state_of(node.name) not in DONE]
    if work is None or not due:
        return _conclude(situation, leg)
    # A node whose active has moved to an upgraded one costs no second switchover.
    node = min(
        due, key=lambda n: (not n.control_plane, actives_on(situation.tenants, cluster, n.name), n.name)
    )
    if wait := gate(situation) or _unfit(situation, cluster, node.name, seen):
        return wait
    message = f"clearing {node.name} in {cluster} for {TITLES[leg.phase]}"
    begun = Note(leg.noting_node(run, node.name, "InProgress"), "NodeMarked", message)
    return Ask(cluster, MarkNode(node.name, work), first=begun)


def _observed(run: Run, leg: NodeLeg, seen: NodesReport, work: NodeWork | None) -> Run:
    """Nodes come and go, and someone else may upgrade one."""

    def state(node: NodeReport) -> Progress:
        known = leg.state_of(node.name)
        if known in ("Succeeded", "Failed") or (known == "InProgress" and node.stage):
            return known
        return "Pending" if is_due(node, work) else "Skipped"

    before = {each.name: each for each in leg.cluster.nodes}
    nodes = tuple(
        replace(
            before.get(node.name) or NodeProgress(name=node.name, os="Pending", kubernetes="Pending"),
            **{leg.phase: state(node)},
        )
        for node in sorted(seen.nodes, key=lambda node: node.name)
    )
    return with_cluster(run, replace(leg.cluster, nodes=nodes, foreign_plans=seen.foreign_plans))


def _unfit(situation: Situation, cluster: str, node: str, seen: NodesReport) -> Wait | None:
    if seen.problem:
        return Wait("CannotUpgrade", f"{cluster}: {seen.problem}", "underway status", patience_s=0)
    if seen.busy:
        return Wait("ForeignPlan", f"{cluster}: {seen.busy}", "kubectl get plans -A", _UPGRADE_S)
    if down := next((each.name for each in seen.nodes if not each.ready), None):
        message = f"{down} in {cluster} is not Ready; mend it, or delete its Node"
        return Wait("NodeNotReady", message, f"kubectl describe node {down}", patience_s=300)
    if shared := why_shared(situation.tenants, cluster, node):
        return Wait("SharedNode", shared, "underway status", patience_s=0)
    return None


def _attend(
    situation: Situation, leg: NodeLeg, node: NodeReport, work: NodeWork | None, seen: NodesReport
) -> Step:
    run, cluster = situation.run, leg.cluster.name

    def failed(cause: str, log: str = "") -> Note:
        return failing(leg.noting_node(run, node.name, "Failed"), cluster, node.name, cause, log)

    if node.stage == "Upgrading":
        message = f"upgrading {TITLES[node.phase or leg.phase]} of {node.name} in {cluster}: {node.detail}"
        return Wait("Upgrading", message.removesuffix(": "), f"kubectl describe node {node.name}", _UPGRADE_S)
    if leg.state_of(node.name) != "InProgress":
        return Ask(cluster, ReturnNode(node.name))
    if node.stage == "Upgraded":
        message = f"upgraded {TITLES[leg.phase]} of {node.name} in {cluster}"
        done = Note(leg.noting_node(run, node.name, "Succeeded"), "NodeUpgraded", message)
        return Ask(cluster, ReturnNode(node.name), first=done)
    if node.stage == "Failed":
        return failed(node.detail, node.log)
    if situation.halted or seen.busy or work is None:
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


def _conclude(situation: Situation, leg: NodeLeg) -> Step:
    run, cluster = situation.run, leg.cluster.name
    worked = any(leg.state_of(node.name) == "Succeeded" for node in leg.cluster.nodes)
    message = f"every node of {cluster} has {TITLES[leg.phase]} of this release"
    done = Note(leg.noting(run, "Succeeded" if worked else "Skipped"), "PhaseDone", message)
    if leg.phase == "os" or leg.cluster.packaged in DONE:
        return Ask(cluster, DropPlans(), then=done)

    def judge(outcome: Outcome) -> Note | Wait:
        if outcome.state in DONE:
            return Note(with_cluster(run, replace(leg.cluster, packaged=outcome.state)))
        message = f"waiting for the packaged components of {cluster}: {outcome.message}"
        wait = Wait("Packaged", message, "kubectl get helmcharts -n kube-system", PACKAGED_S)
        if outcome.state != "Failed" and not situation.overdue(wait):
            return wait
        failed = leg.noting(run, "Failed")
        return failing(failed, cluster, "the packaged components", outcome.message, outcome.log)

    return Ask(cluster, LookAtPackaged(), judge=judge)
