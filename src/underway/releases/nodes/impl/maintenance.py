"""This module takes a node out of service, hands it to its Plan, and gives it back."""

from collections.abc import Sequence

from msgspec.structs import replace

from underway.clusters.link.upgrades import NodeWork, Outcome
from underway.core import Refused, Unavailable
from underway.core.kube import JOB, POD, Kube, Node, NotFound
from underway.releases.controllers import NODE_LABEL, OPTED_OUT, PLAN, PLAN_LABEL, Plan, PlanHome, done_label
from underway.releases.nodes.impl.marks import (
    admitting,
    concluding,
    leftover_labels,
    mark_of,
    marking,
    new_mark,
    returning,
)
from underway.releases.nodes.impl.nodes import Nodes
from underway.releases.nodes.impl.observer import Observer
from underway.releases.nodes.impl.plans import (
    PLAN_LABELS,
    PLAN_PREFIX,
    plan_manifest,
    plan_name,
    without_drain_timeout,
)
from underway.releases.nodes.impl.routers import move_routers
from underway.releases.nodes.impl.survey import Surveyor, busy


class NodeMaintenance:
    """Each call writes the Node last, so that a call that was cut short is simply made again."""

    def __init__(
        self, nodes: Nodes, surveyor: Surveyor, observer: Observer, kube: Kube, everywhere: Kube
    ) -> None:
        self._nodes = nodes
        self._surveyor = surveyor
        self._observer = observer
        self._kube = kube
        self._everywhere = everywhere

    async def mark(self, name: str, work: NodeWork) -> Outcome:
        # Bypass the cache, which may lack a mark whose answer was lost.
        _refuse_if_marked([node for node in await self._nodes.read_all() if node.name != name])
        node = await self._node(name)
        if not _admitted(node, work):
            await self._nodes.change(node, marking(new_mark(node, work, await self._home())))
        return Outcome("Succeeded")

    async def admit(self, name: str, work: NodeWork) -> Outcome:
        node = await self._node(name)
        if not mark_of(node):
            raise Refused(f"node {name} is not marked, so its engines may not have been moved")
        if _admitted(node, work):
            return Outcome("Succeeded")
        home = await self._home()
        # The mark is made anew, since a reboot while the node waited for permits is none of the upgrade's.
        mark = new_mark(node, work, home)
        if node.metadata.labels.get(label := done_label(mark.plan)) == OPTED_OUT:
            return Outcome("Failed", f"node {name} is kept out of its Plan by its label {label}={OPTED_OUT}")
        if not node.spec.unschedulable:
            node = await self._nodes.change(node, marking(mark))
        nodes = self._nodes.cached()
        drain = work.drains(sum(each.control_plane == node.control_plane for each in nodes))
        await self._delete_jobs(name)
        plans = await self._everywhere.list(PLAN)
        if wait := busy(plans) or await self._running_on(name):
            return Outcome("Pending", wait)
        if not drain and (wait := await move_routers(self._kube, name, nodes)):
            return Outcome("Pending", wait)
        for plan in plans:
            if (plan.metadata.namespace, plan.name) == (home.namespace, mark.plan) and _remembers(plan):
                await self._everywhere.delete(PLAN, plan)
        manifest = plan_manifest(work, node.control_plane, drain, home)
        try:
            await self._everywhere.apply(PLAN, manifest)
        except (Refused, Unavailable) as error:
            # The API server reports a field of the wrong type as a fault of its own.
            if "drain.timeout" not in str(error):
                raise
            await self._everywhere.apply(PLAN, without_drain_timeout(manifest))
        if wait := busy(await self._everywhere.list(PLAN)):
            return Outcome("Pending", wait)
        await self._nodes.change(node, admitting(mark))
        return Outcome("Succeeded")

    async def give_back(self, name: str) -> None:
        found = await self._nodes.read(name)
        node, mark, between_tries = await self._observer.examine(found) if found else (None, None, False)
        if node and mark and mark.stage == "Upgrading":
            if not between_tries:
                raise Refused(f"node {name} is being upgraded: {mark.detail}")
            # The admission goes before the Job, or the controller would make another.
            mark = replace(mark, stage="Failed")
            node = await self._nodes.change(node, concluding(mark))
        # The controller uncordons the node each time that it comes across a finished Job.
        await self._delete_jobs(name)
        if node and mark:
            await self._nodes.change(node, returning(node, mark))

    async def drop_plans(self) -> None:
        nodes = await self._nodes.read_all()
        _refuse_if_marked(nodes)
        for node in nodes:
            if labels := leftover_labels(node):
                await self._nodes.change(node, {"metadata": {"labels": dict.fromkeys(labels)}})
        try:
            plans = await self._everywhere.list(PLAN, PLAN_LABELS)
        except NotFound:
            return
        for plan in plans:
            for job in await self._everywhere.list(JOB, {PLAN_LABEL: plan.name}):
                await self._everywhere.delete(JOB, job)
            await self._everywhere.delete(PLAN, plan)

    async def _node(self, name: str) -> Node:
        if not (node := await self._nodes.read(name)):
            raise Refused(f"there is no node {name}")
        return node

    async def _home(self) -> PlanHome:
        survey = await self._surveyor.survey()
        if not survey.home:
            raise Refused(survey.problem)
        return survey.home

    async def _delete_jobs(self, node: str) -> None:
        for job in await self._everywhere.list(JOB, {NODE_LABEL: node}):
            if job.metadata.labels.get(PLAN_LABEL, "").startswith(PLAN_PREFIX):
                await self._everywhere.delete(JOB, job)

    async def _running_on(self, node: str) -> str:
        """Say which upgrade's pod is still on the node. Such a pod outlives its Plan and Job for a while."""
        for pod in await self._everywhere.list(POD, {NODE_LABEL: node}):
            if not pod.ended:
                return f"pod {pod.full_name} of another upgrade is still on it"
        return ""


def _refuse_if_marked(nodes: Sequence[Node]) -> None:
    if marked := next((node for node in nodes if mark_of(node)), None):
        raise Refused(f"node {marked.name} is marked for an upgrade, and has to be returned first")


def _admitted(node: Node, work: NodeWork) -> bool:
    mark = mark_of(node)
    if not mark or mark.stage == "Marked":
        return False
    if mark.plan != plan_name(work, node.control_plane):
        raise Refused(f"node {node.name} has been admitted to another Plan, and has to be returned first")
    return True


def _remembers(plan: Plan) -> bool:
    """Return whether the Plan's status still shows an earlier try.

    That try would pass for this one's failure, and the controller would make no second Job.
    """
    return bool(plan.status.applying) or any(each.reason == "JobFailed" for each in plan.status.conditions)
