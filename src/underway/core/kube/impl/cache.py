"""This module keeps the objects of one kind in memory by list and watch, and folds in our own writes."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from underway.api import Kind, Metadata, Object
from underway.core import Backoff, Clock, Feed, Refused, Unavailable, time_limit
from underway.core.kube.impl.client import Change, Client, Expired, readable
from underway.core.kube.impl.rereads import Rereads
from underway.core.kube.interface import Conflict, Manifest

T = TypeVar("T", bound=Object)

_CATCH_UP_S = 2.0
_REPLAY_GAP_S = 0.25
"""A new watch begins with all that was missed, so a gap of this length is taken for the end of that."""


class _Bookmark(msgspec.Struct, rename="camel"):
    resource_version: str
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Envelope(msgspec.Struct):
    metadata: _Bookmark


class Cache(Generic[T]):
    """A cached object never goes back to an older version, in whatever order answers and events arrive."""

    def __init__(
        self, client: Client, kind: Kind[T], labels: Mapping[str, str], clock: Clock, watch_s: int
    ) -> None:
        self._client = client
        self._kind = kind
        self._labels = labels
        self._clock = clock
        self._watch_s = watch_s
        self._objects: dict[str, T] = {}
        self._indexes: dict[str, dict[str, set[str]]] = {}
        """For each label that has been asked for, this maps the label's values to the objects' names."""
        self._seen_gone: set[str] = set()
        """These are the UIDs of objects that we know are deleted, before the watch has told us."""
        self._version = 0
        self._caught_up = False
        self._heard_at = clock.now()
        self._feed = Feed(lambda: self._objects)
        self._rereads = Rereads(self._read_one, self._read_all)
        self.filled = asyncio.Event()

    def silence_s(self) -> float:
        return self._clock.now() - self._heard_at

    def holds(self, kind: Kind[Any], labels: Mapping[str, str]) -> bool:
        return (self._kind, self._labels) == (kind, labels)

    def get(self, name: str) -> T | None:
        return self._objects.get(name)

    def all(self) -> Sequence[T]:
        return list(self._objects.values())

    def count(self) -> int:
        return len(self._objects)

    def labelled(self, key: str, value: str) -> Sequence[T]:
        if key not in self._indexes:
            self._indexes[key] = {}
            for name in self._objects:
                self._index(name)
        return [self._objects[name] for name in sorted(self._indexes[key].get(value, ()))]

    def changes(self) -> AsyncIterator[str]:
        return self._feed.subscribe()

    async def refresh(self, name: str) -> T | None:
        await self._rereads.reread(name)
        return self.get(name)

    async def _read_all(self) -> None:
        """Refresh every object from a list. The watch goes on from where it is."""
        known = dict(self._objects)
        items, _ = await self._client.list_raw(self._kind, self._labels)
        for raw in items:
            about = msgspec.json.decode(raw, type=_Envelope).metadata
            before = known.pop(self._key(about), None)
            if (not before or _version(before) < int(about.resource_version)) and (
                item := readable(self._kind, raw)
            ):
                self._learn(item)
        for name, gone in known.items():
            self._see_gone(name, gone)

    async def _read_one(self, name: str) -> None:
        known = self.get(name)
        found = await self._client.get(self._kind, name)
        if found and self._labels.items() <= (found.metadata.labels | {".metadata.name": found.name}).items():
            self._learn(found)
        elif known:
            self._see_gone(name, known)

    def _see_gone(self, name: str, known: T) -> None:
        if (still := self.get(name)) and still.metadata.uid == known.metadata.uid:
            self._seen_gone.add(known.metadata.uid)
            self._forget(name)

    async def create(self, manifest: Manifest) -> T:
        name = self._client.key(manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"])
        try:
            return self._learn(await self._client.create(self._kind, manifest))
        except Conflict:
            if await self.refresh(name):
                raise
            raise Refused(f"{self._kind.name} {name} already exists and is not Underway's") from None

    async def apply(self, manifest: Manifest) -> T:
        return self._learn(await self._client.apply(self._kind, manifest))

    async def patch(self, name: str, change: Manifest | Sequence[Manifest]) -> T:
        result = self._learn(await self._client.patch(self._kind, name, change))
        if result.deleting and not result.metadata.finalizers:
            await self.refresh(name)
        return result

    async def patch_status(self, name: str, change: Manifest | Sequence[Manifest]) -> T:
        return self._learn(await self._client.patch_status(self._kind, name, change))

    async def delete(self, target: T, grace_s: int | None = None) -> None:
        await self._client.delete(self._kind, target, grace_s)
        await self.refresh(self._key(target.metadata))

    async def catch_up(self) -> bool:
        """Take in what has changed, while `run` is stopped. If that succeeds, the next run needs no list.

        This opens a new watch, since the last one may have stalled unnoticed.
        """
        # The longer the silence, the less a gap says that nothing more is to come.
        if self.silence_s() > self._watch_s + _CATCH_UP_S:
            return False
        try:
            async with time_limit(_CATCH_UP_S, "a new watch has not begun in time"):
                # After a restore of etcd, a watch from our version would wait for it in silence.
                if int((await self._client.list_raw(self._kind, self._labels, 1))[1]) < self._version:
                    raise Unavailable("the API server has gone back to an earlier version")
                await self._replay()
            self._caught_up = True
        except (Unavailable, Refused) as error:
            logging.getLogger("kube").info("listing %s afresh: %s", self._kind.plural, error)
        return self._caught_up

    async def _replay(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as gap:

                def heard() -> None:
                    gap.reschedule(asyncio.get_running_loop().time() + _REPLAY_GAP_S)

                # Where changes keep coming, the server ends the watch after a second.
                async for change in self._client.watch(
                    self._kind, self._labels, str(self._version), 1, heard
                ):
                    self._take(change)
                    heard()

    async def run(self) -> None:
        backoff = Backoff(cap_s=5)
        listed, self._caught_up = self._caught_up, False
        while True:
            try:
                if not listed:
                    await self._list()
                    listed = True
                async for change in self._client.watch(
                    self._kind, self._labels, str(self._version), self._watch_s
                ):
                    self._take(change)
                    backoff.reset()
                self._heard_at = self._clock.now()
                backoff.reset()
            except Expired:
                listed = False
            except (Unavailable, Refused) as error:
                logging.getLogger("kube").warning("watching %s: %s", self._kind.plural, error)
            await asyncio.sleep(backoff.next_s())

    async def _list(self) -> None:
        items, version = await self._client.list_raw(self._kind, self._labels)
        present = [msgspec.json.decode(raw, type=_Envelope).metadata for raw in items]
        self._seen_gone &= {each.uid for each in present}
        for raw in items:
            if item := readable(self._kind, raw):
                self._keep(item)
        for name in self._objects.keys() - set(map(self._key, present)):
            if _version(self._objects[name]) <= int(version):
                self._forget(name)
        self._version, self._heard_at = int(version), self._clock.now()
        self.filled.set()

    def _take(self, change: Change) -> None:
        about = msgspec.json.decode(change.object, type=_Envelope).metadata
        self._version, self._heard_at = int(about.resource_version), self._clock.now()
        if change.type == "DELETED":
            self._seen_gone.discard(about.uid)
            if (known := self.get(self._key(about))) and _version(known) <= self._version:
                self._forget(self._key(about))
        # An object that cannot be read keeps its last readable form: to drop it would look like a deletion.
        elif change.type != "BOOKMARK" and (item := readable(self._kind, change.object)):
            self._keep(item)

    def _learn(self, item: T) -> T:
        """Cache an object from an answer, unless the watch is past it and so may have seen its deletion."""
        if _version(item) > self._version:
            self._keep(item)
        return item

    def _keep(self, item: T) -> None:
        known = self.get(name := self._key(item.metadata))
        if item.metadata.uid not in self._seen_gone and (not known or _version(known) < _version(item)):
            if known:
                self._unindex(name)
            self._objects[name] = item
            self._index(name)
            self._feed.publish(name)

    def _key(self, about: Metadata | _Bookmark) -> str:
        return self._client.key(about.namespace, about.name)

    def _forget(self, name: str) -> None:
        self._unindex(name)
        del self._objects[name]
        self._feed.publish(name)

    def _index(self, name: str) -> None:
        for key, index in self._indexes.items():
            if (value := self._objects[name].metadata.labels.get(key)) is not None:
                index.setdefault(value, set()).add(name)

    def _unindex(self, name: str) -> None:
        for key, index in self._indexes.items():
            if (value := self._objects[name].metadata.labels.get(key)) is not None:
                index[value].remove(name)
                if not index[value]:
                    del index[value]


def _version(item: Object) -> int:
    return int(item.metadata.resource_version)
