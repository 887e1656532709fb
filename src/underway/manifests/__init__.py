"""Elemental's release manifests: fetching and checking them, and what they come to."""

from underway.manifests.combining import target_of
from underway.manifests.impl.tree import MAX_BYTES
from underway.manifests.reading import Manifest, read_manifest
from underway.manifests.resolver import Resolved, resolve
from underway.manifests.versions import kubernetes_objection, os_objection, version_key

__all__ = [
    "MAX_BYTES",
    "Manifest",
    "Resolved",
    "kubernetes_objection",
    "os_objection",
    "read_manifest",
    "resolve",
    "target_of",
    "version_key",
]
