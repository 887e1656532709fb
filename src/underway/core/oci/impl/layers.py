"""This module merges an image's layers into a file tree. No name in them ever becomes a path on our disk."""

import contextlib
import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from underway.core import Refused
from underway.core.oci.limits import Limits

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_LINKS_FOLLOWED = 16
_LONGEST_PATH = 1024
_CHUNK_BYTES = 2**16
_LONGEST_READ = 2**20


@dataclass(frozen=True)
class Layer:
    stored: Path
    bare_file: str | None


@dataclass(frozen=True, slots=True)
class _File:
    layer: Layer
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class _Link:
    target: str


_Folder = dict[str, "_Node"]
_Node = _File | _Link | _Folder | None
"""None stands for an entry with no content to read: a device, a pipe or a sparse file."""


class FileTree:
    def __init__(self, image: str, layers: Sequence[Layer], limits: Limits) -> None:
        self._image = image
        self._limits = limits
        self._root: _Folder = {}
        self._entries = 0
        for layer in layers:
            if layer.bare_file:
                self._put(self._steps(layer.bare_file), _File(layer, 0, layer.stored.stat().st_size))
            else:
                self._apply(layer)

    def files(self) -> list[str]:
        """List the paths of all files, and of the links that lead to a file."""
        found, folders = [], [("", self._root)]
        while folders:
            path, folder = folders.pop()
            for name, node in folder.items():
                if isinstance(node, dict):
                    folders.append((f"{path}/{name}", node))
                elif isinstance(self._find(f"{path}/{name}"), _File):
                    found.append(f"{path}/{name}")
        return found

    def extract(self, path: str, target: Path) -> None:
        if not isinstance(file := self._find(path), _File):
            raise Refused(f"{self._image} has no file {path}")
        if file.size > (limit := self._limits.file_bytes):
            raise Refused(f"{self._image}: {path} is {file.size:,} bytes; the limit is {limit:,}")
        with self._opened(file.layer) as stream, target.open("wb") as out:
            stream.seek(file.offset)
            while left := file.size - out.tell():
                if not (chunk := stream.read(min(left, _CHUNK_BYTES))):
                    raise EOFError(f"it ends within {path}")
                out.write(chunk)

    def _apply(self, layer: Layer) -> None:
        entries = list(self._entries_of(layer))
        # A whiteout hides only what lower layers have, wherever in its own layer it stands.
        for (*parents, name), _ in entries:
            if name.startswith(_WHITEOUT) and isinstance(folder := self._find("/".join(parents)), dict):
                if name == _OPAQUE:
                    folder.clear()
                folder.pop(name.removeprefix(_WHITEOUT), None)
        for steps, node in entries:
            if not steps[-1].startswith(_WHITEOUT):
                self._put(steps, self._find(node) if isinstance(node, str) else node)

    def _entries_of(self, layer: Layer) -> Iterator[tuple[list[str], _Node | str]]:
        """Yield each entry's path and node. A string in place of a node is a hard link to that path."""
        with self._opened(layer) as stream, tarfile.TarFile(fileobj=stream) as archive:  # type: ignore[arg-type]
            while member := archive.next():
                # tarfile would otherwise keep every header.
                archive.members.clear()  # type: ignore[attr-defined]
                self._count()
                if not (steps := self._steps(member.name)):
                    continue
                if member.isfile() and not member.issparse():
                    yield steps, _File(layer, member.offset_data, member.size)
                elif member.islnk() or member.issym():
                    target = self._short(member.linkname)
                    yield steps, target if member.islnk() else _Link(target)
                else:
                    yield steps, {} if member.isdir() else None
            # tarfile takes a damaged header for the end, which could hide a newer copy of the file.
            if any(stream.last_read):
                raise tarfile.ReadError("a header is damaged")

    def _count(self) -> None:
        self._entries += 1
        if self._entries > self._limits.entries:
            raise Refused(f"{self._image} has over {self._limits.entries:,} files and folders")

    def _short(self, path: str) -> str:
        if len(path) > _LONGEST_PATH:
            raise Refused(f"{self._image} has a path of over {_LONGEST_PATH:,} characters")
        return path

    def _steps(self, path: str) -> list[str]:
        return [step for step in posixpath.normpath(f"/{self._short(path)}").split("/") if step]

    def _put(self, steps: list[str], node: _Node) -> None:
        folder = self._root
        for depth, step in enumerate(steps[:-1], 1):
            inner = folder.get(step)
            if isinstance(inner, _Link):
                inner = self._find("/".join(steps[:depth]))
            if not isinstance(inner, dict):
                self._count()
                inner = folder[step] = {}
            folder = inner
        if steps and not isinstance(node, dict):
            folder[steps[-1]] = node
        elif steps and not isinstance(folder.get(steps[-1]), dict):
            folder[steps[-1]] = {}

    def _find(self, path: str) -> _Node:
        """Look up `path`, and follow links inside the image as a container would."""
        trail, rest, followed = [self._root], path.split("/")[::-1], 0
        while rest:
            if (step := rest.pop()) in ("", "."):
                continue
            if step == "..":
                trail = trail[:-1] or trail
            elif isinstance(node := trail[-1].get(step), dict):
                trail.append(node)
            elif isinstance(node, _Link) and (followed := followed + 1) <= _LINKS_FOLLOWED:
                trail = trail[:1] if node.target.startswith("/") else trail
                rest += node.target.split("/")[::-1]
            else:
                return node if isinstance(node, _File) and not rest else None
        return trail[-1]

    @contextlib.contextmanager
    def _opened(self, layer: Layer) -> Iterator["_Bounded"]:
        with layer.stored.open("rb") as stored:
            magic = b"" if layer.bare_file else stored.peek(4)[:4]
            if magic == b"\x28\xb5\x2f\xfd":
                raise Refused(f"{self._image} has a zstd layer; push it with gzip, or uncompressed")
            stream = gzip.GzipFile(fileobj=stored) if magic.startswith(b"\x1f\x8b") else stored
            try:
                yield _Bounded(stream, self._limits.unpacked_bytes)
            except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as error:
                raise Refused(f"{self._image}: cannot read a layer: {error}") from error


class _Bounded:
    """This stream refuses a size that a header claims, before anything that large is unpacked."""

    def __init__(self, stream: io.BufferedIOBase, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self.last_read = b""

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, position: int) -> int:
        self._allow(position)
        return self._stream.seek(position)

    def read(self, size: int) -> bytes:
        if not 0 <= size < _LONGEST_READ:
            raise tarfile.ReadError("a header is too long")
        self._allow(self.tell() + size)
        self.last_read = self._stream.read(size)
        return self.last_read

    def _allow(self, position: int) -> None:
        if position > self._limit:
            raise tarfile.ReadError(f"it unpacks to over {self._limit:,} bytes")
