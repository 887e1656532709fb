"""This module parses an image's reference as container runtimes do."""

import re
from dataclasses import dataclass

from underway.core import Refused

DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")

_HOST = re.compile(r"([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?")
_STEP = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[-\w.]{0,127}", re.ASCII)


@dataclass(frozen=True)
class Reference:
    text: str
    host: str
    repository: str
    wanted: str
    """This is the digest, or the tag if there is no digest."""
    tag: str
    """The tag is empty if the reference has none."""


def canonical_host(host: str) -> str:
    host = host.lower()
    return DOCKER_HUB if host in (f"index.{DOCKER_HUB}", f"registry-1.{DOCKER_HUB}") else host


def parse_reference(text: str) -> Reference:
    name, pinned, digest = text.removeprefix("oci://").partition("@")
    first, slash, rest = name.partition("/")
    names_host = slash and ("." in first or ":" in first or first == "localhost")
    host, path = (canonical_host(first), rest) if names_host else (DOCKER_HUB, name)
    repository, tagged, tag = path.partition(":")
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    faults = {
        "host": not _HOST.fullmatch(host),
        "repository": not all(map(_STEP.fullmatch, repository.split("/"))),
        "tag": tagged and not _TAG.fullmatch(tag),
        "digest": pinned and not DIGEST.fullmatch(digest),
    }
    if part := next((part for part, faulty in faults.items() if faulty), None):
        raise Refused(f"{text!r} is not an image's reference: its {part} is malformed")
    return Reference(text, host, repository, digest or tag or "latest", tag)
