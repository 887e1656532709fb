"""This module manages the user's cache, whose folders are built once and named after their inputs."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from underway.lab.errors import LabError
from underway.lab.impl.shell import wait_until


def fingerprint(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def of_user(cls) -> "Cache":
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cls(home.resolve() / "underway")

    def folder(self, name: str, inputs: object) -> Path:
        """Return the folder in which the entry is, or will be."""
        return self.root / "store" / f"{name}-{fingerprint(inputs)}"

    def entry(self, name: str, inputs: object, build: Callable[[Path], None]) -> Path:
        """Return the folder that `build` fills. An interrupted build is never mistaken for a whole one."""
        folder = self.folder(name, inputs)
        if folder.exists():
            return folder
        with self.locked(name, timeout=1800):
            if not folder.exists():
                partial = folder.with_name(f"{name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(parents=True)
                build(partial)
                partial.rename(folder)
        return folder

    @contextmanager
    def locked(self, name: str, *, timeout: float) -> Iterator[None]:
        path = self.root / "locks" / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = path.open("w")
        except OSError as error:
            raise LabError(f"Cannot write to {self.root}: {error.strerror}. Set XDG_CACHE_HOME.") from None

        def acquired() -> bool:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        with lock:
            wait_until(acquired, f"another process to release {path}", timeout=timeout)
            yield
