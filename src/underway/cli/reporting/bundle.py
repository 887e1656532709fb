"""This module holds a support bundle in memory. All content is scrubbed, and is added only if it fits."""

import io
import json
import tarfile
import time
from typing import IO, Any

from underway.cli.reporting.scrubber import Scrubber
from underway.cli.text import printable

MOST_BYTES = 32 * 2**20


class Bundle:
    def __init__(self, scrubber: Scrubber, most_bytes: int = MOST_BYTES) -> None:
        self._scrubber = scrubber
        self._room = most_bytes
        self.files: dict[str, bytes] = {}
        self.gaps: list[dict[str, str]] = []

    def add_text(self, path: str, text: str) -> None:
        """Add a text file with its control characters escaped, so that it is safe to `cat`."""
        lines = self._scrubber.text(text).expandtabs().removesuffix("\n").split("\n")
        self._add(path, "\n".join(each if each.isprintable() else printable(each) for each in lines))

    def add_data(self, path: str, data: Any) -> None:
        self._add(path, json.dumps(self._scrubber.data(data), indent=2))

    def lacks(self, part: str, problem: str) -> None:
        self.gaps.append({"part": part, "problem": self._scrubber.text(problem)})

    def _add(self, path: str, text: str) -> None:
        content = f"{text}\n".encode()
        if len(content) > self._room:
            self.lacks(path, "the bundle is full")
        else:
            self._room -= len(content)
            self.files[path] = content

    def write(self, file: IO[bytes], folder: str, about: dict[str, Any]) -> None:
        index = json.dumps(about | {"missing": self.gaps, "files": list(self.files)}, indent=2)
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=6) as archive:
            for path, content in ({"index.json": f"{index}\n".encode()} | self.files).items():
                entry = tarfile.TarInfo(f"{folder}/{path}")
                entry.size, entry.mtime, entry.mode = len(content), int(time.time()), 0o600
                archive.addfile(entry, io.BytesIO(content))
