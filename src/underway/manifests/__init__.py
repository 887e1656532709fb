"""Elemental's release manifests: fetching and checking them, and what they come to."""

from underway.manifests.checks import manifest_problems
from underway.manifests.combining import target_of
from underway.manifests.impl.tree import MAX_BYTES
from underway.manifests.impl.values import values_documents
from underway.manifests.reading import Manifest, read_manifest
from underway.manifests.releases import read_release, release_problems
from underway.manifests.resolver import Resolved, resolve
from underway.manifests.versions import kubernetes_objection, os_objection, version_key

__all__ = [
    "MAX_BYTES",
    "Manifest",
    "Resolved",
    "kubernetes_objection",
    "manifest_problems",
    "os_objection",
    "read_manifest",
    "read_release",
    "release_problems",
    "resolve",
    "target_of",
    "values_documents",
    "version_key",
]
