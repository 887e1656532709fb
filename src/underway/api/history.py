"""This module defines how changes of the active are remembered."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part, Timestamp


class Move(Part, frozen=True, kw_only=True):
    """One change of the active."""

    epoch: Annotated[int, Meta(description="The epoch that it began.")]
    kind: Annotated[
        Literal["Switchover", "Failover", "Choice", "Adoption"],
        Meta(description="Planned, automatic, a person's, or one that the hub has learnt of afterwards."),
    ]
    why: Annotated[str, Meta(description="What set it off.")]
    old: Annotated[str, Meta(description="The engine that was active before.")]
    new: Annotated[str, Meta(description="The engine that became active.")]
    old_position: Annotated[int | None, Meta(description="The old active's last position, if known.")] = None
    new_position: Annotated[int, Meta(description="The new active's position when it was promoted.")]
    history: Annotated[str, Meta(description="The history that these positions belong to.")]
    proof: Annotated[str, Meta(description="How the old active was known to take no more writes.")]


class Stages(Part, frozen=True, kw_only=True):
    """How long each stage took."""

    detect_ms: Annotated[
        int, Meta(description="From this leader's last sign of the old active to the decision.")
    ]
    fence_ms: Annotated[int, Meta(description="From there until the new active could be promoted.")]
    promote_ms: Annotated[int, Meta(description="From there until it could take writes.")]
    route_ms: Annotated[int, Meta(description="From there until the routers led to it.")]


class RoleChange(Part, frozen=True, kw_only=True):
    """One change of the active. It may have no stages if the leader changed on the way."""

    at: Annotated[Timestamp, Meta(description="When it was first seen.")]
    move: Move
    stages: Stages | None = None
