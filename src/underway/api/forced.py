"""This module defines a failover that a person has forced without the hub.

Each forced failover raises the generation, which forms the high digits of revisions and epochs. So it
outranks whatever the hub has recorded meanwhile, and the rule against late calls does the rest.
"""

from typing import Annotated

from msgspec import Meta

from underway.api.meta import Part

REVISIONS_PER_GENERATION = 10**9
EPOCHS_PER_GENERATION = 10**6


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
