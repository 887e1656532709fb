"""These messages travel between a dataset's operator and an agent."""

from typing import Literal

from msgspec import Struct

from underway.api import Contents, Dataset, Inputs, MappedFile, Process, Source


class _AboutDataset(Struct, frozen=True, tag=True, omit_defaults=True):
    subdomain: str
    dataset: str


class LookAtDataset(_AboutDataset, frozen=True):
    """Answer with a DatasetReport, and from now on say when the dataset's loaders or ConfigMap change."""

    read_from: Process | None
    source: Source | None


class Ticket(Struct, frozen=True):
    """A ticket says what one loader is for."""

    target: Process
    inputs: Inputs
    attempt: int


class RunLoader(_AboutDataset, frozen=True):
    revision: int
    ticket: Ticket
    settings: Dataset
    file: str | None
    """This is the file's key in the ConfigMap."""
    content: bytes | None = None
    """This is that file's content, for a cluster other than the hub. Only the hub has the ConfigMap."""


class ReadFile(_AboutDataset, frozen=True):
    """Answer with the file's bytes."""

    config_map: str
    file: str


class DropLoaders(_AboutDataset, frozen=True):
    """Remove the dataset's loader Jobs. Their pods are reported until they have ended."""


class MarkLoaded(_AboutDataset, frozen=True):
    """Note in the engine what a user's own loader has put into that very process."""

    revision: int
    target: Process
    contents: Contents


DatasetCall = LookAtDataset | ReadFile | RunLoader | DropLoaders | MarkLoaded


class LoaderReport(Struct, frozen=True, kw_only=True):
    ticket: Ticket
    outcome: Literal["Running", "Succeeded", "Failed", "Refused"]
    """Refused is a failure that is unlikely to pass by itself."""
    detail: str = ""
    dropped: bool = False
    """The loader's Job has gone, and only its pod is left."""
    may_write: bool
    silent_until: str | None = None
    """This is the loader's own deadline, if its node should have ended it by now and has not said so."""


class DatasetReport(_AboutDataset, frozen=True, kw_only=True):
    loaders: tuple[LoaderReport, ...] = ()
    loaded: Contents | None = None
    """This is read from the engine after the loaders were looked at."""
    read_problem: str = ""
    file: MappedFile | None = None
    file_problem: str = ""
    needs_encoding: bool = False
    """The file is not UTF-8, and has no byte-order mark that says what it is."""


class DatasetNews(_AboutDataset, frozen=True):
    """The dataset is worth another look."""
