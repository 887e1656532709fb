"""Puts rendered files into a folder, and nowhere else."""

import contextlib
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from underway.core import Refused

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


def write_files(files: Mapping[str, str], folder: Path) -> None:
    """Each file appears whole. No link below `folder` is followed. Raises Refused or OSError."""
    paths = {name: PurePosixPath(name) for name in files}
    for name, path in paths.items():
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise Refused(f"{name!r} is not a file under {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        try:
            with contextlib.ExitStack() as opened:
                _replace(_descend(folder, path.parts[:-1], opened), path.name, files[name])
        except NotADirectoryError:
            raise Refused(f"{folder / path.parent} is a link or a file, and not a folder") from None
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder / path)) from None


def _descend(folder: Path, names: Sequence[str], opened: contextlib.ExitStack) -> int:
    here = os.open(folder, _FOLDER)
    opened.callback(os.close, here)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.mkdir(name, dir_fd=here)
        here = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=here)
        opened.callback(os.close, here)
    return here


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
