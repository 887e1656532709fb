"""This module finds out whether this cluster's nodes can be upgraded, and who else is upgrading them."""

from collections.abc import Sequence
from dataclasses import dataclass

from underway.api import HOSTNAME_LABEL, names
from underway.core import Clock, Refused
from underway.core.kube import DEPLOYMENT, POD, Kube, Node, NotFound
from underway.releases.controllers import PLAN, Plan, PlanHome, find_controllers
from underway.releases.nodes.impl.plans import is_ours

_FRESH_S = 2.0
_MAX_NODES = 500
_REMEDY = "install System Upgrade Controller, or set releases.executors in the chart's values"


@dataclass(frozen=True)
class Survey:
    home: PlanHome | None = None
    problem: str = ""
    """This says why the Plans have no home, or why no node may be upgraded in this cluster."""
    plans: Sequence[Plan] = ()


class Surveyor:
    def __init__(self, everywhere: Kube, namespace: str, clock: Clock) -> None:
        self._namespace = namespace
        self._everywhere = everywhere
        self._clock = clock
        self._last: tuple[float, Survey] | None = None

    async def survey(self) -> Survey:
        if not self._last or self._clock.now() - self._last[0] >= _FRESH_S:
            found = await self._find()
            self._last = self._clock.now(), found
        return self._last[1]

    async def _find(self) -> Survey:
        try:
            if not (home := (await find_controllers(self._everywhere)).plan_home):
                return Survey(problem=f"nothing in this cluster carries out Plans; {_REMEDY}")
            return Survey(home, await self._neighbours(), await self._everywhere.list(PLAN))
        except NotFound:
            return Survey(problem=f"this cluster lacks the CRD plans.upgrade.cattle.io; {_REMEDY}")
        except Refused as error:
            return Survey(problem=f"the agent may not look for a controller and its Plans: {error}")

    async def _neighbours(self) -> str:
        """Return an objection if another topology has engines in this cluster.

        Only a topology's own masters know its permits, and whether its engines have caught up.
        """
        agents = await self._everywhere.list(DEPLOYMENT, {names.COMPONENT_LABEL: "agent"})
        if not (others := {each.metadata.namespace for each in agents} - {self._namespace}):
            return ""
        engines = await self._everywhere.list(POD, {names.COMPONENT_LABEL: "engine"})
        if not (found := sorted(others & {each.metadata.namespace for each in engines})):
            return ""
        return (
            f"another topology has engines in {', '.join(found)}, whose actives would go down with their "
            "nodes; move its sub-domains into this topology, or upgrade the nodes by draining them"
        )


def nodes_problem(nodes: Sequence[Node]) -> str:
    if len(nodes) > _MAX_NODES:
        return f"this cluster has {len(nodes)} nodes, and a release can upgrade at most {_MAX_NODES}"
    for node in nodes:
        if (hostname := node.metadata.labels.get(HOSTNAME_LABEL, "")) != node.name:
            return (
                f"node {node.name} has {hostname!r} in its label {HOSTNAME_LABEL}, so the controller would"
                " delete its Job; make the label equal to the name"
            )
    return ""


def foreign_plans(plans: Sequence[Plan]) -> dict[str, Plan]:
    return {plan.full_name: plan for plan in plans if not is_ours(plan)}


def busy(plans: Sequence[Plan]) -> str:
    for name, plan in foreign_plans(plans).items():
        if plan.status.applying:
            return f"Plan {name} is at work on node {plan.status.applying[0]}"
    return ""
