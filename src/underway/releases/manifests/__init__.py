"""This package fetches and checks Elemental's release manifests, and resolves them to a target."""

from underway.releases.manifests.checks import manifest_problems
from underway.releases.manifests.combining import target_of
from underway.releases.manifests.impl.documents import MAX_BYTES, values_documents
from underway.releases.manifests.reading import Manifest, read_manifest
from underway.releases.manifests.releases import read_release, release_problems
from underway.releases.manifests.resolver import Resolved, resolve
from underway.releases.manifests.versions import kubernetes_objection, os_objection, version_key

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
