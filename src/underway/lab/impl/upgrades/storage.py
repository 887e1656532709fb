"""This module puts images straight into the registry's folder, and links layers that a push would copy."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from underway.lab.impl.oci import Image, Layer

_MEDIA = "application/vnd.oci.image"


@dataclass(frozen=True)
class RegistryStorage:
    folder: Path

    def add(self, image: Image) -> None:
        name, _, tag = image.name.rpartition(":")
        layers = [self._add_layer(layer) for layer in image.layers]
        config = self._add_document("config", image.description())
        manifest = self._add_document(
            "manifest",
            {
                "schemaVersion": 2,
                "mediaType": f"{_MEDIA}.manifest.v1+json",
                "config": config,
                "layers": layers,
            },
        )
        repository = self._root / "repositories" / name
        for blob in (*layers, config):
            _link(repository / "_layers" / _as_path(blob), blob)
        _link(repository / "_manifests/revisions" / _as_path(manifest), manifest)
        _link(repository / "_manifests/tags" / tag / "index" / _as_path(manifest), manifest)
        _link(repository / "_manifests/tags" / tag / "current", manifest)

    @property
    def _root(self) -> Path:
        return self.folder / "docker/registry/v2"

    def _add_layer(self, layer: Layer) -> dict[str, object]:
        return self._add_blob("layer.v1.tar", layer.digest, partial(_link_or_copy, layer.archive))

    def _add_document(self, kind: str, document: object) -> dict[str, object]:
        content = json.dumps(document).encode()
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        return self._add_blob(f"{kind}.v1+json", digest, lambda path: path.write_bytes(content))

    def _add_blob(self, kind: str, digest: str, write: Callable[[Path], object]) -> dict[str, object]:
        algorithm, _, value = digest.partition(":")
        data = self._root / "blobs" / algorithm / value[:2] / value / "data"
        if not data.exists():
            _put(data, write)
        return {"mediaType": f"{_MEDIA}.{kind}", "digest": digest, "size": data.stat().st_size}


def _as_path(blob: dict[str, object]) -> str:
    return str(blob["digest"]).replace(":", "/")


def _link(folder: Path, blob: dict[str, object]) -> None:
    _put(folder / "link", lambda path: path.write_text(str(blob["digest"])))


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
