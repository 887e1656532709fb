"""This module defines the Engine, which is one copy of a data set, in the cluster where it runs."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.history import Forced
from underway.api.homes import NodeRule
from underway.api.meta import API_VERSION, Kind, Object, Part, Status, Timestamp
from underway.api.recovery import Order
from underway.api.schema import rule, rules
from underway.api.settings import EngineSettings, SubdomainName

EnginePhase = Literal["Pending", "Stopping", "WaitingForPods", "Starting", "Running", "Disabled", "Removing"]


class EngineSpec(EngineSettings, frozen=True, kw_only=True):
    """What to run. A change may restart the engine, so only the holder of the permit gets one."""

    subdomain: SubdomainName
    approved_template: Annotated[
        str | None, Meta(description="The last pod template for which a person approved a restart.")
    ] = None
    in_place: Annotated[
        bool,
        Meta(description="Whether the pod stays as it is, though a new pod template waits for approval."),
    ] = False
    nodes: Annotated[tuple[NodeRule, ...], Meta(description="Where its pod may go.")] = ()
    order: Annotated[Order | None, Meta(description="The last recovery that was ordered for it.")] = None


class TaskResult(Part, frozen=True, kw_only=True):
    """How a task that runs once has ended."""

    pod: Annotated[str, Meta(description="The UID of the pod that it acted on, and its count of restarts.")]
    succeeded: Annotated[bool, Meta(description="Whether it did its job.")]
    message: Annotated[str, Meta(description="What happened.")]
    finished_at: Annotated[Timestamp, Meta(description="When it ended.")]


class ComponentStatus(Part, frozen=True, kw_only=True):
    """A component that has been started, and has been neither stopped nor lost since."""

    name: Annotated[str, Meta(description="The component's name.")]
    pod: Annotated[str, Meta(description="The UID of the pod in which it was started.")]


class EngineStatus(Status, frozen=True, kw_only=True):
    """The state of the engine's pods. Its role is in the Subdomain."""

    phase: Annotated[EnginePhase, Meta(description="The step that the engine-operator has reached.")] = (
        "Pending"
    )
    node: Annotated[str | None, Meta(description="The node that it runs on.")] = None
    address: Annotated[str | None, Meta(description="Where routers and other engines reach it.")] = None
    revision: Annotated[
        int,
        Meta(
            description="The highest revision of the record that a call has carried. Lower ones are refused.",
            extra_json_schema=rules(rule("self >= oldSelf", "the revision cannot go back")),
        ),
    ] = 0
    forced: Forced | None = None
    pending_template: Annotated[
        str | None,
        Meta(description="The digest of this Underway's pod template, where the engine runs another one."),
    ] = None
    losses: Annotated[
        tuple[Timestamp, ...], Meta(description="When it recently lost its pod. Too many disable it.")
    ] = ()
    reseeded: Annotated[str | None, Meta(description="The last order for which its data was erased.")] = None
    set_aside: Annotated[
        tuple[str, ...],
        Meta(description="The folders on its volume with data that no other engine may have."),
    ] = ()
    starter: Annotated[TaskResult | None, Meta(description="The engine-starter's last result.")] = None
    stopper: Annotated[TaskResult | None, Meta(description="The engine-stopper's last result.")] = None
    components: Annotated[
        tuple[ComponentStatus, ...], Meta(description="The components of a custom engine that are started.")
    ] = ()


class Engine(Object, frozen=True, kw_only=True):
    """One copy of a sub-domain's data. The topology-agent writes it."""

    spec: EngineSpec
    status: EngineStatus = EngineStatus()


ENGINE = Kind(API_VERSION, "Engine", "engines", Engine)
