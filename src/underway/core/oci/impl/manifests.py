"""This module resolves a tag or a digest, through any index, to the image's layers."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import msgspec

from underway.core import Refused
from underway.core.oci.impl.client import Registry
from underway.core.oci.impl.reference import DIGEST
from underway.core.oci.limits import Limits

_INDEX_DEPTH = 3


class _Platform(msgspec.Struct, frozen=True):
    os: str = ""
    architecture: str = ""


class Descriptor(msgspec.Struct):
    digest: Annotated[str, msgspec.Meta(pattern=rf"^({DIGEST.pattern})\Z")]
    size: Annotated[int, msgspec.Meta(ge=0)]
    platform: _Platform = _Platform()
    annotations: dict[str, str] = {}

    @property
    def bare_file(self) -> str | None:
        """This is the file's name, if the layer is a plain file and no archive, as `oras push` stores one."""
        if self.annotations.get("io.deis.oras.content.unpack") == "true":
            return None
        return self.annotations.get("org.opencontainers.image.title")


class _Manifest(msgspec.Struct):
    manifests: list[Descriptor] | None = None
    layers: list[Descriptor] | None = None


async def layers_of(registry: Registry, limits: Limits) -> tuple[str, Sequence[Descriptor]]:
    """Return the digest of what the reference names, even if that is an index, and the layers."""
    image, wanted, digest = registry.reference.text, registry.reference.wanted, ""
    for _ in range(_INDEX_DEPTH + 1):
        content = await registry.manifest(wanted)
        digest = digest or f"sha256:{hashlib.sha256(content).hexdigest()}"
        try:
            manifest = msgspec.json.decode(content, type=_Manifest)
        except msgspec.DecodeError as error:
            raise Refused(f"{image}: cannot read its manifest: {error}") from error
        if manifest.layers is not None:
            return digest, _within(limits, manifest.layers, image)
        # Attestations are listed as images for the platform `unknown`.
        if not (choices := [each for each in manifest.manifests or () if each.platform.os != "unknown"]):
            raise Refused(f"{image}: its manifest has neither layers nor an image")
        # Ignore this node's platform: the same reference must give the same file wherever the loader runs.
        wanted = min(choices, key=lambda each: each.platform != _Platform("linux", "amd64")).digest
    raise Refused(f"{image}: its indexes nest more than {_INDEX_DEPTH} deep")


def _within(limits: Limits, layers: Sequence[Descriptor], image: str) -> Sequence[Descriptor]:
    if len(layers) > limits.layers:
        raise Refused(f"{image} has {len(layers)} layers; the limit is {limits.layers}")
    if (size := sum(layer.size for layer in layers)) > limits.download_bytes:
        raise Refused(f"{image} is {size:,} bytes; the limit is {limits.download_bytes:,}")
    return layers
