"""This module defines how changes of the active are remembered, those forced without the hub among them."""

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


REVISIONS_PER_GENERATION = 10**9
EPOCHS_PER_GENERATION = 10**6
"""Each forced failover raises the generation, which forms the high digits of revisions and epochs.

So it outranks whatever the hub has recorded meanwhile, and the rule against late calls does the rest.
"""


class Forced(Part, frozen=True, kw_only=True):
    """A person has made this engine the active, while the hub was gone."""

    generation: Annotated[int, Meta(description="It outranks every epoch of an earlier generation.")]
    identity: Annotated[str, Meta(description="The data set that the engine held.")]

    @property
    def revision(self) -> int:
        return self.generation * REVISIONS_PER_GENERATION

    @property
    def epoch(self) -> int:
        return self.generation * EPOCHS_PER_GENERATION
