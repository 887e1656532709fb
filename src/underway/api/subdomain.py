"""This module defines the Subdomain, which is one data set."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.dataset_status import DatasetStatus
from underway.api.history import RoleChange
from underway.api.meta import API_VERSION, Kind, Object, Part, Status, Timestamp
from underway.api.record import Record
from underway.api.recovery import Order, Restart
from underway.api.rules import rules
from underway.api.settings import STRICT_RULE, ChosenLayout, OperatorVersion, SubdomainSettings

Role = Literal["active", "standby"]


class SubdomainSpec(SubdomainSettings, frozen=True, kw_only=True):
    """The sub-domain's entry in the Topology. Change it there."""

    operator_version: OperatorVersion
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
    """One data set: an active engine and its standbys. The topology-operator writes it."""

    spec: Annotated[SubdomainSpec, Meta(extra_json_schema=rules(STRICT_RULE))]
    status: SubdomainStatus = SubdomainStatus()


SUBDOMAIN = Kind(API_VERSION, "Subdomain", "subdomains", Subdomain)
