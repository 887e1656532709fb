"""This module defines what the agent and a loader's process agree on."""

import hashlib

from msgspec import Struct

from underway.api.datasets import Dataset

CONFIG_MAP_PATH = "/etc/underway/dataset"
REFUSED_EXIT_CODE = 65
"""A loader exits with this code when the data is at fault, so that another attempt is unlikely to help."""


class MappedFile(Struct, frozen=True):
    """A file in a ConfigMap, as the agent saw it."""

    key: str
    digest: str


class Assignment(Struct, frozen=True):
    """What a built-in loader is told, beyond what any loader is."""

    settings: Dataset
    file: MappedFile | None


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
