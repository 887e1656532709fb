"""This module defines the Subdomain, which is one data set."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.dataset_status import DatasetStatus
from underway.api.history import RoleChange
from underway.api.meta import API_VERSION, Kind, Object, Part, Status, Timestamp
from underway.api.names import UNINSTALLED_ANNOTATION, subdomain_labels
from underway.api.record import Record
from underway.api.recovery import Order, Restart
from underway.api.schema import rules
from underway.api.settings import STRICT_RULE, ChosenLayout, SubdomainSettings
from underway.api.users import LoginStatus

Role = Literal["active", "standby"]


class SubdomainSpec(SubdomainSettings, frozen=True, kw_only=True):
    """What to run. If the Topology has the sub-domain, this is its entry there, and is changed there."""

    operator_version: Annotated[
        str, Meta(description="The version of Underway that wrote this. Leave it out of one that you write.")
    ] = ""
    layout: ChosenLayout = "compact"


class Member(Part, frozen=True, kw_only=True):
    """One engine, as its agent last reported it."""

    name: Annotated[str, Meta(description="The Engine's name.")]
    role: Annotated[Role, Meta(description="Its role in the record.")]
    cluster: Annotated[str | None, Meta(description="The cluster that it runs in.")] = None
    node: Annotated[str | None, Meta(description="The node that it runs on.")] = None
    image: Annotated[str | None, Meta(description="The image that it was last given.")] = None
    state: Annotated[str, Meta(description="What it is doing, in one word.")]
    pending_template: Annotated[
        str | None, Meta(description="The digest of a new pod template, which waits for approval.")
    ] = None
    set_aside: Annotated[
        tuple[str, ...],
        Meta(description="The folders on its volume with data that no other engine may have."),
    ] = ()


class Waiting(Part, frozen=True, kw_only=True):
    """What it is waiting for."""

    reason: Annotated[str, Meta(description="In one word.")]
    message: Annotated[str, Meta(description="In a sentence.")]
    since: Annotated[Timestamp, Meta(description="When the wait began.")]
    deadline: Annotated[Timestamp, Meta(description="When it counts as stalled.")]
    next: Annotated[str, Meta(description="The command that tells more, or that ends the wait.")]


class SubdomainStatus(Status, frozen=True, kw_only=True):
    """The record, and the state of the engines."""

    record: Record | None = None
    engines: Annotated[tuple[Member, ...], Meta(description="The engines.")] = ()
    datasets: Annotated[tuple[DatasetStatus, ...], Meta(description="The datasets.")] = ()
    logins: Annotated[
        tuple[LoginStatus, ...],
        Meta(description="The declared users, and other logins that have been changed."),
    ] = ()
    waiting: Waiting | None = None
    history: Annotated[tuple[RoleChange, ...], Meta(description="The last changes of the active.")] = ()
    last_unprotected_seconds: Annotated[
        int | None, Meta(description="How long the active was without a partner, the last time.")
    ] = None
    orders: Annotated[tuple[Order, ...], Meta(description="Recoveries that wait for the permit.")] = ()
    restarts: Annotated[
        tuple[Restart, ...],
        Meta(description="The health checker's restarts that still count against a budget."),
    ] = ()


class Subdomain(Object, frozen=True, kw_only=True):
    """One data set: an active engine and its standbys. The topology-operator writes it, or a team does."""

    spec: Annotated[SubdomainSpec, Meta(extra_json_schema=rules(STRICT_RULE))]
    status: SubdomainStatus = SubdomainStatus()

    @property
    def owned(self) -> bool:
        """This tells whether the Topology owns it. A copy under another name has labels that do not fit."""
        return subdomain_labels(self.name).items() <= self.metadata.labels.items()

    @property
    def uninstalled(self) -> bool:
        return UNINSTALLED_ANNOTATION in self.metadata.annotations


SUBDOMAIN = Kind(API_VERSION, "Subdomain", "subdomains", Subdomain)
