"""This module defines the record of where the launch queue has put an engine."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part


class NodeRule(Part, frozen=True, kw_only=True):
    """One term of a pod's required node affinity."""

    key: Annotated[str, Meta(description="A node label.")]
    operator: Annotated[Literal["In", "NotIn", "Exists"], Meta(description="As in a node selector.")]
    values: Annotated[tuple[str, ...], Meta(description="Empty for Exists.")] = ()


class AppliedConstraint(Part, frozen=True, kw_only=True):
    """A constraint, as it applies to one engine that has been launched."""

    words: tuple[str, ...]
    used: tuple[str | None, ...] = ()
    """The other engines' nodes have these values in the field. None stands for a node without the field."""


class Home(Part, frozen=True, kw_only=True):
    """Where an engine was launched. It stays there, with its volume."""

    engine: Annotated[str, Meta(description="The engine's name.")]
    cluster: Annotated[str, Meta(description="The only cluster whose word on this engine counts.")]
    nodes: Annotated[
        tuple[NodeRule, ...], Meta(description="What the constraints have left of its nodes.")
    ] = ()
    landed: Annotated[bool, Meta(description="Its pod has had a node. Until then the launch can fail.")] = (
        False
    )
