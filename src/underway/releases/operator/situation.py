"""This module holds the facts that a decision about a release may rest on, and the steps it can yield."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from underway.api import Failure, Release, Run, Target, Wait, names
from underway.clusters.link.upgrades import ChartCall, NodeCall, NodesReport, Outcome
from underway.releases.operator.tenants import Tenant


@dataclass(frozen=True, kw_only=True)
class Situation:
    release: Release
    run: Run
    target: Target | None
    """The target is None if the pinned copy is lost, and cannot be had again."""
    nodes: NodesReport | None
    """These are the nodes of the present stage's cluster, if that stage is about nodes."""
    refusal: str = ""
    """This says why that cluster's agent, though connected, has not reported its nodes."""
    tenants: Sequence[Tenant]
    unapplied: str | None
    """This says why the Topology is not Ready."""
    clusters: Set[str]
    """These are all the clusters that have not left or been forgotten."""
    connected: Set[str]
    departing: Set[str] = frozenset()
    """These clusters are leaving, or their agent is terminating."""
    date: datetime

    @property
    def ending(self) -> str | None:
        """This says why the run is to end unfinished, if it is."""
        if is_given_up(self.release):
            return "it was deleted" if self.release.deleting else "a person has aborted it"
        return None if is_for(self.release, self.run) else "the spec now asks for something else"

    @property
    def halted(self) -> bool:
        """Return whether nothing new may begin. A node that has not been admitted is then given back."""
        return bool(self.ending or self.run.failure or self.release.spec.paused or self.target is None)

    def overdue(self, wait: Wait) -> bool:
        said = self.release.status.waiting
        return (
            said is not None and wait.continues(said) and datetime.fromisoformat(said.deadline) <= self.date
        )


@dataclass(frozen=True)
class Note:
    """Store this run. A note that has a reason is recorded as an Event too."""

    run: Run
    reason: str = ""
    message: str = ""


@dataclass(frozen=True)
class Ask:
    """Make one call to an agent."""

    cluster: str
    call: NodeCall | ChartCall
    first: Note | None = None
    """This note is stored before the call, since a later leader must know it if the call has been made."""
    then: Note | None = None
    judge: Callable[[Outcome], Note | Wait] | None = None
    """This function judges the answer, for a call that returns an Outcome."""


@dataclass(frozen=True)
class Reserve:
    """Tell each of these sub-domains whether the release is yet to stop its engines."""

    wanted: Mapping[str, bool]


Step = Note | Ask | Reserve | Wait


def failing(run: Run, cluster: str, subject: str, message: str, log: str = "") -> Note:
    failure = Failure(cluster=cluster, subject=subject, message=message, log=log)
    return Note(replace(run, failure=failure), "Failed", failure.sentence)


def is_given_up(release: Release) -> bool:
    return (
        release.deleting or release.metadata.annotations.get(names.ABORT_ANNOTATION) == release.spec.version
    )


def is_for(release: Release, run: Run) -> bool:
    """Return whether the run is the one that the spec asks for."""
    return (run.source, set(run.selection)) == (release.spec.source, set(release.spec.clusters))


def retry_request(release: Release) -> str:
    return release.metadata.annotations.get(names.RETRY_ANNOTATION, "")
