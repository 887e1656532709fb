"""This module resolves a Release's spec to its target."""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from underway.api import ReleaseSpec, Target
from underway.core import Refused
from underway.core.kube import CONFIG_MAP, Kube
from underway.core.oci import Access, has_login, parse_reference
from underway.releases.manifests.combining import target_of
from underway.releases.manifests.impl.images import access_for, fetch_manifest, image_of
from underway.releases.manifests.reading import read_manifest


@dataclass(frozen=True)
class Resolved:
    target: Target
    digest: str
    """The digest covers all that the target is made from.

    For a core alone in a registry, it is the image's own digest.
    """


async def resolve(kube: Kube, spec: ReleaseSpec) -> Resolved:
    """Fetch the manifests that the spec names, and return their target.

    Raise `Refused` for what a person must mend, and `Unavailable` for what may pass.
    """
    if spec.registry and not spec.config_map:
        return await from_registry(image_of(spec.registry, spec.version), await access_for(kube, spec))
    if spec.registry or not spec.config_map:
        raise Refused("give either registry or configMap")
    if not (config_map := await kube.get(CONFIG_MAP, spec.config_map)):
        raise Refused(f"there is no ConfigMap {spec.config_map} in namespace {kube.namespace}")
    return await asyncio.to_thread(from_files, f"ConfigMap {spec.config_map}", config_map.files())


async def from_registry(image: str, access: Access) -> Resolved:
    named, digest = await fetch_manifest(image, access)
    if not named.core_image:
        return Resolved(await asyncio.to_thread(target_of, named), digest)
    # A private solution often stands on a public core.
    if access.docker_config and not has_login(parse_reference(named.core_image), access.docker_config):
        access = replace(access, docker_config=None)
    core, core_digest = await fetch_manifest(named.core_image, access)
    if core_digest == digest:
        raise Refused(f"{named.origin} names itself as its corePlatform")
    both = hashlib.sha256(f"{digest} {core_digest}".encode())
    return Resolved(await asyncio.to_thread(target_of, core, named), f"sha256:{both.hexdigest()}")


def from_files(holder: str, files: Mapping[str, bytes]) -> Resolved:
    if len(files) not in (1, 2):
        raise Refused(f"{holder} has {len(files)} files; it takes a core manifest, and at most one solution")
    checksum, manifests = hashlib.sha256(), []
    for name, content in sorted(files.items()):
        checksum.update(f"{name}\0{len(content)}\0".encode() + content)
        manifests.append(read_manifest(f"{name} of {holder}", content))
    core_first = sorted(manifests, key=lambda each: each.core_image is not None)
    return Resolved(target_of(*core_first), f"sha256:{checksum.hexdigest()}")
