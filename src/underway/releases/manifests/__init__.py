"""This package fetches and checks Elemental's release manifests, and resolves them to a target."""

from underway.releases.manifests.combining import manifest_problems, target_of
from underway.releases.manifests.impl.images import image_of
from underway.releases.manifests.reading import MAX_BYTES, Manifest, read_manifest, values_documents
from underway.releases.manifests.resolver import resolve
from underway.releases.manifests.versions import kubernetes_objection, os_objection, version_key

__all__ = [
    "MAX_BYTES",
    "Manifest",
    "image_of",
    "kubernetes_objection",
    "manifest_problems",
    "os_objection",
    "read_manifest",
    "resolve",
    "target_of",
    "values_documents",
    "version_key",
]
