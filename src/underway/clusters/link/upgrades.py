"""What travels between the release-operator and an agent.

Every call may be repeated. What is under way is noted on the Node or the HelmChart, so neither end has to
remember it.
"""

from typing import Literal

from msgspec import Struct

from underway.api import ChartTarget


class _Call(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class NodeWork(Struct, frozen=True, kw_only=True):
    """One phase, as each node gets it."""

    phase: Literal["os", "kubernetes"]
    goal: str
    """The OS image, or the Kubernetes version with its `+`."""
    image: str
    """Of the upgrade container, with its tag."""
    command: tuple[str, ...] = ()
    """Empty for the phase's default."""
    disable_drain: bool = False

    def drains(self, group_size: int) -> bool:
        """The groups are the control plane and the workers."""
        return group_size > 1 and not self.disable_drain


class NodeReport(Struct, frozen=True, kw_only=True):
    name: str
    control_plane: bool
    ready: bool
    kubelet: str
    cordoned: bool = False
    """By someone else, and it has no mark."""
    os_image: str | None = None
    """What the last release to upgrade its OS has put there."""
    stage: Literal["Marked", "Upgrading", "Upgraded", "Failed"] | None = None
    """None unless it has our mark."""
    phase: Literal["os", "kubernetes"] | None = None
    """What it is marked for."""
    detail: str = ""
    log: str = ""
    between_tries: bool = False
    """It is Upgrading, but its Job's last try has failed and the next has not begun."""


class NodesReport(Struct, frozen=True, kw_only=True):
    nodes: tuple[NodeReport, ...] = ()
    problem: str = ""
    """Why no node can be upgraded here, such as a missing controller, and the remedy."""
    foreign_plans: tuple[str, ...] = ()
    busy: str = ""
    """Which foreign Plan is at work on which node."""


class Outcome(Struct, frozen=True):
    state: Literal["Pending", "InProgress", "Succeeded", "Skipped", "Failed"]
    message: str = ""
    log: str = ""
    difference: str | None = None
    """Of a chart that is checked: how its Helm release differs from the manifest. None if untold."""


class LookAtNodes(_Call, frozen=True):
    """Answer with a NodesReport."""


class FetchImage(_Call, frozen=True):
    """Have one node pull the image, and answer with an Outcome. Nothing is left once that is final."""

    image: str


class MarkNode(_Call, frozen=True):
    """Cordon it and mark it, so that its engines ask for their permits. Answer with an Outcome.

    Refused while another is marked.
    """

    node: str
    work: NodeWork


class AdmitNode(_Call, frozen=True):
    """Hand a marked node to its Plan. Answer with an Outcome, which is Pending while routers leave it."""

    node: str
    work: NodeWork


class ReturnNode(_Call, frozen=True):
    """Undo the mark and the admission. Refused while the node is Upgrading, except between tries."""

    node: str


class DropPlans(_Call, frozen=True):
    """Remove our Plans, and what they have left. Refused while a node has the mark."""


class CheckChart(_Call, frozen=True):
    """Answer with an Outcome, and change nothing: Pending, Skipped, or Failed where it could not be done."""

    target: ChartTarget


class UpgradeChart(_Call, frozen=True):
    """Begin, unless it has begun, and answer with an Outcome. After a failure only a new `attempt` acts."""

    target: ChartTarget
    attempt: str


class LookAtPackaged(_Call, frozen=True):
    """Answer with an Outcome: whether the distribution's own components are upgraded and available."""


NodeCall = LookAtNodes | FetchImage | MarkNode | AdmitNode | ReturnNode | DropPlans
ChartCall = CheckChart | UpgradeChart | LookAtPackaged
