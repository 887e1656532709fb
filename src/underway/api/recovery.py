"""This module defines the restarts and reseeds that are ordered for an engine."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part, Timestamp


class Order(Part, frozen=True, kw_only=True):
    """A recovery of one engine. It is carried out once, under the permit."""

    id: Annotated[str, Meta(description="Tells this order from every other.")]
    engine: Annotated[str, Meta(description="The engine's name.")]
    action: Annotated[
        Literal["Restart", "Reseed"], Meta(description="Reseed erases its data, so that it copies afresh.")
    ]
    why: Annotated[str, Meta(description="What it is for.")]
    by_person: Annotated[bool, Meta(description="Whether a person gave it, and not the health checker.")]


class Restart(Part, frozen=True, kw_only=True):
    """A restart that counts against the engine's budget."""

    engine: Annotated[str, Meta(description="The engine's name.")]
    at: Annotated[Timestamp, Meta(description="When it was ordered.")]
    reseed: Annotated[bool, Meta(description="Whether its data was set aside too.")] = False
