"""This module fetches one file of an image to disk, given the image's reference."""

import asyncio
import ssl
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from underway.core.oci.impl.client import connected
from underway.core.oci.impl.credentials import login_for
from underway.core.oci.impl.layers import FileTree, Layer
from underway.core.oci.impl.manifests import layers_of
from underway.core.oci.impl.reference import parse_reference
from underway.core.oci.limits import Limits

Choice = Callable[[Collection[str]], str]
"""A choice picks the file from the image's absolute paths."""


@dataclass(frozen=True)
class Access:
    docker_config: str | None = field(default=None, repr=False)
    """This is the Docker configuration that a pull Secret holds."""
    plain_http: bool = False
    trust: ssl.SSLContext | None = None
    """This context's certificate authorities are trusted in place of the system's."""


@dataclass(frozen=True)
class Fetched:
    file: Path
    digest: str
    """This is the SHA-256 of the manifest or index that the reference named."""


async def fetch(image: str, choose: Choice, folder: Path, access: Access, limits: Limits) -> Fetched:
    """Put the chosen file into `folder`, under its base name. The layers pass through `folder` too."""
    reference = parse_reference(image)
    login = login_for(reference, access.docker_config) if access.docker_config else None
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        layers = []
        async with connected(reference, login, access.plain_http, access.trust) as registry:
            digest, descriptors = await layers_of(registry, limits)
            for number, descriptor in enumerate(descriptors):
                layers.append(Layer(Path(downloads, str(number)), descriptor.bare_file))
                await registry.save_blob(descriptor.digest, descriptor.size, layers[-1].stored)
        tree = await asyncio.to_thread(FileTree, image, layers, limits)
        path = choose(await asyncio.to_thread(tree.files))
        target = folder / PurePosixPath(path).name
        await asyncio.to_thread(tree.extract, path, target)
    return Fetched(target, digest)
