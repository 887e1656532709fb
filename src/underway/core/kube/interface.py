"""What the rest of Underway may ask of Kubernetes.

Everything is scoped to one namespace, or else to all of them; an object then goes by its `full_name`.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from underway.api import Kind, Object
from underway.core import Refused, Unavailable

T = TypeVar("T", bound=Object)
Manifest = dict[str, Any]


def full_name(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


class Conflict(Unavailable):
    """Someone else wrote first. Read again and decide again."""


class NotFound(Refused):
    """There is no such object, or no such kind."""


class Forbidden(Refused):
    """A right is missing, or a policy of the cluster stands against it."""


class Unauthorized(Unavailable):
    """The credentials are not accepted, which a renewal may mend."""


class Unreachable(Unavailable):
    """The API server has not answered."""


@dataclass(frozen=True)
class Output:
    exit_code: int
    text: str


class Kube(Protocol):
    """Direct calls. Each is bounded in time, and raises only `Unavailable` or `Refused`."""

    @property
    def namespace(self) -> str: ...

    async def get(self, kind: Kind[T], name: str) -> T | None: ...

    async def list(self, kind: Kind[T], labels: Mapping[str, str] | None = None) -> Sequence[T]:
        """Every object that can be read. One that cannot is logged and left out."""

    async def create(self, kind: Kind[T], manifest: Manifest) -> T: ...

    async def apply(self, kind: Kind[T], manifest: Manifest, manager: str = "underway") -> T:
        """Server-side apply: the manifest holds every field that `manager` owns."""

    async def patch(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T:
        """A merge patch, or a JSON patch where `change` is a list."""

    async def patch_status(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def delete(self, kind: Kind[T], target: T, grace_s: int | None = None) -> None:
        """Delete that very object, not a later one of its name. One that is gone is no error.

        `grace_s` takes the place of a pod's own grace period.
        """

    async def evict(self, pod: Object) -> None:
        """Unavailable while a budget forbids it. One that is gone is no error."""

    async def execute(self, pod: str, container: str, argv: Sequence[str], timeout_s: float) -> Output: ...

    async def log_tail(self, pod: str, container: str) -> str:
        """Its last lines, cut to what fits into a status."""

    async def log(self, pod: str, container: str, lines: int, most_bytes: int, previous: bool) -> str:
        """Its last lines, with their times. `previous` is the run before the last restart."""

    async def manifests(self, kind: Kind[T], labels: Mapping[str, str], most: int) -> Sequence[Manifest]:
        """Whole objects, with the fields that `kind` does not know. The first `most`, by name."""

    async def server_version(self) -> str: ...

    async def ask_service(
        self, service: str, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        """An HTTP request to a Service, through the API server's proxy."""

    async def ask_pod(self, pod: str, path: str, headers: Mapping[str, str]) -> tuple[int, bytes]:
        """Likewise a GET to `name:port`, whether it is ready or not."""


class Store(Protocol[T]):
    """The objects of one kind, in memory. Writes go to the API server, and a reader sees its own."""

    def get(self, name: str) -> T | None: ...

    def all(self) -> Sequence[T]: ...

    def count(self) -> int: ...

    def labelled(self, key: str, value: str) -> Sequence[T]:
        """Those with that label, without a look at the others."""

    def changes(self) -> AsyncIterator[str]:
        """The name of every object, then of each that changes or goes."""

    async def refresh(self, name: str) -> T | None:
        """Read past the cache."""

    async def create(self, manifest: Manifest) -> T:
        """Refused where the name is taken by an object that is not ours."""

    async def apply(self, manifest: Manifest) -> T: ...

    async def patch(self, name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def patch_status(self, name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def delete(self, target: T, grace_s: int | None = None) -> None: ...


class LateStore(Store[T], Protocol[T]):
    """One that is handed out before it is full. Until then, an object's absence means nothing."""

    filled: asyncio.Event


class Events(Protocol):
    """Says what a role did, in its log and as an Event. It never waits and never fails."""

    def normal(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None: ...

    def warning(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None: ...
