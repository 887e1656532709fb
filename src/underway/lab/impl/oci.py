"""This module makes image layers from folders, and writes the archives that containerd imports."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_MEDIA = "application/vnd.oci.image"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Layer:
    folder: Path

    @property
    def archive(self) -> Path:
        return self.folder / "layer.tar"

    @property
    def digest(self) -> str:
        return (self.folder / "digest").read_text()

    @property
    def descriptor(self) -> dict[str, object]:
        size = self.archive.stat().st_size
        return {"mediaType": f"{_MEDIA}.layer.v1.tar", "digest": self.digest, "size": size}

    def pack(self, root: Path, owners: Mapping[str, int]) -> None:
        """Fill the layer from `root`. The same files give the same bytes, whoever made them and when."""

        def normalised(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.uid = member.gid = owners.get(member.name, 0)
            member.uname = member.gname = ""
            member.mtime = 0
            if not member.mode & 0o1000:  # a sticky folder, such as /tmp, keeps its mode
                member.mode = 0o755 if member.mode & 0o100 else 0o644
            return member

        with tarfile.open(self.archive, "w") as archive:
            for path in sorted(root.iterdir()):
                archive.add(path, path.name, filter=normalised)
        with self.archive.open("rb") as packed:
            (self.folder / "digest").write_text(f"sha256:{hashlib.file_digest(packed, 'sha256').hexdigest()}")


class Document:
    """A document is a blob of JSON: an image's configuration, or its manifest."""

    def __init__(self, kind: str, **fields: object) -> None:
        self.text = json.dumps(fields)
        self.digest = f"sha256:{hashlib.sha256(self.text.encode()).hexdigest()}"
        media_type = f"{_MEDIA}.{kind}.v1+json"
        self.descriptor = {"mediaType": media_type, "digest": self.digest, "size": len(self.text)}


@dataclass(frozen=True)
class Image:
    name: str
    layers: Sequence[Layer]
    config: Mapping[str, object]

    def description(self) -> Document:
        return Document(
            "config",
            architecture=_ARCHITECTURES.get(platform.machine(), platform.machine()),
            os="linux",
            config=self.config,
            rootfs={"type": "layers", "diff_ids": [layer.digest for layer in self.layers]},
        )

    def manifest(self) -> Document:
        return Document(
            "manifest",
            schemaVersion=2,
            mediaType=f"{_MEDIA}.manifest.v1+json",
            config=self.description().descriptor,
            layers=[layer.descriptor for layer in self.layers],
        )


def write_archive(images: Sequence[Image], path: Path) -> None:
    """Write the images as `docker save` would. containerd expands their short names as the kubelet does."""
    with tarfile.open(path, "w") as archive:
        for digest, layer in {layer.digest: layer for image in images for layer in image.layers}.items():
            archive.add(layer.archive, _blob_path(digest))
        manifest = [
            {
                "Config": _add_document(archive, image.description()),
                "RepoTags": [image.name],
                "Layers": [_blob_path(layer.digest) for layer in image.layers],
            }
            for image in images
        ]
        add_file(archive, "manifest.json", json.dumps(manifest))


def write_update(image: Image, full_name: str, known_blobs: Container[str], path: Path) -> None:
    """Write the image as an OCI layout, which may leave out known layers but must give the name in full."""
    manifest = image.manifest()
    named = manifest.descriptor | {"annotations": {"io.containerd.image.name": full_name}}
    with tarfile.open(path, "w") as archive:
        for layer in image.layers:
            if layer.digest not in known_blobs:
                archive.add(layer.archive, _blob_path(layer.digest))
        _add_document(archive, image.description())
        _add_document(archive, manifest)
        add_file(archive, "index.json", json.dumps({"schemaVersion": 2, "manifests": [named]}))
        add_file(archive, "oci-layout", json.dumps({"imageLayoutVersion": "1.0.0"}))


def add_file(archive: tarfile.TarFile, name: str, ascii_content: str) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(ascii_content)
    archive.addfile(member, io.BytesIO(ascii_content.encode()))


def _add_document(archive: tarfile.TarFile, document: Document) -> str:
    """Add the document as a blob, and return its path in the archive."""
    path = _blob_path(document.digest)
    add_file(archive, path, document.text)
    return path


def _blob_path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
