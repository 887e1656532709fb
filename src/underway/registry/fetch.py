"""From an image's reference to one of its files on disk."""

import asyncio
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from underway.registry.impl.client import connected
from underway.registry.impl.credentials import login_for
from underway.registry.impl.layers import FileTree, Layer
from underway.registry.impl.manifests import layers_of
from underway.registry.impl.reference import parse_reference
from underway.registry.limits import Limits


async def fetch_file(
    image: str,
    choose: Callable[[Collection[str]], str],
    folder: Path,
    docker_config: str | None = None,
    plain_http: bool = False,
    limits: Limits = Limits(),  # noqa: B008 - it is frozen
) -> Path:
    """Put the file into `folder`, under its own last name. `choose` picks it from the image's absolute paths.

    `docker_config` is what a pull Secret holds. The layers pass through `folder` too.
    """
    reference = parse_reference(image)
    login = login_for(reference, docker_config) if docker_config else None
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        layers = []
        async with connected(reference, login, plain_http) as registry:
            for number, descriptor in enumerate(await layers_of(registry, limits)):
                layers.append(Layer(Path(downloads, str(number)), descriptor.bare_file))
                await registry.save_blob(descriptor.digest, descriptor.size, layers[-1].stored)
        tree = await asyncio.to_thread(FileTree, image, layers, limits)
        path = choose(tree.files())
        target = folder / PurePosixPath(path).name
        await asyncio.to_thread(tree.extract, path, target)
    return target
