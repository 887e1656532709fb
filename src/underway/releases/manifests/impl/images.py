"""This module reads a manifest out of an image, within what the masters' pod can hold."""

import asyncio
import ssl
import tempfile
from collections.abc import Collection
from functools import partial
from pathlib import Path, PurePosixPath

from underway.api import ReleaseSpec
from underway.core import NotText, Refused, Unavailable, text_of
from underway.core.kube import CONFIG_MAP, SECRET, Kube
from underway.core.oci import Access, Limits, fetch, parse_reference
from underway.releases.manifests.reading import MAX_BYTES, Manifest, read_manifest

# This is the one place where the masters can write. It counts as their memory.
_SCRATCH = "/dev/shm"
_LIMITS = Limits(
    download_bytes=8 * 2**20, unpacked_bytes=32 * 2**20, file_bytes=MAX_BYTES, entries=5_000, layers=32
)
_FETCH_S = 30
_FILE = "release_manifest*.yaml"
_FOLDERS = ("/", "/etc/release-manifest", "/etc")


def image_of(registry: str, version: str) -> str:
    repository = registry.removeprefix("oci://")
    if "://" in repository:
        raise Refused("registry takes oci:// or no scheme at all, and is reached over TLS")
    if "@" in repository or ":" in repository.rpartition("/")[2]:
        raise Refused("registry must end in the repository, with no login, tag or digest; version is the tag")
    return parse_reference(f"{repository}:{version.replace('+', '-')}").text


async def access_for(kube: Kube, spec: ReleaseSpec) -> Access:
    return Access(
        docker_config=await _docker_config(kube, spec.pull_secret) if spec.pull_secret else None,
        trust=await _trust(kube, spec.ca_config_map) if spec.ca_config_map else None,
    )


async def _docker_config(kube: Kube, name: str) -> str:
    if not (secret := await kube.get(SECRET, name)):
        raise Refused(f"there is no pull Secret {name} in namespace {kube.namespace}")
    if not (content := secret.data.get(".dockerconfigjson")):
        raise Refused(f"Secret {name} has no .dockerconfigjson; use `kubectl create secret docker-registry`")
    try:
        return text_of(content)
    except NotText as error:
        raise Refused(f"the .dockerconfigjson of Secret {name}: {error}") from None


async def _trust(kube: Kube, name: str) -> ssl.SSLContext:
    if not (config_map := await kube.get(CONFIG_MAP, name)):
        raise Refused(f"there is no ConfigMap {name}, for the registry's CA, in namespace {kube.namespace}")
    if not (content := config_map.files().get("ca.crt")):
        raise Refused(f"ConfigMap {name} has no ca.crt")
    # The system's authorities are trusted too, since a solution's core may be in a public registry.
    context = await asyncio.to_thread(ssl.create_default_context)
    try:
        # Only from a file does OpenSSL take a bundle whose comments are not ASCII.
        with tempfile.NamedTemporaryFile(dir=_SCRATCH, buffering=0) as file:
            file.write(content)
            await asyncio.to_thread(context.load_verify_locations, file.name)
    except ssl.SSLError:
        raise Refused(f"the ca.crt of ConfigMap {name} is not a certificate in PEM") from None
    except OSError as error:
        raise Unavailable(f"cannot keep the ca.crt of {name} in {_SCRATCH}: {error.strerror}") from error
    return context


async def fetch_manifest(image: str, access: Access) -> tuple[Manifest, str]:
    """Return the manifest that an image holds, and the image's digest."""
    try:
        with tempfile.TemporaryDirectory(dir=_SCRATCH) as folder:
            async with asyncio.timeout(_FETCH_S):
                fetched = await fetch(image, partial(_choose, image), Path(folder), access, _LIMITS)
            content = fetched.file.read_bytes()
    except TimeoutError:
        raise Unavailable(f"{image}: the registry has not sent it within {_FETCH_S} s") from None
    except OSError as error:
        raise Unavailable(f"{image}: cannot keep it in {_SCRATCH}: {error.strerror}") from error
    return await asyncio.to_thread(read_manifest, f"{fetched.file.name} of {image}", content), fetched.digest


def _choose(image: str, paths: Collection[str]) -> str:
    for folder in _FOLDERS:
        if found := [path for path in paths if PurePosixPath(path).match(f"{folder.rstrip('/')}/{_FILE}")]:
            return min(found)
    raise Refused(f"{image} has no {_FILE} in {', '.join(_FOLDERS)}")
