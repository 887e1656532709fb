"""This module writes rendered files into a folder, and nowhere else."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from underway.core import Refused
from underway.ingress.templates.impl.paths import CERTIFICATES

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


def write_files(files: Mapping[str, str], folder: Path) -> None:
    """Write each file atomically, following no link below `folder`. Raise Refused or OSError on failure."""
    paths = {name: PurePosixPath(name) for name in files}
    for name, path in paths.items():
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise Refused(f"{name!r} is not a file under {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    # Older templates give HAProxy this folder as a whole, so it must exist even while it is empty.
    with _opened(folder, PurePosixPath(CERTIFICATES)):
        pass
    for name, path in paths.items():
        with _opened(folder, path.parent) as parent:
            try:
                _replace(parent, path.name, files[name])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(folder / path)) from None


@contextlib.contextmanager
def _opened(folder: Path, below: PurePosixPath) -> Iterator[int]:
    with contextlib.ExitStack() as opened:
        try:
            here = os.open(folder, _FOLDER)
            opened.callback(os.close, here)
            for name in below.parts:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=here)
                here = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=here)
                opened.callback(os.close, here)
        except NotADirectoryError:
            raise Refused(f"a link or a file is in the way of the folder {folder / below}") from None
        yield here


def _replace(folder: int, name: str, text: str) -> None:
    # A template can put a key into any file.
    mode = 0o600 if name.endswith(".pem") or "PRIVATE KEY-----" in text else 0o644
    draft = f".{secrets.token_hex(8)}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise
