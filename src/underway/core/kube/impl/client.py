"""This module calls the API server.

lightkube's own verbs are not used: its watch hangs on a silent stall and skips deletions after a
410, it ignores Retry-After, and one bad object fails a whole list.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2 as httpx
import msgspec
from lightkube.core.exceptions import ConfigError

from underway.api import Kind, Object
from underway.core import Refused, Unavailable
from underway.core.kube.impl.port_forward import exchange
from underway.core.kube.interface import (
    Conflict,
    Forbidden,
    Manifest,
    NotFound,
    Output,
    Unauthorized,
    Unreachable,
    full_name,
)
from underway.core.kube.lanes import Lanes
from underway.core.kube.pods import POD

T = TypeVar("T", bound=Object)

EVERYWHERE = ""

_CALL_S = 10.0
_PAGE = 500
_THROTTLED_TRIES = 3
_LONGEST_RETRY_AFTER_S = 5.0
# Strict: a CRD that is older than we are must refuse a field by name, not drop it in silence.
_WRITING = {"fieldManager": "underway", "fieldValidation": "Strict"}


class Expired(Unavailable):
    """The API server no longer has the history that a watch asked for."""


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] = []


class Change(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Cause(msgspec.Struct):
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Outcome(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class Client:
    def __init__(self, http: httpx.AsyncClient, namespace: str, lanes: Lanes) -> None:
        self._http = http
        self._lanes = lanes
        self.namespace = namespace

    def everywhere(self) -> "Client":
        return Client(self._http, EVERYWHERE, self._lanes)

    def within(self, namespace: str) -> "Client":
        return Client(self._http, namespace, self._lanes)

    def apart(self) -> "Client":
        """Return a client whose calls never queue behind this client's."""
        return Client(self._http, self.namespace, Lanes())

    def key(self, namespace: str, name: str) -> str:
        """Return the name by which this client knows an object."""
        return full_name(namespace, name) if self.namespace == EVERYWHERE else name

    async def get(self, kind: Kind[T], name: str) -> T | None:
        try:
            return _decode(kind, await self._call("GET", self._path(kind, name)))
        except NotFound:
            return None

    async def list(self, kind: Kind[T], labels: Mapping[str, str] | None = None) -> Sequence[T]:
        items, _ = await self.list_raw(kind, labels or {})
        return [item for raw in items if (item := readable(kind, raw))]

    async def list_raw(
        self, kind: Kind[T], labels: Mapping[str, str], enough: float = math.inf
    ) -> tuple[Sequence[msgspec.Raw], str]:
        """Return the objects, undecoded, and the version from which to watch."""
        items = []
        query = _selectors(labels) | {"limit": str(min(_PAGE, enough))}
        while True:
            try:
                page = msgspec.json.decode(await self._call("GET", self._path(kind), query), type=_Page)
            except NotFound as error:
                # The API server's own answer names nothing.
                raise NotFound(f"this cluster has no CRD for {kind.plural} of {kind.api_version}") from error
            items += page.items
            if not page.metadata.next_page or len(items) >= enough:
                return items, page.metadata.resource_version
            query["continue"] = page.metadata.next_page

    async def watch(
        self,
        kind: Kind[T],
        labels: Mapping[str, str],
        version: str,
        seconds: int,
        on_open: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[Change]:
        """Yield the changes since `version`.

        The server ends the watch after `seconds`, so a longer silence is a stall.
        """
        query = _selectors(labels) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        timeout = httpx.Timeout(_CALL_S, read=seconds * 1.25)
        with self._translated():
            async with self._http.stream("GET", self._path(kind), params=query, timeout=timeout) as response:
                if response.is_error:
                    await asyncio.sleep(_retry_after_s(response))
                    raise _failure(response.status_code, await response.aread())
                on_open()
                rest = b""
                async for chunk in response.aiter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        change = msgspec.json.decode(line, type=Change)
                        if change.type == "ERROR":
                            raise _failure(
                                msgspec.json.decode(change.object, type=_Outcome).code, change.object
                            )
                        yield change

    async def create(self, kind: Kind[T], manifest: Manifest) -> T:
        return await self._create(kind, manifest, _WRITING)

    async def try_create(self, kind: Kind[T], manifest: Manifest) -> T:
        return await self._create(kind, manifest, _WRITING | {"dryRun": "All"})

    async def _create(self, kind: Kind[T], manifest: Manifest, query: Mapping[str, str]) -> T:
        path = self._path(kind, self.key(manifest["metadata"].get("namespace", ""), ""))
        return _decode(kind, await self._call("POST", path, query, _typed(kind, manifest)))

    async def apply(self, kind: Kind[T], manifest: Manifest, manager: str = "underway") -> T:
        metadata = manifest["metadata"]
        path = self._path(kind, self.key(metadata.get("namespace", ""), metadata["name"]))
        query = _WRITING | {"force": "true", "fieldManager": manager}
        return _decode(
            kind, await self._call("PATCH", path, query, _typed(kind, manifest), "apply-patch+yaml")
        )

    async def patch(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T:
        return await self._patch(kind, self._path(kind, name), change)

    async def patch_status(self, kind: Kind[T], name: str, change: Manifest | Sequence[Manifest]) -> T:
        return await self._patch(kind, f"{self._path(kind, name)}/status", change)

    async def _patch(self, kind: Kind[T], path: str, change: Manifest | Sequence[Manifest]) -> T:
        form = "merge-patch+json" if isinstance(change, dict) else "json-patch+json"
        return _decode(kind, await self._call("PATCH", path, _WRITING, change, form))

    async def delete(self, kind: Kind[T], target: T, grace_s: int | None = None) -> None:
        options: Manifest = {"preconditions": {"uid": target.metadata.uid}, "propagationPolicy": "Background"}
        options |= {} if grace_s is None else {"gracePeriodSeconds": grace_s}
        with contextlib.suppress(NotFound, Conflict):
            path = self._path(kind, self.key(target.metadata.namespace, target.name))
            await self._call("DELETE", path, body=options)

    async def evict(self, pod: Object) -> None:
        path = f"{self._path(POD, self.key(pod.metadata.namespace, pod.name))}/eviction"
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        eviction["deleteOptions"] = {"preconditions": {"uid": pod.metadata.uid}}
        # Avoid _call, which would take a budget's refusal for throttling, and sit out its Retry-After.
        with self._translated():
            response = await self._http.post(path, json=eviction, timeout=_CALL_S)
        if response.is_error and response.status_code != 404:
            raise _failure(response.status_code, response.content)

    async def execute(self, pod: str, container: str, argv: Sequence[str], timeout_s: float) -> Output:
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/exec"
        query = {"container": container, "command": [*argv], "stdout": "true", "stderr": "true"}
        text, frame = b"", b""
        try:
            async with (
                asyncio.timeout(timeout_s),
                self._http.websocket(path, subprotocols=["v4.channel.k8s.io"], params=query) as socket,
            ):
                # The first byte is the channel, and channel 3 brings the outcome.
                while not (frame.startswith(b"\x03") and frame[1:]):
                    text = (text + frame[1:])[-4096:]
                    frame = await socket.receive_bytes()
        except Exception as error:  # the WebSocket layer has no common base, and raises groups
            raise Unavailable(f"cannot run a command in pod {pod}: {error!r}") from error
        outcome = msgspec.json.decode(frame[1:], type=_Outcome)
        if outcome.reason == "NonZeroExitCode":
            return Output(int(outcome.details.causes[0].message), text.decode(errors="replace"))
        if outcome.message:
            raise Unavailable(f"cannot run a command in pod {pod}: {outcome.message}")
        return Output(0, text.decode(errors="replace"))

    async def log_tail(self, pod: str, container: str) -> str:
        query = {"container": container, "tailLines": "20", "limitBytes": "65536"}
        log = await self._call("GET", f"{self._path(POD, pod)}/log", query)
        return log.decode(errors="replace").strip()[-2000:]

    async def log(self, pod: str, container: str, lines: int, most_bytes: int, previous: bool) -> str:
        query = {"container": container, "tailLines": str(lines), "limitBytes": str(most_bytes)}
        query |= {"timestamps": "true", "previous": str(previous).lower()}
        return (await self._call("GET", f"{self._path(POD, pod)}/log", query)).decode(errors="replace")

    async def manifests(self, kind: Kind[T], labels: Mapping[str, str], most: int) -> Sequence[Manifest]:
        items, _ = await self.list_raw(kind, labels, most)
        return [_typed(kind, msgspec.json.decode(raw)) for raw in items[:most]]

    async def server_version(self) -> str:
        return str(msgspec.json.decode(await self._call("GET", "/version"))["gitVersion"])

    async def ask_service(
        self, service: str, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        return await self._ask(f"services/{service}/proxy{path}", method, headers, body)

    async def ask_pod(self, pod: str, path: str, headers: Mapping[str, str]) -> tuple[int, bytes]:
        return await self._ask(f"pods/{pod}/proxy{path}", "GET", headers, b"")

    async def forward(
        self, pod: str, port: int, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        url, query = f"{self._path(POD, pod)}/portforward", {"ports": str(port)}
        try:
            async with (
                asyncio.timeout(2 * _CALL_S),
                self._http.websocket(url, subprotocols=["v4.channel.k8s.io"], params=query) as socket,
            ):
                return await exchange(socket.send_bytes, socket.receive_bytes, method, path, headers, body)
        except Exception as error:  # the WebSocket layer has no common base, and raises groups
            raise Unavailable(f"cannot forward a port to pod {pod}: {error!r}") from error

    async def _ask(
        self, path: str, method: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        url = f"/api/v1/namespaces/{self.namespace}/{path}"
        with self._translated():
            response = await self._http.request(
                method, url, headers=headers, content=body, timeout=2 * _CALL_S
            )
        return response.status_code, response.content

    async def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        form: str = "json",
    ) -> bytes:
        content = None if body is None else msgspec.json.encode(body)
        headers = {"Content-Type": f"application/{form}"}
        with self._translated():
            for tries_left in reversed(range(_THROTTLED_TRIES)):
                async with self._lanes.turn(), asyncio.timeout(_CALL_S):
                    response = await self._http.request(
                        method, path, params=query, content=content, headers=headers
                    )
                if response.status_code != 429 or not tries_left:
                    break
                await asyncio.sleep(_retry_after_s(response))
        if response.is_error:
            raise _failure(response.status_code, response.content)
        return response.content

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                # The file is a credential plugin or a token. A socket's error names no file.
                raise Unauthorized(f"cannot get credentials for the cluster: {error}") from error
            timed_out = isinstance(error, httpx.TimeoutException | TimeoutError)
            cause = "it timed out" if timed_out else str(error) or type(error).__name__
            raise Unreachable(f"no answer from the API server at {self._http.base_url}: {cause}") from error
        except ConfigError as error:
            raise Refused(f"cannot get credentials for the cluster: {error}") from error

    def _path(self, kind: Kind[T], name: str = "") -> str:
        root = "/api/v1" if kind.api_version == "v1" else f"/apis/{kind.api_version}"
        namespace = self.namespace
        if namespace == EVERYWHERE:
            namespace, _, name = name.partition("/")
        scope = f"/namespaces/{quote(namespace, safe='')}" if kind.namespaced and namespace else ""
        return f"{root}{scope}/{kind.plural}" + (f"/{quote(name, safe='')}" if name else "")


def readable(kind: Kind[T], raw: msgspec.Raw) -> T | None:
    try:
        return _decode(kind, raw)
    except Refused as error:
        logging.getLogger("kube").error("%s", error)
        return None


def _decode(kind: Kind[T], content: bytes | msgspec.Raw) -> T:
    try:
        return msgspec.json.decode(content, type=kind.type)
    except msgspec.ValidationError as error:
        name = msgspec.json.decode(content, type=Object).name
        raise Refused(f"cannot read {kind.name} {name}: {error}") from error


def _typed(kind: Kind[T], manifest: Manifest) -> Manifest:
    return {"apiVersion": kind.api_version, "kind": kind.name} | manifest


def _selectors(labels: Mapping[str, str]) -> dict[str, str]:
    terms = [f"{key}={value}" for key, value in labels.items()]
    return {
        "labelSelector": ",".join(each for each in terms if not each.startswith(".")),
        "fieldSelector": ",".join(each[1:] for each in terms if each.startswith(".")),
    }


def _retry_after_s(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "")
    return min(float(asked), _LONGEST_RETRY_AFTER_S) if asked.isdecimal() else 0.2


def _failure(code: int, content: bytes | msgspec.Raw) -> Exception:
    try:
        outcome = msgspec.json.decode(content, type=_Outcome)
    except msgspec.DecodeError:
        outcome = _Outcome()
    message = outcome.message or f"the API server answered {code}"
    if code == 404:
        return NotFound(message)
    # A JSON patch whose test fails is the one 422 that names no field.
    if code == 409 or (code == 422 and not outcome.details.causes and "server rejected" in message):
        return Conflict(message if code == 409 else "the object has changed since it was read")
    if code == 410:
        return Expired(message)
    if code == 401:
        return Unauthorized(f"the API server does not accept the credentials: {message}")
    if code == 403:
        return Forbidden(message)
    return Unavailable(message) if code in (408, 429) or code >= 500 else Refused(message)
