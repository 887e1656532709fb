"""These messages travel between the release-operator and an agent.

Every call may be repeated. What is under way is noted on the Node or the HelmChart, so neither end has to
remember it.
"""

from typing import Literal

from msgspec import Struct

from underway.api import ChartTarget


class _Call(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class NodeWork(Struct, frozen=True, kw_only=True):
    """This is the work of one phase, as each node gets it."""

    phase: Literal["os", "kubernetes"]
    goal: str
    """The goal is the OS image, or the Kubernetes version with its `+`."""
    image: str
    """This is the image of the upgrade container, with its tag."""
    command: tuple[str, ...] = ()
    """An empty command stands for the phase's default."""
    disable_drain: bool = False

    def drains(self, group_size: int) -> bool:
        """Tell whether to drain the node. Its group is either the control plane or the workers."""
        return group_size > 1 and not self.disable_drain


class NodeReport(Struct, frozen=True, kw_only=True):
    name: str
    control_plane: bool
    ready: bool
    kubelet: str
    cordoned: bool = False
    """Someone else has cordoned the node, and it does not have our mark."""
    os_image: str | None = None
    """The last release to upgrade the node's OS put this image there."""
    stage: Literal["Marked", "Upgrading", "Upgraded", "Failed"] | None = None
    """The stage is None unless the node has our mark."""
    phase: Literal["os", "kubernetes"] | None = None
    """The node is marked for this phase."""
    detail: str = ""
    log: str = ""
    between_tries: bool = False
    """The node is Upgrading, but its Job's last try has failed and the next has not begun."""


class NodesReport(Struct, frozen=True, kw_only=True):
    nodes: tuple[NodeReport, ...] = ()
    problem: str = ""
    """This says why no node can be upgraded here, such as a missing controller, and gives the remedy."""
    foreign_plans: tuple[str, ...] = ()
    busy: str = ""
    """This says which foreign Plan is at work on which node."""


class Outcome(Struct, frozen=True):
    state: Literal["Pending", "InProgress", "Succeeded", "Skipped", "Failed"]
    message: str = ""
    log: str = ""
    difference: str | None = None
    """For a chart that is checked, this says how its Helm release differs from the manifest.

    It is None if the agent does not say.
    """


class LookAtNodes(_Call, frozen=True):
    """Answer with a NodesReport."""


class FetchImage(_Call, frozen=True):
    """Have one node pull the image, and answer with an Outcome. A final Outcome leaves nothing behind."""

    image: str


class MarkNode(_Call, frozen=True):
    """Cordon and mark the node, so that its engines ask for their permits. Answer with an Outcome.

    The call is refused while another node is marked.
    """

    node: str
    work: NodeWork


class AdmitNode(_Call, frozen=True):
    """Hand a marked node to its Plan. Answer with an Outcome, which is Pending while routers leave it."""

    node: str
    work: NodeWork


class ReturnNode(_Call, frozen=True):
    """Undo the mark and the admission. Refuse while the node is Upgrading, except between tries."""

    node: str


class DropPlans(_Call, frozen=True):
    """Remove our Plans, and what they have left. Refuse while a node has the mark."""


class CheckChart(_Call, frozen=True):
    """Answer with an Outcome, and change nothing: Pending, Skipped, or Failed where it could not be done."""

    target: ChartTarget


class UpgradeChart(_Call, frozen=True):
    """Begin the upgrade unless it has begun, and answer with an Outcome.

    After a failure, only a new `attempt` has any effect.
    """

    target: ChartTarget
    attempt: str


class LookAtPackaged(_Call, frozen=True):
    """Answer with an Outcome: whether the distribution's own components are upgraded and available."""


NodeCall = LookAtNodes | FetchImage | MarkNode | AdmitNode | ReturnNode | DropPlans
ChartCall = CheckChart | UpgradeChart | LookAtPackaged
