"""This module gathers what is known of the marked node, and notes a final verdict on it at once."""

from typing import NamedTuple

from msgspec.structs import replace

from underway.clusters.link.upgrades import NodeReport, NodesReport
from underway.core import Clock, messages_only
from underway.core.kube import JOB, Kube, Node, Pod, full_name, log_for_verdict, pods_of
from underway.releases.controllers import PLAN, job_labels
from underway.releases.nodes.impl.marks import (
    OS_IMAGE_ANNOTATION,
    Mark,
    concluding,
    cordoned_by_another,
    mark_of,
    noting,
    with_boot,
)
from underway.releases.nodes.impl.nodes import Nodes
from underway.releases.nodes.impl.stopwatch import Stopwatch
from underway.releases.nodes.impl.survey import Surveyor, busy, foreign_plans, nodes_problem
from underway.releases.nodes.impl.verdict import Evidence, judge, most_telling, overdue

_DETAIL_LENGTH = 600


class Examined(NamedTuple):
    """This holds a node and its mark, as they are after the verdict."""

    node: Node
    mark: Mark | None
    between_tries: bool = False


class Observer:
    def __init__(self, nodes: Nodes, surveyor: Surveyor, everywhere: Kube, clock: Clock) -> None:
        self._nodes = nodes
        self._surveyor = surveyor
        self._everywhere = everywhere
        self._clock = clock
        self._stopwatches: dict[str, Stopwatch] = {}

    async def look(self) -> NodesReport:
        survey, nodes = await self._surveyor.survey(), self._nodes.cached()
        reports = []
        for node in nodes:
            if not mark_of(node):
                self._stopwatches.pop(node.name, None)
                reports.append(_report(Examined(node, None)))
            elif fresh := await self._nodes.read(node.name):
                reports.append(_report(await self.examine(fresh)))
        return NodesReport(
            nodes=tuple(reports),
            problem=survey.problem or nodes_problem(nodes),
            foreign_plans=tuple(foreign_plans(survey.plans)),
            busy=busy(survey.plans),
        )

    async def examine(self, node: Node) -> Examined:
        mark = mark_of(node)
        if not mark or mark.stage != "Upgrading":
            return Examined(node, mark)
        if (booted := with_boot(mark, node)) != mark:
            node, mark = await self._nodes.change(node, noting(booted)), booted
        seen = await self._gather(node, mark)
        verdict = judge(mark, seen)
        stopwatch = self._stopwatches.setdefault(node.name, Stopwatch(self._clock))
        verdict = overdue(verdict, stopwatch.waited_s(verdict.wait))
        mark = replace(mark, stage=verdict.stage, detail=verdict.detail[:_DETAIL_LENGTH])
        if mark.stage == "Failed":
            mark = replace(mark, log=await self._log(seen.pods))
        if mark.stage != "Upgrading":
            node = await self._nodes.change(node, concluding(mark))
            del self._stopwatches[node.name]
        if mark.stage == "Failed" and seen.job and not (seen.job.complete or seen.job.failure):
            # The Job's next try could reboot the node again before the masters have heard of this.
            await self._everywhere.delete(JOB, seen.job)
        return Examined(node, mark, verdict.between_tries)

    async def _gather(self, node: Node, mark: Mark) -> Evidence:
        plan = await self._everywhere.get(PLAN, full_name(mark.namespace, mark.plan))
        jobs = await self._everywhere.list(JOB, job_labels(mark.plan, node.name, mark.hash))
        live = (job for job in jobs if job.metadata.namespace == mark.namespace and not job.deleting)
        if not (job := max(live, key=lambda each: each.metadata.creation_timestamp or "", default=None)):
            return Evidence(node, plan, None)
        return Evidence(node, plan, job, await pods_of(self._everywhere, job))

    async def _log(self, pods: tuple[Pod, ...]) -> str:
        found = most_telling(pods)
        return messages_only(await log_for_verdict(self._everywhere, *found)) if found else ""


def _report(examined: Examined) -> NodeReport:
    node, mark, between_tries = examined
    report = NodeReport(
        name=node.name,
        control_plane=node.control_plane,
        ready=node.ready,
        kubelet=node.status.node_info.kubelet_version,
        os_image=node.metadata.annotations.get(OS_IMAGE_ANNOTATION),
    )
    if not mark:
        return replace(report, cordoned=cordoned_by_another(node))
    return replace(
        report,
        stage=mark.stage,
        phase=mark.phase,
        detail=mark.detail,
        log=mark.log,
        between_tries=between_tries,
    )
