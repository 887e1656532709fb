"""This module defines what all Kubernetes objects share."""

import builtins
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from underway.api.schema import keyed_by

GROUP = "underway.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """A part of a resource. Unknown fields are ignored, so that an older reader copes with a newer writer."""


class Metadata(Part, frozen=True, kw_only=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = "0"
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()


class Object(Part, frozen=True, kw_only=True):
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def full_name(self) -> str:
        """This name is unique across namespaces."""
        return f"{self.metadata.namespace}/{self.name}"

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None


class Unparsed(Object, frozen=True, kw_only=True):
    """This object's spec stays as it was written, with the fields that no type of ours has."""

    spec: dict[str, Any] = {}


T = TypeVar("T", bound=Object, covariant=True)
Other = TypeVar("Other", bound=Object)


@dataclass(frozen=True)
class Kind(Generic[T]):
    """A kind says where its objects live in the API, and which type they are read into."""

    api_version: str
    name: str
    plural: str
    type: type[T]
    namespaced: bool = True

    def read_as(self, other: builtins.type[Other]) -> "Kind[Other]":
        """Return the same kind with another type, for a reader that needs other fields, or fewer."""
        return Kind(self.api_version, self.name, self.plural, other, self.namespaced)

    def reference(self, to: Object) -> dict[str, str]:
        return {"apiVersion": self.api_version, "kind": self.name, "name": to.name, "uid": to.metadata.uid}


Timestamp = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class Condition(Part, frozen=True, kw_only=True):
    """One aspect of the object's present state."""

    type: Annotated[str, Meta(description="The aspect.")]
    status: Annotated[Literal["True", "False", "Unknown"], Meta(description="Whether it holds.")]
    reason: Annotated[str, Meta(description="Why, in one word.")]
    message: Annotated[str, Meta(description="Why, in a sentence.")]
    observed_generation: Annotated[int, Meta(description="The generation of the spec that this describes.")]
    last_transition_time: Annotated[Timestamp, Meta(description="When the status last changed.")]


class Status(Part, frozen=True, kw_only=True):
    observed_generation: Annotated[
        int, Meta(description="The generation of the spec that this describes; -1 before the first look.")
    ] = -1
    conditions: Annotated[
        tuple[Condition, ...],
        Meta(
            description="The present state, by aspect.",
            extra_json_schema=keyed_by("type"),
        ),
    ] = ()

    def condition(self, type_: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type_), None)

    def current(self, type_: str, generation: int) -> Condition | None:
        """Return the condition, if it describes exactly that generation."""
        found = self.condition(type_)
        return found if found and found.observed_generation == generation else None

    def holds(self, type_: str, generation: int) -> bool:
        """Return whether the condition is true, and describes exactly that generation."""
        found = self.current(type_, generation)
        return found is not None and found.status == "True"
