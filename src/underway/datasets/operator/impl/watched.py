"""This module watches datasets' Jobs, pods and ConfigMaps, and announces which dataset a change concerns."""

import asyncio
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from underway.api import MappedFile, Object, Source, file_digest, names
from underway.clusters.link.datasets import DatasetNews
from underway.core import NotText, Refused, text_of
from underway.core.kube import CONFIG_MAP, Kube, Store
from underway.datasets.operator.choice import choose_file
from underway.datasets.operator.impl.job import TICKET_ANNOTATION

T = TypeVar("T", bound=Object)


class ByDataset(Generic[T]):
    def __init__(self, store: Store[T], announce: Callable[[DatasetNews], None]) -> None:
        self.store = store
        self._announce = announce
        self._names: dict[DatasetNews, set[str]] = {}

    def of(self, dataset: DatasetNews) -> list[T]:
        return [found for name in sorted(self._names.get(dataset, ())) if (found := self.store.get(name))]

    async def follow(self) -> None:
        owners: dict[str, DatasetNews] = {}
        async for name in self.store.changes():
            if before := owners.pop(name, None):
                self._names[before].remove(name)
                if not self._names[before]:
                    del self._names[before]
                self._announce(before)
            if (found := self.store.get(name)) and TICKET_ANNOTATION in found.metadata.annotations:
                owner = owners[name] = _owner(found)
                self._names.setdefault(owner, set()).add(name)
                self._announce(owner)


def _owner(of: Object) -> DatasetNews:
    labels = of.metadata.labels
    return DatasetNews(labels.get(names.SUBDOMAIN_LABEL, ""), labels.get(names.DATASET_LABEL, ""))


class SeenFile(NamedTuple):
    mapped: MappedFile
    is_text: bool
    """This is true if the file can be read without the setting `encoding`."""


def _seen(key: str, content: bytes) -> SeenFile:
    mapped = MappedFile(key, file_digest(content))
    try:
        text_of(content)
    except NotText:
        return SeenFile(mapped, is_text=False)
    return SeenFile(mapped, is_text=True)


class Files:
    """This cache keeps only the files' digests, and reads a ConfigMap again only when it has changed."""

    def __init__(self, kube: Kube, versions: Store[Object], announce: Callable[[DatasetNews], None]) -> None:
        self._kube = kube
        self._versions = versions
        self._announce = announce
        self._readers: dict[str, set[DatasetNews]] = {}
        self._digests: dict[str, tuple[str, dict[str, SeenFile]]] = {}
        self._reading = asyncio.Lock()

    async def follow(self) -> None:
        async for name in self._versions.changes():
            self._digests.pop(name, None)
            # Each of them looks again, and so asks anew to be told, if it still cares.
            for dataset in self._readers.pop(name, ()):
                self._announce(dataset)

    async def find(self, dataset: DatasetNews, source: Source) -> SeenFile | None:
        if (name := source.config_map) is None:
            return None
        self._readers.setdefault(name, set()).add(dataset)
        digests = await self._read(name)
        return digests[choose_file(digests, source.file, f"ConfigMap {name}")]

    async def _read(self, name: str) -> dict[str, SeenFile]:
        async with self._reading:
            listed, (version, digests) = self._versions.get(name), self._digests.get(name, ("", {}))
            if listed and listed.metadata.resource_version == version:
                return digests
            if (found := await self._kube.get(CONFIG_MAP, name)) is None:
                raise Refused(f"there is no ConfigMap {name}")
            digests = {key: _seen(key, content) for key, content in found.files().items()}
            self._digests[name] = found.metadata.resource_version, digests
            return digests
