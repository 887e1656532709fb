"""Container images as data: layers made from folders, and the archive that containerd imports."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
            (self.folder / "digest").write_text(hashlib.file_digest(packed, "sha256").hexdigest())


@dataclass(frozen=True)
class Image:
    name: str
    layers: Sequence[Layer]
    config: Mapping[str, object]


def write_archive(images: Sequence[Image], path: Path) -> None:
    """Write the images as `docker save` would. A layer that they share is stored once."""
    with tarfile.open(path, "w") as archive:

        def add_json(name: str, document: object) -> None:
            content = json.dumps(document).encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

        for digest, layer in {layer.digest: layer for image in images for layer in image.layers}.items():
            archive.add(layer.archive, f"{digest}.tar")
        manifest = []
        for number, image in enumerate(images):
            digests = [layer.digest for layer in image.layers]
            config = {
                "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
                "os": "linux",
                "config": image.config,
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
            }
            add_json(f"{number}.json", config)
            layers = [f"{digest}.tar" for digest in digests]
            manifest.append({"Config": f"{number}.json", "RepoTags": [image.name], "Layers": layers})
        add_json("manifest.json", manifest)
