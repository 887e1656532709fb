"""This module defines a dataset's status, which is all the state that its operator or a successor has."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part, Timestamp
from underway.api.record import Process

DatasetState = Literal["Waiting", "Loading", "Loaded", "Failed", "Refused"]


class Contents(Part, frozen=True, kw_only=True):
    """What the engine was last found to hold."""

    version: Annotated[str, Meta(description="The dataset's version.")]
    checksum: Annotated[str, Meta(description="Of the rows, or of the settings of a user's own loader.")]
    rows: Annotated[int, Meta(description="How many rows. Only the built-in loaders count them.")] = 0


class Inputs(Part, frozen=True, kw_only=True):
    """What a load is made from."""

    settings: Annotated[str, Meta(description="A digest of the version, the source and the table settings.")]
    file: Annotated[str | None, Meta(description="A digest of the file in the ConfigMap.")] = None


class Verified(Part, frozen=True, kw_only=True):
    """The last load that succeeded. Other inputs under the same version are put to a loader again."""

    inputs: Inputs
    checksum: Annotated[str, Meta(description="The checksum that they gave.")]


class LoadFailure(Part, frozen=True, kw_only=True):
    """Why the last attempt failed."""

    cause: Annotated[str, Meta(description="In the loader's words.")]
    count: Annotated[int, Meta(description="How many attempts in a row have failed.")]
    lasting: Annotated[bool, Meta(description="Whether it is unlikely to pass by itself.")]
    next_attempt: Annotated[Timestamp, Meta(description="When it is tried again.")]


class DatasetStatus(Part, frozen=True, kw_only=True):
    """One dataset, as its operator last saw it."""

    name: Annotated[str, Meta(description="The dataset's name.")]
    observed_generation: Annotated[int, Meta(description="The generation of the spec that this describes.")]
    state: Annotated[DatasetState, Meta(description="How far the wanted version has got, in one word.")]
    message: Annotated[str, Meta(description="The same in a sentence.")]
    loaded: Contents | None = None
    seen_in: Annotated[
        Process | None, Meta(description="The run of the active that `loaded` is true of.")
    ] = None
    engine_needed: Annotated[
        str | None, Meta(description="The earliest engine that can work from what may be in the engines.")
    ] = None
    inputs: Inputs | None = None
    attempt: Annotated[int, Meta(description="Rises when a loader's outcome has been taken in.")] = 0
    failure: LoadFailure | None = None
    verified: Verified | None = None
