"""This module defines what the rest of Underway may ask of Kubernetes.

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
    """A permission is missing, or a policy of the cluster forbids the request."""


class Unauthorized(Unavailable):
    """The API server does not accept the credentials. Renewing them may help."""


class Unreachable(Unavailable):
    """The API server has not answered."""


@dataclass(frozen=True)
class Output:
    exit_code: int
    text: str


class Kube(Protocol):
    """These calls go straight to the API server.

    Each has a time limit, and raises only `Unavailable` or `Refused`.
    """

    @property
    def namespace(self) -> str: ...

    async def get(self, kind: Kind[T], name: str) -> T | None: ...

    async def list(self, kind: Kind[T], labels: Mapping[str, str] | None = None) -> Sequence[T]:
        """List every object that can be decoded. Any other object is logged and left out.

        A key of `labels` that starts with a dot selects by a field, such as `.metadata.name`.
        """

    async def create(self, kind: Kind[T], manifest: Manifest) -> T: ...

    async def try_create(self, kind: Kind[T], manifest: Manifest) -> T:
        """Return the object as it would be after admission, and store nothing."""

    async def apply(self, kind: Kind[T], manifest: Manifest, manager: str = "underway") -> T:
        """Do a server-side apply. The manifest holds every field that `manager` owns."""

    async def patch(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T:
        """Send a merge patch, or a JSON patch if `change` is a list."""

    async def patch_status(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def delete(self, kind: Kind[T], target: T, grace_s: int | None = None) -> None:
        """Delete that very object, not a later one of its name. It is no error if the object is gone.

        `grace_s` takes the place of a pod's own grace period.
        """

    async def evict(self, pod: Object) -> None:
        """Evict the pod, if it still exists. Raise `Unavailable` while a disruption budget forbids that."""

    async def execute(self, pod: str, container: str, argv: Sequence[str], timeout_s: float) -> Output: ...

    async def log_tail(self, pod: str, container: str) -> str:
        """Return the last lines of the container's log, cut to what fits into a status."""

    async def log(self, pod: str, container: str, lines: int, most_bytes: int, previous: bool) -> str:
        """Return the log's last lines, with their times.

        `previous` selects the run before the last restart.
        """

    async def manifests(self, kind: Kind[T], labels: Mapping[str, str], most: int) -> Sequence[Manifest]:
        """Return the first `most` objects by name, whole, with the fields that `kind` does not know."""

    async def server_version(self) -> str: ...

    async def ask_service(
        self, service: str, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        """Send an HTTP request to a Service, through the API server's proxy."""

    async def ask_pod(self, pod: str, path: str, headers: Mapping[str, str]) -> tuple[int, bytes]:
        """Send a GET through the API server's proxy to a pod, ready or not. `pod` is `name:port`."""

    async def forward(
        self, pod: str, port: int, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        """Send an HTTP request to a pod through a port-forward, for which the API server dials no pod."""


async def list_if_known(kube: Kube, kind: Kind[T]) -> Sequence[T]:
    """List the objects of a kind whose CRD may be missing. Without the CRD there are none."""
    try:
        return await kube.list(kind)
    except NotFound:
        return ()


class Store(Protocol[T]):
    """A store caches the objects of one kind. Writes go to the API server, and show in the store at once."""

    def get(self, name: str) -> T | None: ...

    def all(self) -> Sequence[T]: ...

    def count(self) -> int: ...

    def labelled(self, key: str, value: str) -> Sequence[T]:
        """Return the objects that have this label, without scanning the others."""

    def changes(self) -> AsyncIterator[str]:
        """Yield the name of every object, and then of each object that changes or is deleted."""

    async def refresh(self, name: str) -> T | None:
        """Read the object from the API server, past the cache."""

    async def create(self, manifest: Manifest) -> T:
        """Create the object. Raise `Refused` if the name is taken by an object that is not ours."""

    async def apply(self, manifest: Manifest) -> T: ...

    async def patch(self, name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def patch_status(self, name: str, change: Manifest | Sequence[Manifest]) -> T: ...

    async def delete(self, target: T, grace_s: int | None = None) -> None: ...


class LateStore(Store[T], Protocol[T]):
    """This store is handed out before it is filled. Until then, an object's absence means nothing."""

    filled: asyncio.Event


class Events(Protocol):
    """A role reports what it did here, to its log and as an Event. Reporting never waits and never fails."""

    def normal(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None: ...

    def warning(self, role: str, kind: Kind[T], about: T, reason: str, message: str) -> None: ...
