"""This module puts images straight into the registry's folder, and links layers that a push would copy."""

import shutil
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from underway.lab.impl.oci import Image


def store_image(folder: Path, image: Image) -> None:
    root = folder / "docker/registry/v2"
    name, _, tag = image.name.rpartition(":")
    config, manifest = image.description(), image.manifest()
    for layer in image.layers:
        _add_blob(root, layer.digest, partial(_link_or_copy, layer.archive))
    for document in (config, manifest):
        _add_blob(root, document.digest, partial(Path.write_text, data=document.text))
    repository = root / "repositories" / name
    for digest in (*(layer.digest for layer in image.layers), config.digest):
        _link(repository / "_layers" / digest.replace(":", "/"), digest)
    revision = manifest.digest.replace(":", "/")
    for place in (f"revisions/{revision}", f"tags/{tag}/index/{revision}", f"tags/{tag}/current"):
        _link(repository / "_manifests" / place, manifest.digest)


def _add_blob(root: Path, digest: str, write: Callable[[Path], object]) -> None:
    algorithm, _, value = digest.partition(":")
    data = root / "blobs" / algorithm / value[:2] / value / "data"
    if not data.exists():
        _put(data, write)


def _link(folder: Path, digest: str) -> None:
    _put(folder / "link", lambda path: path.write_text(digest))


def _put(path: Path, write: Callable[[Path], object]) -> None:
    """Write a file atomically, so that the registry never sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(uuid.uuid4().hex)
    write(draft)
    draft.rename(path)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # it is on another file system
        shutil.copyfile(source, target)
